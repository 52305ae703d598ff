package server

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tokenfeed/tokenfeed/loader"
)

func TestStalledReadsGiveWayAndLeaveBudget(t *testing.T) {
	const streams, budget = 200, 200 * minBuffer * 4
	// Small messages all get their turn. Large ones would take the whole budget, and so wait.
	for size, allStart := range map[int]bool{minBuffer: true, 4 * minBuffer: false} {
		synctest.Test(t, func(t *testing.T) {
			s, rows := &service{buffers: newBuffers(budget)}, &opened{turns: make(chan struct{}, 16)}
			ctx, cancel := context.WithCancel(leaseWatcher{}.TagConn(t.Context(), nil))
			var stalled sync.WaitGroup
			for range streams {
				stalled.Go(func() {
					_, _, _ = s.collateBorrowed(leaseWatcher{}.TagRPC(ctx, nil), rows, size, func(*loader.Collator, []byte) (loader.Message, error) {
						<-ctx.Done()
						return loader.Message{}, ctx.Err()
					})
				})
			}
			time.Sleep(time.Hour)
			if held := s.buffers.inUse(); (held == streams*size) != allStart || held > budget/2+cap(rows.turns)*size {
				t.Errorf("%d stalled streams of %d bytes hold %d of %d", streams, size, held, budget)
			}
			cancel()
			if stalled.Wait(); len(rows.turns) > 0 || s.buffers.inUse() > 0 {
				t.Errorf("%d turns and %d bytes are still taken", len(rows.turns), s.buffers.inUse())
			}
		})
	}
}
