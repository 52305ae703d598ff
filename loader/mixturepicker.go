package loader

import (
	"slices"
	"sort"
)

// Saved positions mean nothing if any choice in this file changes.

// mixturePicker finds, for any position, its source and how many rows were drawn from that source
// before it. Each source then walks its own epochs.
type mixturePicker struct {
	sources []source
	pickers []picker // each source's, as the order arranges it
	// planned has the rows that each phase draws from each source, unless its weights change.
	planned [][]int64
	// drawSize is the consecutive positions that one draw gives to one source: 1, or under one_source a step's.
	drawSize int64
	phases   []phase
	starts   []int64 // each phase's first position
	rows     int64
	totals   []int64 // the rows that an epoch draws from each source
	// After a change of weights, a plan holds from a later epoch on, by which each source has given some rows.
	firstEpoch  int64
	drawnBefore []int64
}

// A phase draws from the sources that it gives any rows. New weights cut it short, and start another.
type phase struct {
	sources []int32
	// sums are the running sums of their rows, from 0. earlier has what earlier phases drew.
	sums, earlier []int64
	drawSize      int64
	// turn is the draw at which a phase of new weights starts, and to which it comes round again.
	// skipped has each source's draws before that one.
	turn    int64
	skipped []int64
	// number keys its random choices.
	number uint64
	// whole is the positions of the phase as the mixture was given it.
	whole run
}

// share is the part of a count that falls to the phase's nth source.
func (p *phase) share(nth int, count int64) int64 {
	part, _ := mulDiv(count, p.sums[nth+1]-p.sums[nth], 0, p.sums[len(p.sources)])
	return part
}

func newMixturePicker(sources []source, counts [][]int64, drawSize int64) *mixturePicker {
	l := &mixturePicker{sources: sources, planned: counts, drawSize: drawSize}
	l.totals, l.drawnBefore = make([]int64, len(sources)), make([]int64, len(sources))
	for number, rows := range counts {
		l.addPhase(rows, number)
	}
	return l
}

// newPhase draws counts of rows from sources that have given totals before it.
func (l *mixturePicker) newPhase(counts, totals []int64, number int) phase {
	p := phase{sums: make([]int64, 1, len(counts)+1), number: uint64(number), drawSize: l.drawSize}
	p.sources, p.earlier = make([]int32, 0, len(counts)), make([]int64, 0, len(counts))
	for source, count := range counts {
		if count > 0 {
			p.sources, p.earlier = append(p.sources, int32(source)), append(p.earlier, totals[source])
			p.sums = append(p.sums, p.sums[len(p.sums)-1]+count)
		}
	}
	return p
}

func (l *mixturePicker) addPhase(counts []int64, number int) {
	p := l.newPhase(counts, l.totals, number)
	p.whole = run{l.rows, l.rows + p.sums[len(p.sources)]}
	l.appendPhase(p)
}

func (l *mixturePicker) appendPhase(p phase) {
	l.phases, l.starts = append(l.phases, p), append(l.starts, l.rows)
	for nth, source := range p.sources {
		l.totals[source] += p.sums[nth+1] - p.sums[nth]
	}
	l.rows += p.sums[len(p.sources)]
}

func (l *mixturePicker) count(bool) int64 { return l.rows }

// phaseAround gives the first position of the phase that holds this one, and its end, whatever has cut it.
func (l *mixturePicker) phaseAround(position int64) (start, end int64) {
	whole := l.phases[runAt(l.starts, position)].whole
	return whole.first, whole.end
}

func (l *mixturePicker) endOf(phase int) int64 {
	if phase+1 < len(l.starts) {
		return l.starts[phase+1]
	}
	return l.rows
}

// drawnAt counts the rows that a source has given by the start of an epoch.
func (l *mixturePicker) drawnAt(source int, epoch int64) int64 {
	return l.drawnBefore[source] + (epoch-l.firstEpoch)*l.totals[source]
}

// jitterOf keys the choice of each position's source or group.
func jitterOf(e epoch) key {
	if !e.shuffled {
		return 0
	}
	return e.key.derive(forJitter, 0)
}

func (l *mixturePicker) pick(p *picks, positions []int64, e epoch) error {
	if p.mixing == nil {
		p.mixing = new(mixing)
	}
	m := p.mixing
	l.drawAll(&m.drawer, positions, jitterOf(e))
	// Draws are sorted by source, so that each source picks all of its own at once.
	next := make([]int32, len(l.sources)+1)
	for _, source := range m.sourceOf {
		next[source+1]++
	}
	for source := range l.sources {
		next[source+1] += next[source]
	}
	units := m.places
	for i, source := range m.sourceOf {
		units[i] = next[source]
		positions[units[i]] = m.drawn[i] + l.drawnAt(int(source), e.number)
		next[source]++
	}
	m.reset(p.reader, p.keyed)
	m.outlined = p.outlined
	for source, first := 0, int32(0); source < len(l.sources); source, first = source+1, next[source] {
		picked := m.items()
		if err := l.pickFrom(&m.picks, source, positions[first:next[source]], e); err != nil {
			return err
		}
		m.renumber(picked, &l.sources[source])
	}
	p.addUnits(&m.picks, units, m.sourceOf)
	return nil
}

// mixing is a mixture's scratch. Its picks are those of each source in turn.
type mixing struct {
	drawer
	picks
}

// pickFrom picks a source's rows by how many were drawn before each.
func (l *mixturePicker) pickFrom(p *picks, source int, drawn []int64, e epoch) error {
	if len(drawn) == 0 {
		return nil
	}
	own := l.pickers[source]
	count := own.count(e.shuffled)
	for len(drawn) > 0 {
		number := drawn[0] / count
		if err := p.add(own, takeWithin(&drawn, number*count, count), e.ofSource(source, number)); err != nil {
			return err
		}
	}
	return nil
}

// renumber moves a source's items, from first on, into the split that joins all sources.
func (p *picks) renumber(first int, s *source) {
	for i := first; i < len(p.examples); i++ {
		p.examples[i] += s.firstExample
	}
	for i := first; i < len(p.windows); i++ {
		for run := p.windows[i].first; run < p.windows[i].end; run++ {
			p.runs[run].Start += s.firstToken
		}
	}
}

// joinTo moves all the items, which one source has picked, into the split that joins all sources.
func (p *picks) joinTo(number int, s *source) {
	p.renumber(0, s)
	for range p.items() {
		p.sources = append(p.sources, int32(number))
	}
}

// addUnits copies these units, each of which came from one of the sources.
func (p *picks) addUnits(from *picks, units, sources []int32) {
	items := units
	if len(from.ends) == 0 {
		p.sources = append(p.sources, sources...)
	} else {
		items = nil
		for i, unit := range units {
			for item := from.start(int(unit)); item < from.ends[unit]; item++ {
				items, p.sources = append(items, int32(item)), append(p.sources, sources[i])
			}
			p.ends = append(p.ends, len(p.sources))
		}
	}
	if len(from.windows) > 0 {
		for _, item := range items {
			first := len(p.runs)
			p.runs = append(p.runs, from.runsOf(int(item))...)
			p.windows = append(p.windows, window{first, len(p.runs)})
		}
	}
	p.examples, p.sizes = appendAt(p.examples, from.examples, items), appendAt(p.sizes, from.sizes, items)
	p.pieces, p.epochKeys = appendAt(p.pieces, from.pieces, items), appendAt(p.epochKeys, from.epochKeys, items)
}

// appendAt appends the values at these places, unless there are none at all.
func appendAt[T any](to, values []T, places []int32) []T {
	if len(values) > 0 {
		for _, place := range places {
			to = append(to, values[place])
		}
	}
	return to
}

func (l *mixturePicker) positionsOf(q *inquiry, e epoch) (positions []int64, err error) {
	inquiries := q.sources
	for source := 0; source < len(inquiries) && err == nil; source++ {
		if len(inquiries[source].examples) == 0 {
			continue
		}
		// The phases that draw from the source, and its number in each.
		var phases, nths []int
		for i := range l.phases {
			if nth, draws := slices.BinarySearch(l.phases[i].sources, int32(source)); draws {
				phases, nths = append(phases, i), append(nths, nth)
			}
		}
		own, first := l.pickers[source], l.drawnAt(source, e.number)
		rowsIn := func(pass int64) ([]int64, error) {
			return own.positionsOf(&inquiries[source], e.ofSource(source, pass))
		}
		err = eachDraw(first, first+l.totals[source], own.count(e.shuffled), rowsIn, func(draw int64) {
			at := sort.Search(len(phases), func(i int) bool { return l.phases[phases[i]].earlier[nths[i]] > draw }) - 1
			positions = append(positions, l.positionOf(phases[at], nths[at], draw, e))
		})
	}
	return positions, err
}

// positionOf finds where a phase's nth source makes one of the epoch's draws.
func (l *mixturePicker) positionOf(phase, nth int, draw int64, e epoch) int64 {
	p, start := &l.phases[phase], l.starts[phase]
	d := drawer{phase: p, jitter: jitterOf(e).at(p.number)}
	own := (draw - p.earlier[nth]) / p.drawSize
	nthDraw := sort.Search(int((l.endOf(phase)-start)/p.drawSize), func(before int) (passed bool) {
		d.count(0, len(p.sources), p.turn+int64(before)+1, nth, func(_ int, drawn int64) { passed = drawn > own })
		return passed
	})
	return start + int64(nthDraw)*p.drawSize + (draw-p.earlier[nth])%p.drawSize
}
