package loader

import (
	"context"
	"slices"
	"sort"

	"github.com/tokenfeed/tokenfeed/shards"
)

// An inquiry asks a picker where some examples come, which are in order of their numbers.
type inquiry struct {
	ctx      context.Context
	rows     *Rows
	examples []int64
	// sources has, for a mixture, what is asked of each of its own.
	sources []inquiry
}

// positionsOf gives, in order, the positions of an epoch that hold some examples of each source.
func (o *Order) positionsOf(ctx context.Context, number int64, examples [][]int64) (positions []int64, err error) {
	if o.Schedule.NoDuplicates {
		return o.distinctPositionsOf(ctx, number, examples)
	}
	inquiries := make([]inquiry, len(examples))
	for source := range inquiries {
		inquiries[source] = inquiry{ctx: ctx, rows: o.sourceAt(source, number), examples: examples[source]}
	}
	e := o.epoch(number)
	q := inquiries[0]
	q.sources = inquiries
	positions, err = o.pickerOf(number).positionsOf(&q, e)
	if err != nil {
		return nil, err
	}
	slices.Sort(positions)
	if positions = slices.Compact(positions); o.Schedule.GroupByLength {
		return o.sortedPositions(ctx, positions, e)
	}
	return positions, nil
}

// placesIn finds the examples' places in a subset.
func (q *inquiry) placesIn(s *subset) (places []int64, _ error) {
	if s.kept != nil {
		return q.search(s.kept, run{0, s.count}, q.examples, s.unordered)
	}
	for _, example := range q.examples {
		if example >= s.first && example < s.first+s.count {
			places = append(places, example-s.first)
		}
	}
	return places, nil
}

// search finds the places at which a run of a list has some of these numbers, which are in order.
func (q *inquiry) search(list *shards.List, within run, numbers []int64, unordered bool) (places []int64, _ error) {
	if !unordered {
		// A list that is in order may still repeat a number.
		firsts, err := q.firstAtLeast(list, within, 1, 0, numbers, 0)
		if err != nil {
			return nil, err
		}
		ends, err := q.firstAtLeast(list, within, 1, 0, numbers, 1)
		for i := 0; i < len(numbers) && err == nil; i++ {
			for place := firsts[i]; place < ends[i]; place++ {
				places = append(places, place)
			}
		}
		return places, err
	}
	var marks [1 << 14]uint64 // most of the list is passed over by one of these bits
	for _, number := range numbers {
		marks[number>>6%int64(len(marks))] |= 1 << (number & 63)
	}
	err := q.scan(list, within, func(first int64, chunk []int64) {
		for i, number := range chunk {
			if marks[uint64(number)>>6%uint64(len(marks))]&(1<<(number&63)) == 0 {
				continue
			}
			if _, found := slices.BinarySearch(numbers, number); found {
				places = append(places, first+int64(i))
			}
		}
	})
	return places, err
}

func (q *inquiry) scan(list *shards.List, within run, visit func(first int64, chunk []int64)) error {
	var reader shards.Reader
	buffer := make([]int64, min(maxMessageRows, within.end-within.first))
	for first := within.first; first < within.end && q.ctx.Err() == nil; first += int64(len(buffer)) {
		chunk := buffer[:min(int64(len(buffer)), within.end-first)]
		if err := reader.Read(func() error { return reader.CopyRange(list, first, chunk) }); err != nil {
			return err
		}
		visit(first, chunk)
	}
	return q.ctx.Err()
}

// firstAtLeast runs a binary search for each number plus more, side by side. Entry n of the search is the
// list's stride*n + offset.
func (q *inquiry) firstAtLeast(list *shards.List, within run, stride, offset int64, numbers []int64, more int64) ([]int64, error) {
	var reader shards.Reader
	lows, probes := make([]int64, len(numbers)), make([]int64, len(numbers))
	return lows, reader.ReadContext(q.ctx, func() error {
		fill(lows, within.first)
		for size := within.end - within.first; size > 0; size /= 2 {
			for i, low := range lows {
				probes[i] = (low+size/2)*stride + offset
			}
			if err := reader.Lookup(list, probes); err != nil {
				return err
			}
			for i, number := range numbers {
				if probes[i] < number+more {
					lows[i] += size - size/2
				}
			}
		}
		return nil
	})
}

func (q *inquiry) extents() (examples []int64, extents []shards.Extent, _ error) {
	whole, err := q.rows.whole(q.ctx)
	if err != nil {
		return nil, nil, err
	}
	err = whole.eachNamed(q.ctx, &exclusion{Examples: q.examples}, func(some []int64, own []shards.Extent) error {
		examples, extents = append(examples, some...), append(extents, own...)
		return nil
	})
	return examples, extents, err
}

// eachSorted visits the examples that a sorted list has, as their entry of its histogram and their place within that.
func (q *inquiry) eachSorted(sorted *byLength, visit func(entry int, nth int64)) error {
	examples, extents, err := q.extents()
	byEntry := map[int][]int64{}
	for i, example := range examples {
		length := int64(extents[i].Length)
		entry := sort.Search(len(sorted.histogram), func(n int) bool { return sorted.histogram[n].Length >= length })
		if entry < len(sorted.histogram) && sorted.histogram[entry].Length == length {
			byEntry[entry] = append(byEntry[entry], example)
		}
	}
	for entry, examples := range byEntry {
		if err != nil {
			break
		}
		var places []int64
		first := sorted.first + sorted.starts[entry]
		places, err = q.search(sorted.list, run{first, first + sorted.histogram[entry].Count}, examples, q.rows.examples.unordered)
		for _, place := range places {
			visit(entry, place-first)
		}
	}
	return err
}

// eachDraw visits those of the draws from first up to end that take some rows. Draws go through passes of
// count rows each, and rowsIn gives the rows' places in a pass.
func eachDraw(first, end, count int64, rowsIn func(pass int64) ([]int64, error), visit func(draw int64)) error {
	if (end-first)/count > MaxTraced {
		return errTooManyTraced
	}
	for pass, found := first/count, 0; pass*count < end; pass++ {
		rows, err := rowsIn(pass)
		if found += len(rows); err == nil && found > 16*MaxTraced {
			err = errTooManyTraced
		}
		if err != nil {
			return err
		}
		for _, row := range rows {
			if draw := pass*count + row; draw >= first && draw < end {
				visit(draw - first)
			}
		}
	}
	return nil
}
