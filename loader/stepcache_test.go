package loader

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
)

func TestRanksShareTheWorkOfAStepButNotItsFailure(t *testing.T) {
	var cache stepCache[int]
	var calls atomic.Int64
	var failed atomic.Int64
	var ranks sync.WaitGroup
	for range 20 {
		ranks.Go(func() {
			value, err := cache.get(t.Context(), stepKey{}, 1, func() (int, error) {
				if calls.Add(1) == 1 {
					return 0, context.Canceled
				}
				return 7, nil
			})
			if errors.Is(err, context.Canceled) {
				failed.Add(1)
			} else if value != 7 || err != nil {
				t.Errorf("got %d and %v", value, err)
			}
		})
	}
	ranks.Wait()
	if calls.Load() != 2 || failed.Load() != 1 {
		t.Fatalf("the work was done %d times, and %d ranks failed", calls.Load(), failed.Load())
	}
}

func TestOnlyTheLatestStepsAreKept(t *testing.T) {
	var cache stepCache[int64]
	for step := range int64(100) {
		must(cache.get(t.Context(), stepKey{batches: step}, cachedRows/8, func() (int64, error) { return step, nil }))
	}
	if len(cache.entries) != 8 || cache.entries[stepKey{batches: 92}] == nil {
		t.Fatalf("%d steps are kept, want the last 8", len(cache.entries))
	}
}
