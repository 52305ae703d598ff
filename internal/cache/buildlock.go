package cache

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/tokenfeed/tokenfeed/internal/disk"
)

// listLease is short, since the worst that a lost lock does to a list is that it is made twice.
const listLease = 10 * time.Second

// A StalledError says that the work of a lock's holder has not advanced for too long.
type StalledError struct{ Builder string }

func (e StalledError) Error() string { return e.Builder + " has made no progress" }

// LockBuild takes the sole right, among all hosts, to build the dataset that a key names. If another process has
// it, LockBuild calls waiting with that one's name, and waits.
//
// It fails with the builder's own failure, or with a [StalledError] once timeout passes with no
// [disk.Lock.Advance]. If the builder has finished, it returns neither a lock nor an error, and the caller should
// look for the dataset.
func (c *Folder) LockBuild(
	ctx context.Context, key string, timeout time.Duration, waiting func(builder string),
) (*disk.Lock, error) {
	var last disk.Holder
	var idle time.Duration
	var ended error
	name := stemIn(c.Root, key) + lockSuffix
	lock, err := disk.TakeLock(ctx, name, 0o700, disk.BuildLease, func(now disk.Holder, _ time.Duration) error {
		if now.ID != last.ID {
			waiting(now.Name)
		}
		if now.ID != last.ID || now.Progress != last.Progress {
			idle = 0
		}
		last, idle = now, idle+disk.PollInterval
		if now.Failure != "" {
			ended = errors.New(now.Failure)
		} else if idle > timeout {
			ended = StalledError{now.String()}
		}
		return ended
	})
	if err == nil || errors.Is(err, disk.ErrLockMoved) {
		return lock, nil
	}
	return nil, cmp.Or(ended, ctx.Err(), Unusable(err))
}

// LockList waits while another process makes the list with this stem. The lock only saves repeated work, so
// if its holder is stopped, the caller goes on without.
func LockList(ctx context.Context, stem string) (unlock func(), err error) {
	giveUp := func(holder disk.Holder, silence time.Duration) error {
		if silence >= listLease {
			return StalledError{holder.String()}
		}
		return nil
	}
	for {
		lock, err := disk.TakeLock(ctx, stem+lockSuffix, 0o700, listLease, giveUp)
		switch {
		case err == nil:
			return func() { lock.Unlock(nil) }, nil
		case errors.As(err, new(StalledError)):
			return func() {}, nil
		case !errors.Is(err, disk.ErrLockMoved):
			return nil, cmp.Or(ctx.Err(), Unusable(err))
		}
	}
}
