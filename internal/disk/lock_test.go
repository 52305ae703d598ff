package disk_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tokenfeed/tokenfeed/internal/disk"
	"github.com/tokenfeed/tokenfeed/internal/disk/disktest"
)

func take(ctx context.Context, name string) (*disk.Lock, error) {
	return disk.TakeLock(ctx, name, 0o700, disk.BuildLease, func(disk.Holder, time.Duration) error { return nil })
}

// leaveLock leaves a lock's file as a holder that was killed would.
func leaveLock(t *testing.T, name string) {
	lock, err := take(t.Context(), name)
	if err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(name)
	lock.Unlock(nil)
	if err := errors.Join(err, os.WriteFile(name, data, 0o600)); err != nil {
		t.Fatal(err)
	}
}

func TestALockKeepsOtherHostsOutForAsLongAsItIsHeld(t *testing.T) {
	disktest.EachMount(t, func(t *testing.T, on func(string)) {
		name := filepath.Join(t.TempDir(), "lock")
		synctest.Test(t, func(t *testing.T) {
			on("a")
			lock, err := take(t.Context(), name)
			if err != nil {
				t.Fatal(err)
			}
			on("b")
			time.AfterFunc(40*time.Second, func() { lock.Unlock(nil) })
			start := time.Now()
			if _, err := take(t.Context(), name); !errors.Is(err, disk.ErrLockMoved) || time.Since(start) < 40*time.Second {
				t.Fatalf("after %v: %v", time.Since(start), err)
			}
		})
	})
}

func TestOneWaiterAtATimeFollowsAHolderThatDiedOnAnotherHost(t *testing.T) {
	disktest.EachMount(t, func(t *testing.T, on func(string)) {
		name := filepath.Join(t.TempDir(), "lock")
		synctest.Test(t, func(t *testing.T) {
			on("dead")
			leaveLock(t, name)
			// Where no flock is seen, each call counts as a host of its own.
			var hosts, holders atomic.Int32
			named := disk.Host
			defer func() { disk.Host = named }()
			disk.Host = func() string { return string('a' + hosts.Add(1)) }
			var waiters sync.WaitGroup
			for range 4 {
				waiters.Go(func() {
					lock, err := take(t.Context(), name)
					for errors.Is(err, disk.ErrLockMoved) {
						lock, err = take(t.Context(), name)
					}
					if err != nil || holders.Add(1) > 1 {
						t.Errorf("%d hold the lock: %v", holders.Load(), err)
						return
					}
					time.Sleep(time.Second)
					holders.Add(-1)
					lock.Unlock(nil)
				})
			}
			waiters.Wait()
			if left, _ := os.ReadDir(filepath.Dir(name)); len(left) > 0 {
				t.Errorf("%v are left", left)
			}
		})
	})
}

func TestAHolderThatDiedOnThisHostIsFollowedAtOnce(t *testing.T) {
	name := filepath.Join(t.TempDir(), "lock")
	leaveLock(t, name)
	lock, err := disk.TakeLock(t.Context(), name, 0o700, disk.BuildLease, func(disk.Holder, time.Duration) error {
		return errors.New("it waited")
	})
	if err != nil {
		t.Fatal(err)
	}
	lock.Unlock(nil)
}

// As when a killed build of another user's has left it. Here the name is too long, which stops root too.
func TestALockThatCannotBeRemovedEndsTheWait(t *testing.T) {
	disktest.EachMount(t, func(t *testing.T, on func(string)) {
		name := filepath.Join(t.TempDir(), strings.Repeat("n", 250))
		synctest.Test(t, func(t *testing.T) {
			on("dead")
			leaveLock(t, name)
			on("b")
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			if _, err := take(ctx, name); !errors.Is(err, syscall.ENAMETOOLONG) {
				t.Fatal(err)
			}
		})
	})
}

func TestAHolderOnThisHostKeepsItsLockHoweverFlockBehaves(t *testing.T) {
	disktest.EachMount(t, func(t *testing.T, on func(string)) {
		on("a")
		name := filepath.Join(t.TempDir(), "lock")
		synctest.Test(t, func(t *testing.T) {
			lock, err := take(t.Context(), name)
			if err != nil {
				t.Fatal(err)
			}
			defer lock.Unlock(nil)
			brief, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			if _, err := take(brief, name); !errors.Is(err, context.DeadlineExceeded) {
				t.Fatalf("it did not wait: %v", err)
			}
		})
	})
}
