package loader

import (
	"context"
	"slices"
	"sync"

	"github.com/tokenfeed/tokenfeed/shards"
)

// access says how the order goes through its split.
func (o *Order) access() shards.Access {
	switch s := &o.Schedule; {
	case s.Shuffle == ShuffleBlock:
		return shards.Preloaded
	case s.shuffled() || s.MaxTokens != nil || o.Rows.Options.Layout == LayoutPack:
		return shards.Scattered
	}
	return shards.InOrder
}

// A readAhead brings the block order's groups near before their rows are needed.
type readAhead struct {
	mu sync.Mutex
	// needed is set once a batch has waited. Until then the data is near already.
	needed, running bool
	done            []BlockGroup
}

// readAhead starts on the first group at or after a cursor that has not been brought near.
func (o *Order) readAhead(ctx context.Context, at Cursor, waited bool) {
	a := o.ahead
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.needed = a.needed || waited; !a.needed || a.running || o.Schedule.Shuffle != ShuffleBlock {
		return
	}
	current, next := o.BlockGroups(at)
	var share float64
	for _, g := range current {
		_, groups := g.layout.groupAt(0, g.epoch)
		share += float64(o.Rows.sources[g.source].Tokens) / float64(groups) / float64(o.Rows.split.Tokens())
	}
	wanted := slices.Concat(current, next)
	// Eviction also takes bytes that are still wanted, the more so the fuller the cache is of them.
	if !o.Rows.split.Holds(4 * share) {
		wanted = current
	}
	// A batch waits for a group that was brought near only if some of it has been evicted since.
	a.done = slices.DeleteFunc(a.done, func(g BlockGroup) bool { return !slices.Contains(wanted, g) || waited && slices.Contains(current, g) })
	wanted = slices.DeleteFunc(wanted, func(g BlockGroup) bool { return slices.Contains(a.done, g) })
	if a.running = len(wanted) > 0 && o.Rows.split.Holds(share); !a.running {
		return
	}
	go func() {
		for _, g := range wanted {
			// A batch that needs these bytes meets the same error, and reports it.
			if stretches, err := o.Stretches(g); err != nil || o.Rows.split.Preload(ctx, stretches) != nil {
				break
			}
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		a.running, a.done = false, append(a.done, wanted...)
	}()
}
