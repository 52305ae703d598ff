package disk

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

const (
	// PollInterval is how often a waiter looks at a lock.
	PollInterval  = 50 * time.Millisecond
	renewInterval = time.Second
	// BuildLease is the lease of a build's lock. It is long, since a build that loses its lock fails.
	BuildLease = 30 * time.Second
	// emptyLease is that of a lock whose holder has not yet written to it.
	emptyLease = 5 * time.Second
)

// ErrLockMoved says that the lock's holder removed its file while the caller waited.
var ErrLockMoved = errors.New("the lock's holder removed it")

// A Lock is a file that one process at a time has created. It does not rest on flock, which on a cluster's file
// system may fail or hold only within a host. The holder renews the file, and waiters remove one whose lease has
// run out. The holder does keep a flock on it, so that its own host learns at once of its death, and a holder that
// is only stopped keeps the lock wherever the flock is seen.
type Lock struct {
	mu     sync.Mutex
	file   *os.File
	holder Holder
	timer  *time.Timer // nil once unlocked
	shared bool
}

// A Holder is what a lock's file says.
type Holder struct {
	// Name is empty if the holder has not written yet.
	Name string `json:"name"`
	// ID tells this taking of the lock from any other.
	ID string `json:"id"`
	// Mount names the mount on which the holder has a flock, if it has one.
	Mount    string `json:"mount"`
	Renewals int64  `json:"renewals"`
	// Progress counts the calls of [Lock.Advance].
	Progress int64  `json:"progress"`
	Failure  string `json:"failure,omitempty"`
}

func (h Holder) String() string { return cmp.Or(h.Name, "another process") }

// A Waiter is called at each look at a lock that another holds, and once more when that is given up. silence is
// the time since the holder last wrote. An error ends the wait.
type Waiter func(holder Holder, silence time.Duration) error

// TakeLock waits for a lock, and creates its folder. If the holder gives it up meanwhile, the caller gets
// ErrLockMoved, and should check again whatever the lock guards.
//
// lease is how long the holder may be silent before it counts as dead, where no flock shows whether it lives.
func TakeLock(
	ctx context.Context, name string, folderMode fs.FileMode, lease time.Duration, waiter Waiter,
) (*Lock, error) {
	if err := os.MkdirAll(filepath.Dir(name), folderMode); err != nil {
		return nil, err
	}
	for {
		file, err := os.OpenFile(name, os.O_CREATE|os.O_EXCL|os.O_RDWR, 0o666&folderMode)
		if err == nil {
			return hold(file), nil
		}
		if errors.Is(err, fs.ErrExist) {
			err = awaitAbandoned(ctx, name, lease, waiter)
		}
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESTALE) {
			return nil, ErrLockMoved
		}
		if err != nil {
			return nil, err
		}
	}
}

func hold(file *os.File) *Lock {
	l := &Lock{file: file, shared: IsShared(file.Name())}
	l.holder = Holder{Name: fmt.Sprintf("process %d on %s", os.Getpid(), Host()), ID: rand.Text()}
	if Flock(file, syscall.LOCK_EX|syscall.LOCK_NB) == nil && IsFlocked(file.Name()) { // some mounts only pretend
		l.holder.Mount = mountOf(file)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.write(true)
	l.timer = time.AfterFunc(renewInterval, l.renew)
	return l
}

func (l *Lock) renew() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer != nil {
		l.holder.Renewals++
		l.write(true)
		l.timer.Reset(renewInterval)
	}
}

// write ignores errors: if the disk is full, the holder's work fails too. Other hosts see only what is flushed.
func (l *Lock) write(flush bool) {
	data, _ := json.Marshal(l.holder) // it holds only strings and numbers
	_, _ = l.file.WriteAt(data, 0)
	if flush && l.shared {
		_ = l.file.Sync()
	}
}

// Advance tells the waiters that the holder's work goes on.
func (l *Lock) Advance() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.holder.Progress++
	l.write(false)
}

// Held is false if another host has taken the lock, since this process was stopped for longer than the lease.
func (l *Lock) Held() bool { return isFreshlyAt(l.file, l.file.Name()) }

// Unlock removes the file. The waiters, who have it open, are told of the failure if it is not nil.
func (l *Lock) Unlock(failure error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer == nil {
		return
	}
	l.timer.Stop()
	l.timer = nil
	if failure != nil {
		l.holder.Failure = failure.Error()
		l.write(true)
	}
	if l.Held() {
		_ = os.Remove(l.file.Name())
	}
	_ = l.file.Close()
}

// awaitAbandoned returns nil once it has removed a lock whose holder is dead.
func awaitAbandoned(ctx context.Context, name string, lease time.Duration, waiter Waiter) error {
	file, err := os.OpenFile(name, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrPermission) { // another user's
		file, err = os.Open(name)
	}
	if err != nil {
		return err
	}
	defer file.Close()
	var last Holder
	// Polls are counted in place of time, so that a job that is suspended as a whole does not seem dead, and no
	// two clocks are compared.
	for silence := time.Duration(0); ; silence += PollInterval {
		moved := !isFreshlyAt(file, name)
		if now, ok := readHolder(file); ok && now != last {
			last, silence = now, 0
		}
		if !moved {
			removed, err := removeIfAbandoned(file, last, silence, lease)
			if err != nil {
				return fmt.Errorf("%s has left its lock behind, which cannot be removed: %w", last, err)
			}
			if removed {
				return nil
			}
		}
		if err := waiter(last, silence); err != nil {
			return err
		}
		if moved {
			return ErrLockMoved
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(PollInterval):
		}
	}
}

// readHolder ignores what follows the first value, which may be the end of a longer one.
func readHolder(file *os.File) (holder Holder, ok bool) {
	err := json.NewDecoder(io.NewSectionReader(file, 0, 1<<20)).Decode(&holder)
	return holder, err == nil
}

func removeIfAbandoned(file *os.File, holder Holder, silence, lease time.Duration) (removed bool, _ error) {
	sameMount := holder.Mount == mountOf(file)
	expired := silence >= lease || holder.ID == "" && silence >= emptyLease
	if !sameMount && !expired {
		return false, nil
	}
	flockErr := Flock(file, syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(flockErr, syscall.EWOULDBLOCK) || flockErr != nil && !expired {
		return false, nil
	}
	defer func() { _ = Flock(file, syscall.LOCK_UN) }()
	if !sameMount || flockErr != nil {
		// Only one waiter may remove it, or a second could remove the next holder's. Should that one die here,
		// the mark has another name after one more lease.
		mark := fmt.Sprintf("%s-%s-%d", file.Name(), holder.ID, silence/lease)
		if err := os.Mkdir(mark, 0o700); errors.Is(err, fs.ErrExist) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		defer os.Remove(mark)
	}
	if !isFreshlyAt(file, file.Name()) {
		return false, nil
	}
	return true, os.Remove(file.Name())
}

// IsFlocked reports whether this host can see a flock on a file.
func IsFlocked(path string) bool {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	return errors.Is(Flock(file, syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

// isFreshlyAt is [IsAt] for a path that another host may have changed. Opening it, unlike a stat, makes NFS ask
// its server, and drop what it has cached of a file that has changed.
func isFreshlyAt(open *os.File, path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return IsAt(open, path)
}

// IsAt reports whether a path still leads to an open file.
func IsAt(open *os.File, path string) bool {
	held, heldErr := open.Stat()
	named, namedErr := os.Stat(path)
	return errors.Join(heldErr, namedErr) == nil && os.SameFile(held, named)
}
