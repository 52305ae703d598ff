package loader

import (
	"math/bits"
	"slices"
)

// Saved positions mean nothing if any choice in this file changes.

// mixtureLayout finds, for any position, its source and how many rows were drawn from that source
// before it. Each source then walks its own epochs.
type mixtureLayout struct {
	sources []source
	phases  []phase
	starts  []int64 // each phase's first position
	rows    int64
	totals  []int64 // the rows that an epoch draws from each source
}

// A phase draws from the sources that it gives any rows.
type phase struct {
	sources []int32
	// sums are the running sums of their rows, from 0. earlier has what earlier phases drew.
	sums, earlier []int64
}

func newMixtureLayout(sources []source, counts [][]int64) *mixtureLayout {
	l := &mixtureLayout{sources: sources, totals: make([]int64, len(sources))}
	for _, rows := range counts {
		p := phase{sums: []int64{0}}
		l.starts = append(l.starts, l.rows)
		for source, count := range rows {
			if count > 0 {
				p.sources, p.earlier = append(p.sources, int32(source)), append(p.earlier, l.totals[source])
				p.sums = append(p.sums, p.sums[len(p.sums)-1]+count)
				l.totals[source] += count
				l.rows += count
			}
		}
		l.phases = append(l.phases, p)
	}
	return l
}

func (l *mixtureLayout) count(bool) int64 { return l.rows }

// phaseAround gives the first position of the phase that holds this one, and its end.
func (l *mixtureLayout) phaseAround(position int64) (start, end int64) {
	phase := runAt(l.starts, position)
	sums := l.phases[phase].sums
	return l.starts[phase], l.starts[phase] + sums[len(sums)-1]
}

// draw halves the phase's sources until one is left. At each cut the lighter half takes one place
// in each stride, chosen by a hash: at a fixed place, some ranks would only ever see one source.
func (p *phase) draw(position int64, jitter key) (source int32, drawn int64) {
	first, end := 0, len(p.sources)
	for end-first > 1 {
		middle := (first + end) / 2
		total, light := p.sums[end]-p.sums[first], p.sums[middle]-p.sums[first]
		lightIsFirst := light <= total-light
		if !lightIsFirst {
			light = total - light
		}
		stride := mulDiv(position, light, 0, total)
		start, stop := mulDiv(stride, total, light-1, light), mulDiv(stride+1, total, light-1, light)
		chosen := start + jitter.at(uint64(stride)*MaxSources+uint64(middle)).below(stop-start)
		if (position == chosen) == lightIsFirst {
			end = middle
		} else {
			first = middle
		}
		switch {
		case position == chosen:
			position = stride
		case position > chosen:
			position -= stride + 1
		default:
			position -= stride
		}
	}
	return p.sources[first], p.earlier[first] + position
}

// mulDiv is (a*b + c) / d, rounded down, with no overflow in between.
func mulDiv(a, b, c, d int64) int64 {
	high, low := bits.Mul64(uint64(a), uint64(b))
	low, carry := bits.Add64(low, uint64(c), 0)
	quotient, _ := bits.Div64(high+carry, low, uint64(d))
	return int64(quotient)
}

func (l *mixtureLayout) pick(p *picks, positions []int64, e epoch) error {
	// Draws are sorted by source, so that each source picks all of its own at once.
	sources, next := make([]int32, len(positions)), make([]int, len(l.sources)+1)
	jitter := key(0)
	if e.shuffled {
		jitter = e.key.derive(forJitter, 0)
	}
	for i, position := range positions {
		phase := runAt(l.starts, position)
		sources[i], positions[i] = l.phases[phase].draw(position-l.starts[phase], jitter.at(uint64(phase)))
		positions[i] += e.number * l.totals[sources[i]]
		next[sources[i]+1]++
	}
	for source := range l.sources {
		next[source+1] += next[source]
	}
	starts, drawn := slices.Clone(next), make([]int64, len(positions))
	for i, source := range sources {
		drawn[next[source]] = positions[i]
		next[source]++
	}
	if p.inner == nil {
		p.inner = new(picks)
	}
	p.inner.reset(p.reader, p.masked)
	for source := range l.sources {
		if err := l.pickFrom(p.inner, source, drawn[starts[source]:starts[source+1]], e); err != nil {
			return err
		}
	}
	for _, source := range sources {
		p.addUnit(p.inner, starts[source], source, &l.sources[source])
		starts[source]++
	}
	return nil
}

// pickFrom picks a source's rows by how many were drawn before each.
func (l *mixtureLayout) pickFrom(p *picks, source int, drawn []int64, e epoch) error {
	if len(drawn) == 0 {
		return nil
	}
	own := l.sources[source].layout
	count, seed := own.count(e.shuffled), e.seed.derive(forSource, uint64(source))
	for len(drawn) > 0 {
		number, n := drawn[0]/count, 0
		for ; n < len(drawn) && uint64(drawn[n]-number*count) < uint64(count); n++ {
			drawn[n] -= number * count
		}
		if err := p.add(own, drawn[:n], newEpoch(seed, number, e.shuffled)); err != nil {
			return err
		}
		drawn = drawn[n:]
	}
	return nil
}

// addUnit copies one of a source's units, renumbered for the split that joins all sources.
func (p *picks) addUnit(from *picks, unit int, number int32, s *source) {
	for item, end := from.start(unit), from.start(unit+1); item < end; item++ {
		if len(from.windows) > 0 {
			window := from.windows[item]
			window[0].Start += s.firstToken
			window[1].Start += s.firstToken
			p.windows = append(p.windows, window)
		} else {
			p.examples = append(p.examples, from.examples[item]+s.firstExample)
		}
		if len(from.pieces) > 0 {
			p.pieces = append(p.pieces, from.pieces[item])
		}
		if p.masked {
			p.epochKeys = append(p.epochKeys, from.epochKeys[item])
		}
		p.sources = append(p.sources, number)
	}
	if len(from.ends) > 0 {
		p.ends = append(p.ends, p.items())
	}
}
