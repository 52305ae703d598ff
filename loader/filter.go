package loader

import (
	"context"
	"fmt"
	"math"

	"github.com/tokenfeed/tokenfeed/shards"
)

// Filtered counts the examples of a slice that were left out.
type Filtered struct {
	// ByLength were dropped by drop_shorter_than, drop_longer_than or drop_cut.
	ByLength int64
	// Unlabelled were dropped since nothing within max_length is labelled, or for having too few negatives.
	Unlabelled int64
	// Tokens counts those of both kinds.
	Tokens int64
}

func (f Filtered) plus(more Filtered) Filtered {
	return Filtered{f.ByLength + more.ByLength, f.Unlabelled + more.Unlabelled, f.Tokens + more.Tokens}
}

// fewExamples take about a millisecond to read the lengths of.
const fewExamples = 1 << 18

// A filter lists the examples that are kept. It lists none until it has dropped one, so data that
// loses nothing takes no room in the cache.
type filter struct {
	shortest, longest int
	labels            *labelCheck // nil if no example is dropped for lacking a label
	cuts              *cutCheck   // nil if none is dropped for being cut
	from              *subset
	// seen counts the examples that have been sifted.
	seen   int64
	counts Filtered
	list   *shards.ListWriter
}

// filters has those of the options that can leave an example out.
func (o *Options) filters() Options {
	return Options{RowOptions: o.RowOptions, OrderVersion: o.OrderVersion}
}

// newFilterRows applies just enough of some options for [Rows.filter].
func newFilterRows(d *shards.Dataset, split *shards.Split, o Options) (*Rows, error) {
	r := &Rows{Dataset: d, Options: o}
	r.version = valueOr(o.OrderVersion, latestOrder)
	if err := r.Options.resolve(d, split); err != nil {
		return nil, err
	}
	r.useSplit(split)
	return r, nil
}

// newFilter returns nil for options that keep every example.
func (r *Rows) newFilter() *filter {
	o := &r.Options
	f := &filter{
		shortest: int(valueOr(o.DropShorterThan, 0)),
		longest:  int(valueOr(o.DropLongerThan, math.MaxInt64)),
		labels:   r.newLabelCheck(),
		from:     &r.examples,
	}
	if o.DropCut {
		f.cuts = &cutCheck{rows: r, limits: o.columnLimits()}
	}
	if f.labels == nil && f.cuts == nil && f.shortest == 0 && o.DropLongerThan == nil {
		return nil
	}
	return f
}

func (f *filter) cacheKey() string {
	if f == nil {
		return ""
	}
	key := fmt.Sprint(" filter 3 ", f.shortest, f.longest, f.labels.cacheKey())
	if f.cuts != nil {
		key += fmt.Sprint(" uncut ", f.cuts.limits)
	}
	return key
}

// filter narrows the examples by the options, and drops those that would have no label.
func (r *Rows) filter(ctx context.Context) (Filtered, error) {
	s, f := &r.examples, r.newFilter()
	if f == nil {
		return Filtered{}, nil
	}
	if keepsAll, err := f.keepsAll(ctx, s); keepsAll || err != nil {
		return Filtered{}, err
	}
	key := s.key + f.cacheKey()
	// The list ends with the counts, that of tokens in two halves.
	const summary = 4
	list, err := s.cached(ctx, key, s.listWidth(), func(w *shards.ListWriter) error {
		f.seen, f.counts, f.list = 0, Filtered{}, w
		err := s.each(ctx, s.all(), func(examples []int64, extents []shards.Extent) error {
			return f.sift(ctx, examples, extents)
		})
		w.Append(uint64(f.counts.ByLength))
		w.Append(uint64(f.counts.Unlabelled))
		w.Append(uint64(f.counts.Tokens) & math.MaxUint32)
		w.Append(uint64(f.counts.Tokens) >> 32)
		return err
	})
	if err != nil {
		return Filtered{}, err
	}
	last, err := readList(list, list.Len()-summary, summary)
	counts := Filtered{ByLength: last[0], Unlabelled: last[1], Tokens: last[2] | last[3]<<32}
	if err != nil || counts == (Filtered{}) {
		return counts, err
	}
	s.key, s.count, s.kept = key, list.Len()-summary, list
	if s.count == 0 && !s.isView {
		lack, remedy := f.labels.describe()
		return counts, fmt.Errorf("no example is left: %d have %s, and %d are too short or too long\nhint: %s",
			counts.Unlabelled, lack, counts.ByLength, remedy)
	}
	return counts, nil
}

// keepsAll reports whether a subset loses nothing, where that is cheap to tell. Reading the lengths of a small one
// costs less than a file in the cache, of which a mixture of many sources would make thousands.
func (f *filter) keepsAll(ctx context.Context, s *subset) (keepsAll bool, _ error) {
	shortest := f.shortest
	if f.labels != nil {
		shortest = max(shortest, shortestDocument)
	}
	switch {
	case f.labels.readsTokens() || f.cuts != nil:
		return false, nil
	case s.shortest >= shortest && f.longest == math.MaxInt64:
		return true, nil
	case s.count > fewExamples:
		return false, nil
	}
	keepsAll = true
	err := s.each(ctx, s.all(), func(_ []int64, extents []shards.Extent) error {
		for _, extent := range extents {
			keepsAll = keepsAll && extent.Length >= shortest && extent.Length <= f.longest
		}
		return nil
	})
	return keepsAll, err
}

func (f *filter) sift(ctx context.Context, examples []int64, extents []shards.Extent) error {
	unlabelled, err := f.labels.findUnlabelled(ctx, examples, extents)
	if err != nil {
		return err
	}
	isCut, err := f.cuts.findCut(ctx, examples, extents)
	if err != nil {
		return err
	}
	kept, dropped := examples[:0], f.counts != Filtered{}
	for i, example := range examples {
		switch length := extents[i].Length; {
		case length < f.shortest || length > f.longest || isCut != nil && isCut[i]:
			f.counts.ByLength++
		case unlabelled != nil && unlabelled[i]:
			f.counts.Unlabelled++
		default:
			kept = append(kept, example)
			continue
		}
		f.counts.Tokens += int64(extents[i].Length)
	}
	if !dropped && len(kept) < len(examples) {
		dropped = true
		err = f.from.each(ctx, []run{{0, f.seen}}, func(earlier []int64, _ []shards.Extent) error {
			f.list.AppendAll(earlier)
			return nil
		})
	}
	if dropped {
		f.list.AppendAll(kept)
	}
	f.seen += int64(len(examples))
	return err
}
