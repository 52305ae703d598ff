package cache

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tokenfeed/tokenfeed/internal/disk"
)

// holdName is the file of a folder on which each user keeps a shared flock, and which eviction locks
// exclusively. The kernel drops a lock when its last process ends, however that happens.
//
// Other hosts may not see that lock. So users also keep touching the file, and where hosts share the cache, a
// folder counts as held for holdLease after the last touch. The Python client does both too.
const holdName = "hold"

// The lease allows for NFS's cache of attributes, which lasts a minute, and for clocks that differ.
const touchInterval, holdLease = time.Minute, 10 * time.Minute

// A hold keeps a folder from being evicted.
type hold struct {
	file     *os.File
	released chan struct{}
	once     sync.Once
}

// newHold takes a hold file that is locked.
func newHold(file *os.File) *hold {
	h := &hold{file: file, released: make(chan struct{})}
	h.touch()
	go func() {
		for {
			select {
			case <-h.released:
				return
			case <-time.After(touchInterval):
				h.touch()
			}
		}
	}()
	return h
}

// touch goes by the descriptor, since a draft is renamed.
func (h *hold) touch() {
	now := unix.NsecToTimeval(time.Now().UnixNano())
	if raw, err := h.file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.Futimes(int(fd), []unix.Timeval{now, now}) })
	}
}

// release may be called again, and on nil.
func (h *hold) release() {
	if h != nil {
		h.once.Do(func() { close(h.released) })
		_ = h.file.Close()
	}
}

// lockHoldFile takes a shared lock to use a folder, or an exclusive one to evict it. It fails with
// [fs.ErrNotExist] if the folder is gone by the time that it has the lock. Closing the file releases it.
func lockHoldFile(dir string, how int) (*os.File, error) {
	file, err := os.OpenFile(filepath.Join(dir, holdName), os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	err = lockOrCheckLease(file, how)
	if !errors.Is(err, ErrInUse) && !disk.IsAt(file, file.Name()) {
		err = fs.ErrNotExist
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// lockOrCheckLease takes a flock on a hold file, and goes on without where the file system has none. An exclusive
// one fails with [ErrInUse] if the file is locked, or if it was touched lately and a user's flock might not be seen.
func lockOrCheckLease(file *os.File, how int) error {
	err := disk.Flock(file, how)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return ErrInUse
	}
	root := filepath.Dir(filepath.Dir(file.Name()))
	if how == syscall.LOCK_SH || err == nil && !isShared(root) {
		return nil
	}
	info, err := file.Stat()
	if err == nil && time.Since(info.ModTime()) < holdLease {
		return ErrInUse
	}
	return err
}

func hasHoldFile(dir string) bool { return disk.IsFile(filepath.Join(dir, holdName)) }

func isHeld(dir string) bool {
	file, err := lockHoldFile(dir, syscall.LOCK_EX|syscall.LOCK_NB)
	if err == nil {
		_ = file.Close()
	}
	return err != nil && !errors.Is(err, fs.ErrNotExist)
}

func markUse(dir string) time.Time {
	now := time.Now()
	_ = os.Chtimes(dir, now, now)
	return now
}

func randomName(dir, suffix string) string { return filepath.Join(dir, rand.Text()+suffix) }

// discardIfBroken removes a folder that has no hold file, such as what a deletion by hand has left.
func discardIfBroken(dir string) error {
	_, err := os.Stat(filepath.Join(dir, holdName))
	if !errors.Is(err, fs.ErrNotExist) || !disk.IsFolder(dir) { // any other failure may be an outage
		return nil
	}
	return discard(dir)
}

// discard first renames the folder, so that no one finds half of it, or takes it for one in use.
func discard(dir string) error {
	trash := randomName(filepath.Dir(dir), trashSuffix)
	if err := os.Rename(dir, trash); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	// NFS keeps an open file, such as the hold file, under another name. A later listing removes the rest.
	err := os.RemoveAll(trash)
	if errors.Is(err, syscall.ENOTEMPTY) || errors.Is(err, syscall.EBUSY) {
		return nil
	}
	return err
}
