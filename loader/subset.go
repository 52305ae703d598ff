package loader

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/tokenfeed/tokenfeed/shards"
)

// A subset is the examples of a split that slices, a view and the filters leave, in order.
type subset struct {
	dataset *shards.Dataset
	split   *shards.Split
	// key names the subset in the cache.
	key          string
	first, count int64
	// kept lists the examples, unless they are simply the count from first on.
	kept *shards.List
	// tokens are those of the examples before the filters. They have a start only where nothing is listed.
	tokens shards.Extent

	// These describe a view's list, and are zero for any other subset.
	isView    bool
	hash      string
	shortest  int
	unordered bool
	mayRepeat bool
}

func wholeSplit(d *shards.Dataset, split *shards.Split) subset {
	tokens := shards.Extent{Length: int(split.Tokens())}
	return subset{dataset: d, split: split, key: d.CacheKey(split), count: split.Examples(), tokens: tokens}
}

// keyWithColumns is the subset's key for a list that may depend on its columns.
func (s *subset) keyWithColumns() string { return s.key + " " + s.dataset.AttributesKey(s.split) }

// cached gives a list that follows from the subset. See [shards.Split.Derive].
func (s *subset) cached(
	ctx context.Context, key string, width uint8, fill func(*shards.ListWriter) error,
) (*shards.List, error) {
	if s.isView {
		return s.split.DeriveView(ctx, key, width, fill)
	}
	return s.split.Derive(ctx, key, width, fill)
}

// cachedNumber is [subset.cached] for one number.
func (s *subset) cachedNumber(ctx context.Context, key string, find func() (int64, error)) (int64, error) {
	list, err := s.cached(ctx, key, 8, func(w *shards.ListWriter) error {
		number, err := find()
		w.Append(uint64(number))
		return err
	})
	if err != nil {
		return 0, err
	}
	numbers, err := readList(list, 0, 1)
	return numbers[0], err
}

// resolve turns places in the subset into example numbers.
func (s *subset) resolve(reader *shards.Reader, numbers []int64) error {
	if s.kept != nil {
		return reader.Lookup(s.kept, numbers)
	}
	for i := range numbers {
		numbers[i] += s.first
	}
	return nil
}

// listWidth is the bytes that a list needs for one of the split's example numbers.
func (s *subset) listWidth() uint8 {
	if s.split.Examples() > math.MaxUint32 {
		return 8
	}
	return 4
}

// all is the subset's places as one run.
func (s *subset) all() []run { return []run{{0, s.count}} }

// A DataError is a fault of the data that was met while options were applied to it.
type DataError struct{ error }

func (e DataError) Unwrap() error { return e.error }

// blameData takes a scan's error for a fault of the data, unless it is a [RequestError].
func blameData(err error) error {
	if _, refused := errors.AsType[RequestError](err); refused || err == nil {
		return err
	}
	return DataError{err}
}

// stored turns a run of the subset's places into one of its list, or if it has none of the split.
func (s *subset) stored(r run) run {
	if s.kept != nil {
		return r
	}
	return run{s.first + r.first, s.first + r.end}
}

// each visits the examples at some runs of places, many at a time. The slices are reused after each call.
func (s *subset) each(
	ctx context.Context, runs []run, visit func(examples []int64, extents []shards.Extent) error,
) error {
	for _, r := range runs {
		r = s.stored(r)
		if err := s.split.EachExtent(ctx, s.kept, r.first, r.end, visit); err != nil {
			return blameData(err)
		}
	}
	return nil
}

// scan visits all the examples on several processors. See [shards.Split.Scan].
func (s *subset) scan(ctx context.Context, newScanner func() shards.Scanner) error {
	all := s.stored(run{0, s.count})
	return blameData(s.split.Scan(ctx, s.kept, all.first, all.end, newScanner))
}

// readList copies count numbers of a list, from first on.
func readList(list *shards.List, first, count int64) ([]int64, error) {
	var reader shards.Reader
	numbers := make([]int64, count)
	return numbers, reader.Read(func() error { return reader.CopyRange(list, first, numbers) })
}

// sliced narrows a whole split.
func (s *subset) sliced(ctx context.Context, slices string) (subset, error) {
	if slices == "" {
		return *s, nil
	}
	first, end, err := applySlices(slices, s.count)
	if err != nil || end-first == s.count {
		return *s, err
	}
	part := *s
	part.first, part.count, part.key = first, end-first, fmt.Sprintf("%s [%d:%d]", s.key, first, end)
	var reader shards.Reader
	var edges [2]shards.Extent
	err = reader.ReadContext(ctx, func() error { return reader.Extents(s.split, []int64{first, end - 1}, edges[:]) })
	part.tokens = shards.Extent{Start: edges[0].Start, Length: int(edges[1].Start-edges[0].Start) + edges[1].Length}
	return part, err
}
