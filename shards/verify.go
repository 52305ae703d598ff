package shards

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"
)

// Verify reads the whole dataset, and reports every file that is not sound. progress is told how
// many bytes each step covered. Other tools' files have no checksums, so of them only the ids and
// the index are checked.
func (d *Dataset) Verify(ctx context.Context, progress func(bytes int64)) error {
	_, err := d.TokenizerFiles(ctx)
	problems := append(make([]error, len(d.files)), err)
	var group errgroup.Group
	group.SetLimit(min(runtime.GOMAXPROCS(0), 8))
	var telling sync.Mutex
	tell := func(bytes int64) {
		telling.Lock()
		defer telling.Unlock()
		progress(bytes)
	}
	for i, f := range d.files {
		group.Go(func() error {
			switch {
			case ctx.Err() != nil:
			case f.folder.store != nil:
				problems[i] = f.checkInStore(ctx, tell)
			case f.checksummed():
				problems[i] = new(Reader).checkAll(f)
				tell(f.entry.Bytes)
			}
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return err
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
				return fmt.Errorf("%s starts example %d at token %d, not %d%s", s.indexOf(examples[i]).file.path, examples[i], extent.Start, next, copyAgain)
			}
			next += int64(extent.Length)
		}
		return nil
	})
}

// checkInStore checks the store's own copy of a shard, whatever the cache holds.
func (f *file) checkInStore(ctx context.Context, progress func(bytes int64)) error {
	object, err := f.folder.store.NewReader(ctx, f.name)
	if err != nil {
		return err
	}
	defer object.Close()
	if err := f.checkStamp(stamp{size: object.Size()}); err != nil {
		return err
	}
	size := f.entry.Bytes / (blockSize + checksumSize) * blockSize
	checksums, run := make([]byte, f.entry.Bytes-size), make([]byte, hugePageSize)
	if _, err := object.ReadAt(checksums, size); err != nil {
		return err
	}
	progress(int64(len(checksums)))
	for start := int64(0); start < size; start += hugePageSize {
		run = run[:min(hugePageSize, size-start)]
		if _, err := io.ReadFull(object, run); err != nil {
			return err
		}
		for at := int64(0); at < int64(len(run)); at += blockSize {
			if err := f.checkBlock(run[at:], checksums[(start+at)>>blockShift*checksumSize:], start+at); err != nil {
				return err
			}
		}
		if start == 0 {
			if _, err := f.columnsIn(run[:blockSize], size); err != nil {
				return err
			}
		}
		progress(int64(len(run)))
	}
	return nil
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
