package loader

import (
	"context"
	"sync"
	"time"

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

// groupPatience is how long a message waits for its groups before it asks for its own rows, whose many
// small reads would only slow the large ones down.
const groupPatience = 250 * time.Millisecond

// A readAhead brings the block order's groups near before their rows are needed.
type readAhead struct {
	mu sync.Mutex
	// needed is set once a batch has waited. Until then the data is near already.
	needed bool
	loads  map[BlockGroup]*groupLoad
	last   *groupLoad
}

// A groupLoad brings one group near, and keeps it there until it is dropped.
type groupLoad struct {
	done <-chan struct{}
	drop context.CancelFunc
}

// readAhead starts on the groups at and after a cursor. Their reading ends with ctx.
func (o *Order) readAhead(ctx context.Context, at Cursor, waited bool) {
	a := o.ahead
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.needed = a.needed || waited; !a.needed || o.Schedule.Shuffle != ShuffleBlock {
		return
	}
	groups := o.groupsToHold(at)
	loads := make(map[BlockGroup]*groupLoad, len(groups))
	for _, g := range groups {
		if loads[g] = a.loads[g]; loads[g] == nil {
			a.last = o.loadGroup(ctx, g, a.last)
			loads[g] = a.last
		}
	}
	for g, load := range a.loads {
		if loads[g] == nil {
			load.drop()
		}
	}
	a.loads = loads
}

// groupsToHold lists the groups at a cursor and then the next, as far as there is room for them.
func (o *Order) groupsToHold(at Cursor) []BlockGroup {
	current, next := o.BlockGroups(at)
	var share float64
	for _, g := range current {
		_, groups := g.layout.groupAt(0, g.epoch)
		share += float64(o.Rows.sources[g.source].Tokens) / float64(groups) / float64(o.Rows.split.Tokens())
	}
	switch {
	case o.Rows.split.Holds(2.5 * share):
		return append(current, next...)
	case o.Rows.split.Holds(share):
		return current
	}
	return nil
}

// loadGroup starts on a group once the load before it is done.
func (o *Order) loadGroup(ctx context.Context, g BlockGroup, before *groupLoad) *groupLoad {
	ctx, drop := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		if before != nil {
			<-before.done
		}
		// A batch that needs these bytes meets the same error, and reports it.
		if stretches, err := o.Stretches(g); err == nil {
			_ = o.Rows.split.Preload(ctx, stretches)
		}
	}()
	return &groupLoad{done, drop}
}

// awaitGroups gives the groups at a cursor a little time to arrive.
func (o *Order) awaitGroups(ctx context.Context, at Cursor) {
	o.ahead.mu.Lock()
	loads := o.ahead.loads
	o.ahead.mu.Unlock()
	if loads == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, groupPatience)
	defer cancel()
	current, _ := o.BlockGroups(at)
	for _, g := range current {
		if load := loads[g]; load != nil {
			select {
			case <-load.done:
			case <-ctx.Done():
			}
		}
	}
}
