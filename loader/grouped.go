package loader

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"weak"

	"github.com/tokenfeed/tokenfeed/shards"
)

// Saved positions mean nothing if any choice in this file changes.

// maxSortedGroups bounds the few numbers that are held for each group.
const maxSortedGroups = 1 << 20

// sortedGroups are the block order's groups for pickers that take examples by length. Each is sorted
// and laid out as if it were the whole split. A group has the same examples under every key, so that
// every epoch has the same number of units.
type sortedGroups struct {
	examples *subset
	blocks   blocks
	// key names the groups and their plans in the cache.
	key string
	// plan lays out one group.
	plan   func(*byLength) (picker, error)
	sorted sortedParts
	units  []int64
	total  int64

	// Runs that are in one group share its picker, which goes when the last of them has left.
	planning sync.Mutex
	planned  []weak.Pointer[picker]
}

// groupedPicker is one run's use of the groups. Their order, and all within them, is keyed.
type groupedPicker struct {
	*sortedGroups
	orders recent[key, *groupOrder]
	held   recent[int64, *picker]
}

// A groupOrder has the groups as one epoch takes them, and the first position of each.
type groupOrder struct {
	groups, starts []int64
}

// sortGroups scans the examples once, and keeps the result in the cache. name must cover all
// that decides what plan gives.
func sortGroups(
	ctx context.Context, examples *subset, b blocks, name string, plan func(*byLength) (picker, error),
) (*sortedGroups, error) {
	if b.groups > maxSortedGroups {
		return nil, fmt.Errorf("block_tokens and blocks_per_group make %d groups, "+
			"and packing or max_tokens takes at most %d\nhint: raise either", b.groups, maxSortedGroups)
	}
	l := &sortedGroups{examples: examples, blocks: b, plan: plan, planned: make([]weak.Pointer[picker], b.groups)}
	cacheKey := fmt.Sprint(examples.key, " in groups by length 2 ", b.groups, b.strata)
	var err error
	l.sorted, err = examples.sortParts(ctx, cacheKey, b.groups, func(group int64) []run {
		members := l.members(group)
		return members.runs()
	})
	if err != nil {
		return nil, err
	}
	l.key = cacheKey + " " + name
	units, err := examples.cached(ctx, l.key, 8, func(w *shards.ListWriter) error {
		for group := range b.groups {
			own, err := l.planOf(group)
			if err != nil {
				return err
			}
			w.Append(uint64((*own).count(true)))
			if err := ctx.Err(); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	l.units, err = readList(units, 0, b.groups)
	for _, count := range l.units {
		l.total += count
	}
	return l, err
}

func (l *sortedGroups) members(group int64) blockGroup { return l.blocks.group(0, group) }

func (l *sortedGroups) planOf(group int64) (*picker, error) {
	l.planning.Lock()
	defer l.planning.Unlock()
	if own := l.planned[group].Value(); own != nil {
		return own, nil
	}
	sorted, err := l.sorted.read(group)
	if err != nil {
		return nil, err
	}
	own, err := l.plan(sorted)
	if err != nil {
		return nil, err
	}
	l.planned[group] = weak.Make(&own)
	return &own, nil
}

func (l *groupedPicker) orderOf(e epoch) *groupOrder {
	order, _ := l.orders.get(e.key, func() (*groupOrder, error) {
		o := &groupOrder{make([]int64, len(l.units)), make([]int64, len(l.units))}
		for i := range o.groups {
			o.groups[i] = int64(i)
		}
		e.shuffle(o.groups, l.blocks.groups)
		for i, group := range o.groups[:len(o.groups)-1] {
			o.starts[i+1] = o.starts[i] + l.units[group]
		}
		return o, nil
	})
	return order
}

func (l *groupedPicker) count(bool) int64 { return l.total }

func (l *groupedPicker) pick(p *picks, positions []int64, e epoch) error {
	order := l.orderOf(e)
	for len(positions) > 0 {
		nth := runAt(order.starts, positions[0])
		group := order.groups[nth]
		own, err := l.held.get(group, func() (*picker, error) { return l.planOf(group) })
		if err != nil {
			return err
		}
		inGroup := takeWithin(&positions, order.starts[nth], l.units[group])
		if err := (*own).pick(p, inGroup, e.ofGroup(group)); err != nil {
			return err
		}
	}
	return nil
}

func (l *groupedPicker) positionsOf(q *inquiry, e epoch) (positions []int64, _ error) {
	places, err := q.placesIn(l.examples)
	if err != nil {
		return nil, err
	}
	var reader shards.Reader
	examples, byGroup := make([]int64, len(places)), map[int64][]int64{}
	err = reader.Read(func() error {
		copy(examples, places)
		return l.examples.resolve(&reader, examples)
	})
	for i, place := range places {
		group, _ := l.blocks.groupOf(0, place)
		byGroup[group] = append(byGroup[group], examples[i])
	}
	order := l.orderOf(e)
	for nth, group := range order.groups {
		if byGroup[group] == nil || err != nil {
			continue
		}
		var own *picker
		var units []int64
		if own, err = l.planOf(group); err == nil {
			within := inquiry{ctx: q.ctx, rows: q.rows, examples: slices.Compact(slices.Sorted(slices.Values(byGroup[group])))}
			units, err = (*own).positionsOf(&within, e.ofGroup(group))
		}
		for _, unit := range units {
			positions = append(positions, order.starts[nth]+unit)
		}
	}
	return positions, err
}
