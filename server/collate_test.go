package server

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/tokenfeed/tokenfeed/loader"
)

func TestStalledReadsHoldUpNoOtherCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, rows := &service{metrics: newMetrics()}, &opened{turns: newTurns()}
		ctx, cancel := context.WithCancel(t.Context())
		var stalled sync.WaitGroup
		for range 3 * cap(rows.turns) {
			stalled.Go(func() {
				_, _ = s.collate(ctx, rows, nil, func(*loader.Collator, []byte) (loader.Message, error) {
					<-ctx.Done()
					return loader.Message{}, errors.New("the store never answered")
				})
			})
		}
		synctest.Wait()
		got, err := s.collate(ctx, rows, nil, func(*loader.Collator, []byte) (loader.Message, error) { return loader.Message{Need: 1}, nil })
		if err != nil || got.need != 1 {
			t.Errorf("got %+v, %v", got, err)
		}
		cancel()
		if stalled.Wait(); len(rows.turns) > 0 {
			t.Errorf("%d turns are still taken", len(rows.turns))
		}
	})
}
