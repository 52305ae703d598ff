package loader

import (
	"context"
	"errors"
	"math/bits"
	"slices"

	"github.com/tokenfeed/tokenfeed/shards/format"
)

// States from the middle of a balanced step mean nothing if any choice in this file changes.

const (
	// DefaultModelWidth is that of a model with some billions of weights.
	DefaultModelWidth = 4096
	// MaxModelWidth keeps costs far from overflow.
	MaxModelWidth = 1 << 20
	// linearCost times the width is what a layer's matrices cost a token, in units of attending to one more.
	linearCost = 12
	// costBits is the precision to which a step's costs are compared.
	costBits = 20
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

// A deal rearranges the rows of some consecutive batches of all ranks. Where the plain order has the position
// first + i, a balanced run has first + order[i]. The zero value holds no position.
type deal struct {
	first Cursor
	order []int32
}

func (d *deal) holds(at Cursor) bool {
	return at.Epoch == d.first.Epoch && uint64(at.Position-d.first.Position) < uint64(len(d.order))
}

// rowAt gives the position whose row is dealt to a place.
func (d *deal) rowAt(place Cursor) Cursor {
	if d.holds(place) {
		place.Position = d.first.Position + int64(d.order[place.Position-d.first.Position])
	}
	return place
}

// reversed gives the deal whose rowAt finds the place to which a row goes.
func (d *deal) reversed() deal {
	back := deal{d.first, make([]int32, len(d.order))}
	for place, row := range d.order {
		back.order[row] = int32(place)
	}
	return back
}

// dealAt finds the deal that holds the batch at a cursor. A deal has those batches of an optimizer step that lie
// wholly within one epoch. So an epoch's last rows stay in order, and any that fill their batch come after them.
func (s *surveyor) dealAt(ctx context.Context, at Cursor) (deal, error) {
	o := s.order
	isApart := func(batch Cursor) bool {
		return batch.Epoch != at.Epoch || batch.Position+o.StepPositions() > o.rowsIn(batch.Epoch)
	}
	if !o.Schedule.Balance || isApart(at) {
		return deal{}, nil
	}
	if s.latest.holds(at) {
		return s.latest, nil
	}
	batches, err := o.stepAround(at)
	if err != nil {
		return deal{}, err
	}
	batches = slices.DeleteFunc(batches, isApart)
	first, rows := batches[0], int64(len(batches))*o.StepPositions()
	order, err := s.rows.deals.get(ctx, s.keyOf(first, len(batches)), rows, func() ([]int32, error) {
		costs := make([]int64, rows)
		err := s.each(ctx, first, rows, outlines, func(before int64) error { return s.findCosts(costs[before:]) })
		if err != nil {
			return nil, err
		}
		ranks := *o.Schedule.WorldSize
		hands := hands{ranks: int(ranks), size: int(o.units), padded: s.rows.Options.layout.rowPerExample}
		// Or the same rank would always get the longest documents, and its own loss would be no fair sample.
		hands.turn = int(o.epoch(first.Epoch).key.derive(forDeal, uint64(first.Position)).below(ranks))
		return hands.deal(costs), nil
	})
	s.latest = deal{first, order}
	return s.latest, err
}

// balance appends the steps to dealt, with one for each row of those that are rearranged.
func (s *surveyor) balance(ctx context.Context, dealt, steps []step) ([]step, error) {
	for _, own := range steps {
		d, err := s.dealAt(ctx, own.at)
		if err != nil {
			return nil, err
		}
		if !d.holds(own.at) {
			dealt = append(dealt, own)
			continue
		}
		for row := range own.units {
			dealt = append(dealt, step{first: d.rowAt(Cursor{own.first.Epoch, own.first.Position + row}), units: 1})
		}
	}
	return dealt, nil
}

// findCosts sets that of each unit of the picks. A sequence of n tokens costs n*(c + n), padding included.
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
		var first, second int64
		for item := s.start(unit); item < s.start(unit+1); item++ {
			own, other := s.cutLengths(item)
			first, second = max(first, own), max(second, other)
		}
		if s.rows.Dataset.Task == format.TaskPreference { // both halves are padded alike
			first, second = max(first, second), max(first, second)
		}
		costs[unit] = int64(s.start(unit+1)-s.start(unit)) * (costOf(first) + costOf(second))
	}
	return nil
}

// hands are the batches that all ranks work on at the same time.
type hands struct {
	ranks, size int
	// padded says that each row of a batch costs what its dearest does.
	padded bool
	// turn renumbers the ranks.
	turn int
}

// deal overwrites the costs, and returns the order of a [deal].
//
// The dearest rows go to the ranks' first batches, the next dearest to their second, and so on. That serves ranks
// which wait for each other after every batch. Of the batches that run together, the dearest goes to the rank that
// has had least to do, which serves those that wait only at the step's end.
func (h hands) deal(costs []int64) []int32 {
	least := slices.Min(costs)
	shift := max(0, bits.Len64(uint64(slices.Max(costs)-least))-costBits)
	for i, cost := range costs {
		costs[i] = (cost - least) >> shift
	}
	var sorter argsorter
	rows, order := sorter.ascending(nil, costs), make([]int32, len(costs))
	slices.Reverse(rows)
	batches, loads, totals := make([]int32, h.ranks*h.size), make([]int64, h.ranks), make([]int64, h.ranks)
	var byLoad, byTotal []int32
	for first := 0; first < len(rows); first += len(batches) {
		h.group(&sorter, rows[first:][:len(batches)], costs, batches, loads)
		byLoad, byTotal = sorter.ascending(byLoad[:0], loads), sorter.ascending(byTotal[:0], totals)
		for i, rank := range byTotal {
			batch := int(byLoad[h.ranks-1-i])
			totals[rank] += loads[batch]
			own := order[first+(int(rank)+h.turn)%h.ranks*h.size:][:h.size]
			copy(own, batches[batch*h.size:])
			slices.Sort(own)
		}
	}
	return order
}

// group makes a batch for each rank of some rows, which come dearest first, and sets their loads.
func (h hands) group(sorter *argsorter, rows []int32, costs []int64, batches []int32, loads []int64) {
	if h.padded || h.size == 1 { // neighbours need the least padding
		copy(batches, rows)
		for batch := range loads {
			loads[batch] = costs[rows[batch*h.size]]
		}
		return
	}
	// In each round, the lightest batch takes the dearest row that is left.
	clear(loads)
	var byLoad []int32
	for round := range h.size {
		byLoad = sorter.ascending(byLoad[:0], loads)
		for i, batch := range byLoad {
			row := rows[round*h.ranks+i]
			batches[int(batch)*h.size+round] = row
			loads[batch] += costs[row]
		}
	}
}

// An argsorter is the scratch of a stable sort of up to MaxStepRows numbers.
type argsorter struct{ values, spare []int64 }

// ascending appends the keys' indexes, from that of the least key on.
func (a *argsorter) ascending(indexes []int32, keys []int64) []int32 {
	const leastForRadix = 128
	a.values, a.spare = a.values[:0], slices.Grow(a.spare[:0], len(keys))[:len(keys)]
	for i, key := range keys {
		a.values = append(a.values, key<<stepBits|int64(i))
	}
	sorted := a.values
	if len(keys) < leastForRadix {
		slices.Sort(sorted)
	} else {
		sorted = sortByRank(sorted, a.spare, stepBits, slices.Max(keys))
	}
	indexes = slices.Grow(indexes, len(keys))
	for _, value := range sorted {
		indexes = append(indexes, int32(value&(MaxStepRows-1)))
	}
	return indexes
}
