package loader

import (
	"bytes"
	"context"
	"fmt"
	"math"

	"github.com/tokenfeed/tokenfeed/shards"
)

// Filtered counts what the filters did to the examples of a slice.
type Filtered struct {
	// ByLength were dropped by drop_shorter_than or drop_longer_than.
	ByLength int64
	// Unlabelled were dropped since nothing within max_length is labelled.
	Unlabelled int64
	// Cut were kept, but lose tokens to max_length. Only examples with a loss mask are counted.
	Cut int64
}

// A filter decides which examples are kept.
type filter struct {
	split             *shards.Split
	shortest, longest int
	// The rest is for examples with a loss mask.
	masked, halves, cutLeft bool
	limit                   int

	counts Filtered
	reader shards.Reader
	copies []shards.Copy
	mask   []byte
}

// filter narrows the subset by the options, and drops examples that would have no label.
func (s *subset) filter(ctx context.Context, d *shards.Dataset, o *Options) (Filtered, error) {
	f := filter{
		split: s.split, shortest: int(valueOr(o.DropShorterThan, 0)), longest: int(valueOr(o.DropLongerThan, math.MaxInt64)),
		masked: s.split.Has(shards.FieldLossMask),
	}
	if f.masked {
		f.halves, f.cutLeft, f.limit = isHalves(d), o.TruncationSide == sideLeft, int(valueOr(o.MaxLength, math.MaxInt64))
	} else if o.DropShorterThan == nil && o.DropLongerThan == nil {
		return Filtered{}, nil
	}
	key := fmt.Sprint(s.key, " filter 1 ", f.shortest, f.longest, f.halves, f.cutLeft, f.limit)
	// The list ends with two of the counts.
	list, err := shards.Derive(ctx, key, s.listWidth(), func(w *shards.ListWriter) error {
		f.counts = Filtered{}
		err := s.each(ctx, s.all(), func(examples []int64, extents []shards.Extent) error { return f.keep(ctx, examples, extents, w) })
		w.Append(uint64(f.counts.Unlabelled))
		w.Append(uint64(f.counts.Cut))
		return err
	})
	if err != nil {
		return Filtered{}, err
	}
	kept := list.Len() - 2
	last, err := readList(list, kept, 2)
	counts := Filtered{ByLength: s.count - kept - last[0], Unlabelled: last[0], Cut: last[1]}
	if err == nil && kept == 0 {
		err = fmt.Errorf("no example is left: %d have no label within max_length, and %d are too short or too long\nhint: raise max_length, or loosen the filters", counts.Unlabelled, counts.ByLength)
	}
	if kept < s.count {
		s.key, s.count, s.kept = key, kept, list
	}
	return counts, err
}

func (f *filter) keep(ctx context.Context, examples []int64, extents []shards.Extent, w *shards.ListWriter) error {
	for len(examples) > 0 {
		// Masks are read a few megabytes at a time.
		n := 0
		for tokens := 0; n < len(examples) && tokens < 4<<20; n++ {
			tokens += extents[n].Length
		}
		sequencesEach := 0
		if f.masked {
			if err := f.reader.ReadContext(ctx, func() error { return f.readMasks(examples[:n], extents[:n]) }); err != nil {
				return err
			}
			sequencesEach = len(f.copies) / n
		}
		for i, example := range examples[:n] {
			if length := extents[i].Length; length < f.shortest || length > f.longest {
				continue
			}
			labelled, tokens := true, 0
			for _, c := range f.copies[i*sequencesEach:][:sequencesEach] {
				// A sequence's first token is never predicted.
				labelled = labelled && c.Length > 1 && bytes.Count(f.mask[c.To+1:c.To+c.Length], []byte{0}) < c.Length-1
				tokens += c.Length
			}
			if !labelled {
				f.counts.Unlabelled++
				continue
			}
			if f.masked && tokens < extents[i].Length {
				f.counts.Cut++
			}
			w.Append(uint64(example))
		}
		examples, extents = examples[n:], extents[n:]
	}
	return nil
}

// readMasks reads the loss mask of what a cut leaves of each sequence.
func (f *filter) readMasks(examples []int64, extents []shards.Extent) error {
	var boundaries []uint32
	if f.halves {
		boundaries = make([]uint32, len(examples))
		if err := f.reader.Values(f.split, shards.FieldBoundary, examples, boundaries); err != nil {
			return err
		}
	}
	f.copies = f.copies[:0]
	to := 0
	add := func(extent shards.Extent) {
		kept := min(extent.Length, f.limit)
		if f.cutLeft {
			extent.Start += int64(extent.Length - kept)
		}
		f.copies = append(f.copies, shards.Copy{Extent: shards.Extent{Start: extent.Start, Length: kept}, To: to})
		to += kept
	}
	for i, extent := range extents {
		if f.halves {
			first, second := halve(extent, boundaries[i])
			add(first)
			extent = second
		}
		add(extent)
	}
	f.mask = resize(f.mask, to)
	return f.reader.LossMask(f.split, f.copies, f.mask)
}

func halve(extent shards.Extent, boundary uint32) (first, second shards.Extent) {
	at := min(int(boundary), extent.Length)
	return shards.Extent{Start: extent.Start, Length: at}, shards.Extent{Start: extent.Start + int64(at), Length: extent.Length - at}
}
