package loader

import (
	"context"
	"maps"
	"slices"

	"github.com/tokenfeed/tokenfeed/shards"
)

// A LengthCount says how many examples have one length.
type LengthCount struct{ Length, Count int64 }

// Lengths is the histogram of a split's examples, shortest first. The split must know its examples.
func Lengths(ctx context.Context, d *shards.Dataset, split *shards.Split) ([]LengthCount, error) {
	all := wholeSplit(d, split)
	return all.lengths(ctx)
}

// A lengthTable holds a number for each length. Most lengths are short, and skip the map.
type lengthTable struct {
	short [1 << 16]int64
	long  map[int]int64
}

// add returns the length's number as it was before.
func (t *lengthTable) add(length int, n int64) (before int64) {
	if length < len(t.short) {
		before = t.short[length]
		t.short[length] += n
		return before
	}
	before = t.long[length]
	t.long[length] += n
	return before
}

func (s *subset) lengths(ctx context.Context) ([]LengthCount, error) {
	table := &lengthTable{long: map[int]int64{}}
	err := s.each(ctx, func(_ []int64, extents []shards.Extent) error {
		for _, extent := range extents {
			table.add(extent.Length, 1)
		}
		return nil
	})
	var histogram []LengthCount
	for length, count := range table.short[:] {
		if count > 0 {
			histogram = append(histogram, LengthCount{int64(length), count})
		}
	}
	for _, length := range slices.Sorted(maps.Keys(table.long)) {
		histogram = append(histogram, LengthCount{int64(length), table.long[length]})
	}
	return histogram, err
}

// byLength is a subset's examples, shortest first, and in their own order within each length.
type byLength struct {
	list      *shards.List
	histogram []LengthCount
	// starts has the place in the list of each length's first example.
	starts []int64
}

// sortByLength is a counting sort into the cache. The list ends with the histogram.
func (s *subset) sortByLength(ctx context.Context) (*byLength, error) {
	list, err := shards.Derive(ctx, s.key+" by length 1", s.listWidth(), func(w *shards.ListWriter) error {
		histogram, err := s.lengths(ctx)
		if err != nil {
			return err
		}
		next := &lengthTable{long: map[int]int64{}}
		for i, start := range startsOf(histogram) {
			next.add(int(histogram[i].Length), start)
		}
		err = w.Scatter(s.count, func(put func(int64, uint64)) error {
			return s.each(ctx, func(examples []int64, extents []shards.Extent) error {
				for i, extent := range extents {
					put(next.add(extent.Length, 1), uint64(examples[i]))
				}
				return nil
			})
		})
		for _, entry := range histogram {
			w.Append(uint64(entry.Length))
			w.Append(uint64(entry.Count))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	numbers, err := readList(list, s.count, list.Len()-s.count)
	sorted := &byLength{list: list}
	for ; len(numbers) >= 2; numbers = numbers[2:] {
		sorted.histogram = append(sorted.histogram, LengthCount{numbers[0], numbers[1]})
	}
	sorted.starts = startsOf(sorted.histogram)
	return sorted, err
}

func startsOf(histogram []LengthCount) []int64 {
	starts := make([]int64, len(histogram))
	for i := 1; i < len(starts); i++ {
		starts[i] = starts[i-1] + histogram[i-1].Count
	}
	return starts
}

// runAt finds the last run that starts at or before a place. Runs must not be empty.
func runAt(starts []int64, place int64) int {
	i, exact := slices.BinarySearch(starts, place)
	if exact {
		return i
	}
	return i - 1
}
