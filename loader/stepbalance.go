package loader

import (
	"context"
	"errors"
	"slices"
)

// States from the middle of a balanced step mean nothing if any choice in this file or in balancer.go changes.

const (
	// DefaultModelWidth is that of a model with some billions of weights.
	DefaultModelWidth = 4096
	// MaxModelWidth keeps costs far from overflow.
	MaxModelWidth = 1 << 20
	// A layer's matrices cost a token as much as attending to linearCost times the width in other tokens.
	linearCost = 12
)

func (s *Schedule) resolveBalance(r *Rows) error {
	switch o := &r.Options; {
	case !s.Balance && s.ModelWidth != nil:
		return errors.New("model_width applies only with balance=True\nhint: ask for that, or leave it out")
	case !s.Balance:
		return nil
	case o.layout.joinsExamples && !o.layout.hasSegments:
		return errors.New("balance has nothing to even out, since plain windows all cost the same\n" +
			"hint: leave it out, or give the Dataset separate_documents=True")
	case o.Padding == padToMaxLength:
		return errors.New("balance has nothing to even out, since with padding=\"max_length\" all rows cost the same\n" +
			"hint: leave one of them out")
	}
	s.ModelWidth = new(valueOr(s.ModelWidth, DefaultModelWidth))
	return within("model_width", s.ModelWidth, 1, MaxModelWidth)
}

// A reordering permutes the rows of some consecutive batches of all ranks. Where the plain order has the position
// first + i, a balanced run has first + order[i]. The zero value holds no position.
type reordering struct {
	first Cursor
	order []int32
}

func (r *reordering) holds(at Cursor) bool {
	return at.Epoch == r.first.Epoch && uint64(at.Position-r.first.Position) < uint64(len(r.order))
}

// rowAt gives the position, in the plain order, of the row that a balanced run has at a place.
func (r *reordering) rowAt(place Cursor) Cursor {
	if r.holds(place) {
		place.Position = r.first.Position + int64(r.order[place.Position-r.first.Position])
	}
	return place
}

// inverse gives the reordering whose rowAt finds the place to which a row goes.
func (r *reordering) inverse() reordering {
	back := reordering{r.first, make([]int32, len(r.order))}
	for place, row := range r.order {
		back.order[row] = int32(place)
	}
	return back
}

// reorderingAt finds the one that holds the batch at a cursor. It covers those batches of the optimizer step that lie
// wholly within the cursor's epoch. So no row changes its epoch, and a last batch that is not full stays as it is.
func (s *surveyor) reorderingAt(ctx context.Context, at Cursor) (reordering, error) {
	o := s.order
	leavesEpoch := func(batch Cursor) bool {
		return batch.Epoch != at.Epoch || batch.Position+o.StepPositions() > o.rowsIn(batch.Epoch)
	}
	if !o.Schedule.Balance || leavesEpoch(at) {
		return reordering{}, nil
	}
	if s.latest.holds(at) {
		return s.latest, nil
	}
	batches, err := o.stepAround(at)
	if err != nil {
		return reordering{}, err
	}
	batches = slices.DeleteFunc(batches, leavesEpoch)
	first, rows := batches[0], int64(len(batches))*o.StepPositions()
	order, err := s.rows.reorderings.get(ctx, s.keyOf(first, len(batches)), rows, func() ([]int32, error) {
		costs := make([]int64, rows)
		err := s.each(ctx, first, rows, outlines, func(before int64) error { return s.findCosts(costs[before:]) })
		if err != nil {
			return nil, err
		}
		ranks := *o.Schedule.WorldSize
		b := balancer{ranks: int(ranks), size: int(o.units), padded: s.rows.Options.layout.rowPerExample}
		b.turn = int(o.epoch(first.Epoch).key.derive(forRanks, uint64(first.Position)).below(ranks))
		return b.order(costs), nil
	})
	s.latest = reordering{first, order}
	return s.latest, err
}

// reorder appends the steps to out. One that is balanced becomes a step for each of its rows, since those lie apart.
func (s *surveyor) reorder(ctx context.Context, out, steps []step) ([]step, error) {
	for _, own := range steps {
		r, err := s.reorderingAt(ctx, own.at)
		if err != nil {
			return nil, err
		}
		if !r.holds(own.at) {
			out = append(out, own)
			continue
		}
		for row := range own.units {
			out = append(out, step{first: r.rowAt(Cursor{own.first.Epoch, own.first.Position + row}), units: 1})
		}
	}
	return out, nil
}

// findCosts sets the cost of each unit of the picks. A sequence of n tokens costs n*(c + n), padding included.
func (s *surveyor) findCosts(costs []int64) error {
	o, c := &s.rows.Options, linearCost**s.order.Schedule.ModelWidth
	costOf := func(tokens int64) int64 { return min(tokens, MaxLength) * (c + min(tokens, MaxLength)) }
	for unit, size := range s.sizes {
		// The padding counts even under flatten, which a state does not hold and so must move no row.
		costs[unit] = c*int64(size.tokens) + size.squares + costOf(*o.MaxLength-int64(size.tokens))
	}
	for unit := range s.windows {
		cost, left := int64(0), *o.MaxLength
		for _, run := range s.runsOf(unit) {
			tokens := min(int64(run.Length), left)
			cost, left = cost+costOf(tokens), left-tokens
		}
		costs[unit] = cost + costOf(left)
	}
	if !o.layout.rowPerExample {
		return nil
	}
	if err := s.readExtents(); err != nil {
		return err
	}
	for unit := range s.unitOf(s.items()-1) + 1 { // under a token budget, a unit is a batch
		var cost, longest, stacked int64
		for nth, t := range slices.Backward(o.texts) {
			for item := s.start(unit); item < s.start(unit+1); item++ {
				longest = max(longest, s.keptLength(item, nth))
			}
			stacked++
			if !t.isStacked { // the texts of a stack are padded alike
				cost, longest, stacked = cost+stacked*costOf(longest), 0, 0
			}
		}
		costs[unit] = int64(s.start(unit+1)-s.start(unit)) * cost
	}
	return nil
}
