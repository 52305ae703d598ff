package loader

import (
	"context"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/tokenfeed/tokenfeed/shards"
)

// access says how the order goes through its split.
func (o *Order) access() shards.Access {
	s, options := &o.Schedule, &o.Rows.Options
	isPacked := options.layout.hasSegments && !options.layout.joinsExamples
	switch {
	case !s.shuffled() && s.MaxTokens == nil && options.Balanced == nil && !isPacked:
		return shards.InOrder
	case o.isSparse():
		return shards.Sparse
	case s.Shuffle == ShuffleBlock:
		return shards.Preloaded
	}
	return shards.Scattered
}

// startPatience is how long a message waits for a run's first groups before it asks for its own rows.
// A later group is late only if the run outpaces its source, and small reads would slow that down more.
const startPatience = 250 * time.Millisecond

// A readAhead brings the block order's groups near before their rows are needed.
type readAhead struct {
	mu sync.Mutex
	// needed is set once a batch has waited. Until then the data is near already.
	needed bool
	loads  map[BlockGroup]*groupLoad
	last   *groupLoad

	sparseness sparseness
}

// A groupLoad brings one group near, and keeps it there until it is dropped.
type groupLoad struct {
	done  <-chan struct{}
	drop  context.CancelFunc
	first bool
}

// readAhead starts on the groups at and after a cursor. Their reading ends with ctx.
func (o *Order) readAhead(ctx context.Context, at Cursor, waited bool) {
	a := o.ahead
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.needed = a.needed || waited; !a.needed || o.Schedule.Shuffle != ShuffleBlock {
		return
	}
	current, next := o.BlockGroups(at)
	var groups []BlockGroup
	if o.access() == shards.Preloaded {
		groups = o.groupsToHold(current, next)
	}
	loads := make(map[BlockGroup]*groupLoad, len(groups))
	for _, g := range groups {
		if loads[g] = a.loads[g]; loads[g] == nil {
			a.last = o.loadGroup(ctx, g, a.last)
			loads[g], a.last.first = a.last, a.loads == nil && slices.Contains(current, g)
		}
	}
	for g, load := range a.loads {
		if loads[g] == nil {
			load.drop()
		}
	}
	a.loads = loads
}

// groupsOfRoom is the room that reading one group and fetching the next takes. The group that was just
// finished counts too, since it stays until something evicts it.
const groupsOfRoom = 3

// groupTokens is the mean size of a source's groups.
func (r *Rows) groupTokens(p blockPicker, e epoch) float64 {
	_, groups := p.groupAt(0, e)
	return float64(r.Tokens) / float64(groups)
}

// groupsToHold lists the current groups and then the next, as far as there is room for them.
func (o *Order) groupsToHold(current, next []BlockGroup) []BlockGroup {
	var share float64
	for _, g := range current {
		share += o.Rows.sources[g.source].groupTokens(g.picker, g.epoch) / float64(o.Rows.split.Tokens())
	}
	switch {
	case o.Rows.split.Holds(groupsOfRoom * share):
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
	return &groupLoad{done: done, drop: drop}
}

// awaitGroups waits for the groups of a message's steps, and returns how many of the steps they serve.
// A message ends with its groups, so that none of it is read before it has been brought near.
func (o *Order) awaitGroups(ctx context.Context, at Cursor, steps []step) int {
	o.ahead.mu.Lock()
	loads := o.ahead.loads
	o.ahead.mu.Unlock()
	if len(loads) == 0 {
		return len(steps)
	}
	impatient, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	current, _ := o.BlockGroups(at)
	for _, g := range current {
		load, givenUp := loads[g], ctx.Done()
		if load == nil {
			continue
		}
		if load.first {
			givenUp = impatient.Done()
		}
		select {
		case <-load.done:
		case <-givenUp:
		}
	}
	return 1 + sort.Search(len(steps)-1, func(i int) bool {
		later, _ := o.BlockGroups(steps[i].next)
		return !slices.Equal(later, current)
	})
}
