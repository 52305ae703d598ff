package loader

import (
	"context"
	"fmt"
	"slices"
	"sort"

	"github.com/tokenfeed/tokenfeed/shards"
)

// groupSize is the run of positions that group_by_length sorts.
const groupSize = 1 << groupBits

const groupBits = 14

// A group is a run of positions in the order of their examples' lengths.
type group struct {
	epoch, first int64
	positions    []int64
}

// sortedGroup returns the group that holds a position. Groups run alternately from long to short
// and back, so that lengths never jump, and the first batch shows whether memory suffices.
func (o *Order) sortedGroup(reader *shards.Reader, e epoch, position int64) (*group, error) {
	// Groups start afresh in each phase of a mixture, so that adding a phase changes none.
	picker := o.pickerOf(e.number)
	start, end := int64(0), o.rowsIn(e.number)
	if mixture, ok := picker.(*mixturePicker); ok {
		start, end = mixture.phaseAround(position)
	}
	number := (position - start) / groupSize
	first := start + number*groupSize
	if g := o.group.Load(); g != nil && g.epoch == e.number && g.first == first {
		return g, nil
	}
	g := &group{e.number, first, make([]int64, min(groupSize, end-first))}
	for i := range g.positions {
		g.positions[i] = first + int64(i)
	}
	p := picks{reader: reader}
	if err := p.add(picker, g.positions, e); err != nil {
		return nil, err
	}
	extents := make([]shards.Extent, len(g.positions))
	if err := reader.Extents(o.Rows.split, p.examples, extents); err != nil {
		return nil, err
	}
	var longest int64
	for _, extent := range extents {
		longest = max(longest, o.Rows.cutLength(int64(extent.Length)))
	}
	for i, extent := range extents {
		rank := o.Rows.cutLength(int64(extent.Length))
		if number%2 == 0 {
			rank = longest - rank
		}
		g.positions[i] = rank<<groupBits | int64(i)
	}
	g.positions = sortByRank(g.positions, p.examples, groupBits, longest)
	for i, sorted := range g.positions {
		g.positions[i] = first + sorted&(groupSize-1)
	}
	// drop_last drops the end of the last group, which must not be the same lengths in every epoch.
	if size := int64(len(g.positions)); o.Schedule.turnsLastGroup() && first+size == end {
		turn := e.key.derive(forTurn, 0).below(size)
		g.positions = slices.Concat(g.positions[turn:], g.positions[:turn])
	}
	o.group.Store(g)
	return g, nil
}

// sortByRank is a stable radix sort by the bits above the lowest few. Every rank of a run sorts each
// whole group for its few rows of it, so this is worth making cheap. It returns one of its slices.
func sortByRank(values, scratch []int64, lowest int, largest int64) []int64 {
	for shift := lowest; largest > 0; shift, largest = shift+8, largest>>8 {
		var next [257]int32
		for _, value := range values {
			next[int(uint8(value>>shift))+1]++
		}
		for digit := range 256 {
			next[digit+1] += next[digit]
		}
		for _, value := range values {
			digit := uint8(value >> shift)
			scratch[next[digit]] = value
			next[digit]++
		}
		values, scratch = scratch, values
	}
	return values
}

func (s *Schedule) turnsLastGroup() bool {
	return s.GroupByLength && s.shuffled() && s.DropLast && s.Epochs != nil
}

// budgetPicker cuts the examples, longest first, into batches of at most some tokens. The cuts
// are the same in every epoch; which example of a length goes where is not.
type budgetPicker struct {
	sorted  *byLength
	runs    []budgetRun
	starts  []int64 // each run's first batch
	batches int64
}

// A budgetRun is consecutive batches of one size. The first ends at end in the sorted list.
type budgetRun struct{ end, size int64 }

func (r *Rows) newBudgetPicker(sorted *byLength, maxTokens int64) (*budgetPicker, error) {
	l := &budgetPicker{sorted: sorted}
	for end := sorted.count; end > 0; {
		entry := runAt(sorted.starts, end-1)
		cost := r.rowsEach() * r.paddedLength(r.cutLength(sorted.histogram[entry].Length))
		if cost > maxTokens {
			return nil, fmt.Errorf("max_tokens is %d, but one example takes %d\nhint: raise max_tokens, or set max_length or drop_longer_than", maxTokens, cost)
		}
		size := min(maxTokens/cost, MaxBatchSize)
		batches := ceilDiv(end-sorted.starts[entry], size)
		l.runs, l.starts = append(l.runs, budgetRun{end, size}), append(l.starts, l.batches)
		l.batches += batches
		end -= batches * size
	}
	return l, nil
}

func (l *budgetPicker) count(bool) int64 { return l.batches }

func (l *budgetPicker) pick(p *picks, positions []int64, e epoch) error {
	e.shuffle(positions, l.batches)
	first := len(p.examples)
	for _, batch := range positions {
		at := runAt(l.starts, batch)
		end := l.runs[at].end - (batch-l.starts[at])*l.runs[at].size
		for start := max(0, end-l.runs[at].size); start < end; {
			entry := runAt(l.sorted.starts, start)
			class, classStart := l.sorted.histogram[entry], l.sorted.starts[entry]
			before := len(p.examples)
			for ; start < min(end, classStart+class.Count); start++ {
				p.examples = append(p.examples, start-classStart)
			}
			places := p.examples[before:]
			e.shuffleOfLength(class.Length, places, class.Count)
			for i := range places {
				places[i] += classStart
			}
		}
		p.ends = append(p.ends, len(p.examples))
	}
	return l.sorted.resolve(p.reader, p.examples[first:])
}

// sortedPositions follows positions, which are in order, through group_by_length.
func (o *Order) sortedPositions(ctx context.Context, positions []int64, e epoch) (sorted []int64, err error) {
	var reader shards.Reader
	for len(positions) > 0 && err == nil {
		var g *group
		err = reader.ReadContext(ctx, func() (err error) {
			g, err = o.sortedGroup(&reader, e, positions[0])
			return err
		})
		if err != nil {
			return nil, err
		}
		var wanted [groupSize]bool
		for _, place := range takeWithin(&positions, g.first, int64(len(g.positions))) {
			wanted[place] = true
		}
		for i, position := range g.positions {
			if wanted[position-g.first] {
				sorted = append(sorted, g.first+int64(i))
			}
		}
		err = ctx.Err()
	}
	return sorted, err
}

func (l *budgetPicker) positionsOf(q *inquiry, e epoch) (batches []int64, _ error) {
	err := q.eachSorted(l.sorted, func(entry int, nth int64) {
		class, place := l.sorted.histogram[entry], []int64{nth}
		e.unshuffleOfLength(class.Length, place, class.Count)
		place[0] += l.sorted.starts[entry]
		at := sort.Search(len(l.runs), func(i int) bool { return l.runs[i].end <= place[0] }) - 1
		batches = append(batches, l.starts[at]+(l.runs[at].end-1-place[0])/l.runs[at].size)
	})
	e.unshuffle(batches, l.batches)
	return batches, err
}
