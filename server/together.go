package server

import (
	"context"
	"errors"

	"golang.org/x/sync/singleflight"
)

var errLeaderLeft = errors.New("the caller that led has left")

// together has callers with one key share one run of work, which may use ctx. Each waits only while
// its context lasts. If the caller that led has left, its failure is nobody else's, and another takes over.
func together[T any](ctx context.Context, group *singleflight.Group, key string, work func() (*T, error)) (*T, error) {
	for {
		done := group.DoChan(key, func() (_ any, err error) {
			defer contain(&err)
			value, err := work()
			if err != nil && ctx.Err() != nil {
				return nil, errLeaderLeft
			}
			return value, err
		})
		select {
		case result := <-done:
			if !errors.Is(result.Err, errLeaderLeft) {
				value, _ := result.Val.(*T)
				return value, result.Err
			}
		case <-ctx.Done():
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
}
