package write

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tokenfeed/tokenfeed/internal/disk"
)

const dataPrefix = "data"

// A workspace is a locked folder in which one build at a time keeps the files that it is making.
type workspace struct {
	lock *disk.Lock
	// data has a name of its own. A build that was stopped until it lost the lock may wake, and must not
	// find the next one's files.
	data string
}

// lockWorkspace waits for its turn in dir, and removes what earlier builds have left there. It fails with
// [disk.ErrLockMoved] if another build has ended meanwhile. out names the dataset in messages.
func lockWorkspace(ctx context.Context, dir string, mode fs.FileMode, out string) (*workspace, error) {
	lock, err := disk.TakeLock(ctx, filepath.Join(dir, "lock"), mode, disk.BuildLease, announceWait(out))
	if err != nil {
		return nil, err
	}
	w := &workspace{lock, filepath.Join(dir, dataPrefix+rand.Text())}
	if err := errors.Join(removeOldData(dir), disk.MakeFolder(w.data)); err != nil {
		return nil, errors.Join(err, w.close())
	}
	return w, nil
}

// announceWait says whom a build waits for, once that has taken a second.
func announceWait(out string) disk.Waiter {
	var waited time.Duration
	var named string
	return func(holder disk.Holder, _ time.Duration) error {
		waited += disk.PollInterval
		if name := holder.String(); waited >= time.Second && name != named {
			named = name
			log.Printf("waiting for %s, which is building %q", name, out)
		}
		return nil
	}
}

func removeOldData(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), dataPrefix) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

func (w *workspace) workFolder() string { return w.data }

// checkLock fails if another build has taken the workspace, and so has removed this one's files.
func (w *workspace) checkLock() error {
	if w.lock.Held() {
		return nil
	}
	return fmt.Errorf("this build has lost its lock: it was stopped for too long, or %s was removed\n"+
		"hint: run it again", filepath.Dir(w.data))
}

// close may be called again.
func (w *workspace) close() error {
	err := os.RemoveAll(w.data)
	w.lock.Unlock(nil)
	_ = os.Remove(filepath.Dir(w.data)) // fails if the next build has already moved in
	return err
}
