package loader

import (
	"context"
	"errors"
	"math"
	"slices"
	"sort"

	"github.com/tokenfeed/tokenfeed/shards"
)

// Saved positions mean nothing if any choice in this file changes.

const (
	// A substitute for an example is the first that will do of so many random ones, taken a few at a time.
	exampleTries, triesAtOnce = 64, 8
	// shortTries also bounds how often one short example stands in for others, where most are excluded.
	shortTries = 32
	rowTries   = 1 << 14
)

// sourceAt gives a source as it was in an epoch, which may have begun before an append.
func (o *Order) sourceAt(source int, epoch int64) *Rows {
	if e := o.Schedule.BeforeAppend; e != nil && e.Epoch == epoch {
		return o.earlierRows.sources[source].Rows
	}
	return o.Rows.sources[source].Rows
}

// substituteKey depends on the place alone, and so not on the ranks or the batch size.
func (o *Order) substituteKey(place Cursor) key {
	return o.epoch(place.Epoch).key.derive(forSubstitute, uint64(place.Position))
}

// anotherExample finds one of the same source that is not excluded, and if it can one that is no longer. nth is
// the item's place in its unit.
func (x *excluder) anotherExample(p *picks, item int, place Cursor, nth int) (int64, error) {
	var extent [1]shards.Extent
	if err := p.reader.Extents(x.order.Rows.split, p.examples[item:item+1], extent[:]); err != nil {
		return 0, err
	}
	longest := int64(extent[0].Length)
	if x.order.Rows.cutLength(longest+1) <= longest {
		longest = math.MaxInt64 // all are cut to its length
	}
	return x.anyExample(p.reader, p.source(item), place, longest, x.order.substituteKey(place).at(uint64(nth)))
}

func (x *excluder) anyExample(reader *shards.Reader, source int, place Cursor, longest int64, k key) (int64, error) {
	own := x.order.sourceAt(source, place.Epoch)
	var extents [triesAtOnce]shards.Extent
	for try := 0; try < exampleTries; try += triesAtOnce {
		var positions [triesAtOnce]int64
		for i := range positions {
			positions[i] = k.at(uint64(try + i)).below(own.Count())
		}
		x.another.reset(reader, false)
		if err := x.another.add(own.picker, positions[:], newEpoch(k, 0, own.Options.Balanced != nil)); err != nil {
			return 0, err
		}
		allowed, err := x.allowed(source, place)
		if err == nil {
			err = reader.Extents(x.order.Rows.split, allowed, extents[:])
		}
		for i, example := range allowed {
			if int64(extents[i].Length) <= longest {
				return example, err
			}
		}
		if err != nil {
			return 0, err
		}
	}
	return x.shortExample(own, source, place, longest, k)
}

// shortExample tries a few of the examples that are short enough, then of twice as many of the shortest, and so
// on. A search to the end would bring the few that are left of the short ones over and over.
func (x *excluder) shortExample(own *Rows, source int, place Cursor, longest int64, k key) (int64, error) {
	sorted, err := own.sortedByLength(x.ctx)
	if err != nil {
		return 0, err
	}
	pool := sorted.count
	longer := sort.Search(len(sorted.starts), func(i int) bool { return sorted.histogram[i].Length > longest })
	if longer < len(sorted.starts) {
		pool = max(sorted.starts[longer], 1)
	}
	for first := int64(0); first < pool; {
		c := &x.another
		c.reset(c.reader, false)
		for nth := first; nth < min(first+shortTries, pool); nth++ {
			c.examples = append(c.examples, nth)
		}
		newEpoch(k, pool, true).shuffle(c.examples, pool)
		if err := errors.Join(sorted.resolve(c.reader, c.examples), x.ctx.Err()); err != nil {
			return 0, err
		}
		allowed, err := x.allowed(source, place)
		switch {
		case err != nil:
			return 0, err
		case len(allowed) > 0:
			return allowed[0], nil
		case pool < sorted.count:
			pool = min(2*pool, sorted.count)
		default:
			first += shortTries
		}
	}
	return 0, errAllExcluded
}

// blanksOfAnother moves the candidates, which one source has picked, into the run's split and finds their blanks.
func (x *excluder) blanksOfAnother(source int, place Cursor) ([]blank, error) {
	c := &x.another
	c.joinTo(source, &x.order.Rows.sources[source])
	return x.findBlanks(nil, c, func(int) Cursor { return place })
}

// allowed gives the candidate examples that are not excluded.
func (x *excluder) allowed(source int, place Cursor) ([]int64, error) {
	blanks, err := x.blanksOfAnother(source, place)
	allowed := x.another.examples[:0]
	for item, example := range x.another.examples {
		if len(takeBlanks(&blanks, item+1)) == 0 {
			allowed = append(allowed, example)
		}
	}
	return allowed, err
}

// anotherRow picks into x.another a packed row or a window of a source that has a label, and returns its blanks.
func (x *excluder) anotherRow(p *picks, source int, place Cursor) ([]blank, error) {
	own, k := x.order.sourceAt(source, place.Epoch).picker, x.order.substituteKey(place)
	e := newEpoch(k, 0, own.count(true) > 0)
	for try := range uint64(rowTries) {
		x.another.reset(p.reader, p.keyed)
		if err := x.another.add(own, []int64{k.at(try).below(own.count(e.shuffled))}, e); err != nil {
			return nil, err
		}
		if blanks, err := x.blanksOfAnother(source, place); err != nil || x.hasLabel(&x.another, 0, blanks) {
			return blanks, err
		}
	}
	return nil, errAllExcluded
}

// checkSubstitutes refuses exclusions that leave a source with nothing, before a batch would fail.
func (o *Order) checkSubstitutes(ctx context.Context, changes []Change) error {
	var reader shards.Reader
	x := excluder{ctx: ctx, order: o}
	for _, change := range changes {
		for source := 0; change.Exclude != nil && source < len(o.Rows.sources); source++ {
			if o.log.excluded[source] != o.log.excluded[change.Exclude.Source] || !o.drawsFrom(source, change.Cursor) {
				continue
			}
			err := reader.ReadContext(ctx, func() error {
				own, p := o.sourceAt(source, change.Epoch), picks{reader: &reader}
				if !own.Options.layout.rowPerExample {
					_, err := x.anotherRow(&p, source, change.Cursor)
					return err
				}
				_, err := x.anyExample(&reader, source, change.Cursor, math.MaxInt64, 0)
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// drawsFrom reports whether a source gives any row from a place on, under the weights so far.
func (o *Order) drawsFrom(source int, at Cursor) bool {
	now, isMixture := o.pickerOf(at.Epoch).(*mixturePicker)
	if !isMixture || o.pickerOf(at.Epoch + 1).(*mixturePicker).totals[source] > 0 {
		return true
	}
	return slices.ContainsFunc(now.phases[runAt(now.starts, at.Position):], func(p phase) bool {
		return slices.Contains(p.sources, int32(source))
	})
}
