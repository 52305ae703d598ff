package shards

import (
	"context"
	"errors"
	"fmt"
)

// Verify reads the whole dataset, and reports every file that is not sound. progress is told how
// many bytes each step covered. Other tools' files have no checksums, so of them only the ids and
// the index are checked.
func (d *Dataset) Verify(ctx context.Context, progress func(bytes int64)) error {
	_, err := d.TokenizerFiles()
	problems := []error{err}
	var reader Reader
	for _, f := range d.files {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if f.checksummed() {
			problems = append(problems, reader.checkAll(f))
			progress(f.entry.Bytes)
		}
	}
	if err := errors.Join(problems...); err != nil {
		return err
	}
	for _, s := range d.Splits {
		if !d.LargestIDKnown {
			width := s.parts[0].tokens.columns.tokens.width
			if err := s.eachTokens(ctx, func(_ int64, ids []uint32) { progress(int64(len(ids)) * width) }); err != nil {
				return err
			}
		}
		if err := s.verifyExamples(ctx); err != nil {
			return err
		}
	}
	return nil
}

// verifyExamples checks that the examples, in order, are exactly the split's tokens.
func (s *Split) verifyExamples(ctx context.Context) error {
	var next int64
	return s.EachExtent(ctx, nil, 0, s.Examples(), func(examples []int64, extents []Extent) error {
		for i, extent := range extents {
			if extent.Start != next {
				at, _ := s.byExample.find(examples[i])
				return fmt.Errorf("%s starts example %d at token %d, not %d%s", s.indexes[at].file.path, examples[i], extent.Start, next, copyAgain)
			}
			next += int64(extent.Length)
		}
		return nil
	})
}

// checkAll checks each block of a checksummed file, whether or not it was checked before.
func (r *Reader) checkAll(f *file) error {
	const step = 8 << 20
	return r.Read(func() error {
		m, err := r.mapping(f)
		if err != nil {
			return err
		}
		size := int64(len(m.data) - len(m.checksums))
		adviseSoon(m.data, 0, min(step, size))
		for start := int64(0); start < size; start += step {
			end := min(start+step, size)
			adviseSoon(m.data, end, min(end+step, size))
			awaitPages(m.data, start, end)
			for block := start >> blockShift; block < end>>blockShift; block++ {
				if err := m.checkBlock(block); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
