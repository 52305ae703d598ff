package loader

import (
	"context"
	"errors"
	"sync"

	"github.com/zeebo/xxh3"
)

// A stepCache keeps what was worked out for the latest optimizer steps. It is the same for all ranks, so those that
// share a server do the work once. The zero value is ready, and is safe for concurrent use.
type stepCache[V any] struct {
	mu      sync.Mutex
	entries map[stepKey]*stepEntry[V]
	// oldest has the entries in the order in which they were made, and rows adds up their sizes.
	oldest []*stepEntry[V]
	rows   int64
}

// A stepKey names some batches of all ranks.
type stepKey struct {
	run     xxh3.Uint128
	first   Cursor
	batches int64
}

type stepEntry[V any] struct {
	key   stepKey
	rows  int64
	done  chan struct{}
	value V
	err   error
}

// cachedRows bounds the rows of the steps in a cache, each of which counts as at least leastCachedRows.
const cachedRows, leastCachedRows = 1 << 20, 1 << 10

// runKey covers all that decides the rows at each position, but the rows' own options.
func (o *Order) runKey() xxh3.Uint128 {
	s := o.Schedule
	s.Rank, s.Paces, s.FirstStep = nil, nil, nil
	return xxh3.HashString128(mustJSON([]any{s, o.log.hash}))
}

func (c *stepCache[V]) get(ctx context.Context, key stepKey, rows int64, find func() (V, error)) (V, error) {
	for {
		e, isNew := c.entry(key, max(rows, leastCachedRows))
		if isNew {
			c.fill(e, find)
			return e.value, e.err
		}
		select {
		case <-e.done:
		case <-ctx.Done():
			var none V
			return none, ctx.Err()
		}
		// Another call's failure may be its own, such as that it was cancelled.
		if e.err == nil {
			return e.value, nil
		}
	}
}

func (c *stepCache[V]) entry(key stepKey, rows int64) (_ *stepEntry[V], isNew bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[key]; e != nil {
		return e, false
	}
	for c.rows += rows; c.rows > cachedRows && len(c.oldest) > 1; c.oldest = c.oldest[1:] {
		c.forget(c.oldest[0])
		c.rows, c.oldest[0] = c.rows-c.oldest[0].rows, nil
	}
	if c.entries == nil {
		c.entries = map[stepKey]*stepEntry[V]{}
	}
	e := &stepEntry[V]{key: key, rows: rows, done: make(chan struct{}), err: errUnfinished}
	c.entries[key], c.oldest = e, append(c.oldest, e)
	return e, true
}

var errUnfinished = errors.New("the work on a step did not finish")

// fill wakes those who wait even if find panics.
func (c *stepCache[V]) fill(e *stepEntry[V], find func() (V, error)) {
	defer func() {
		if e.err != nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.forget(e)
		}
		close(e.done)
	}()
	e.value, e.err = find()
}

func (c *stepCache[V]) forget(e *stepEntry[V]) {
	if c.entries[e.key] == e {
		delete(c.entries, e.key)
	}
}
