package shards

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

var errLockMoved = errors.New("the lock's holder removed it")

// lockFile waits for an exclusive lock on a file, which it creates with its folder. unlock removes
// the file, so a caller that had to wait gets errLockMoved, and looks at the world afresh.
func lockFile(ctx context.Context, name string, folderMode fs.FileMode) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(name), folderMode); err != nil {
		return nil, err
	}
	lock := flock.New(name, flock.SetFlag(os.O_CREATE|os.O_RDWR))
	unlock = func() {
		_ = os.Remove(name)
		_ = lock.Unlock()
	}
	_, err = lock.TryLockContext(ctx, 50*time.Millisecond)
	switch {
	case errors.Is(err, errors.ErrUnsupported), errors.Is(err, syscall.ENOLCK):
		return unlock, nil // some cluster file systems have no locks
	case errors.Is(err, fs.ErrNotExist):
		return nil, errLockMoved
	case err != nil:
		return nil, err
	}
	held, heldErr := lock.Stat()
	named, namedErr := os.Stat(name)
	if errors.Join(heldErr, namedErr) != nil || !os.SameFile(held, named) {
		_ = lock.Unlock()
		return nil, errLockMoved
	}
	return unlock, nil
}

// injectFault is nil outside tests. Each change to the disk goes through the functions below, so
// that tests can fail each in turn.
var injectFault func(operation, name string) error

func change(operation, name string, do func() error) error {
	if injectFault != nil {
		if err := injectFault(operation, name); err != nil {
			return &fs.PathError{Op: operation, Path: name, Err: err}
		}
	}
	return do()
}

func createFile(name string) (file *os.File, err error) {
	err = change("create", name, func() error {
		file, err = os.Create(name)
		return err
	})
	return file, err
}

func writeFileAt(file *os.File, data []byte, offset int64) error {
	return change("write", file.Name(), func() error {
		_, err := file.WriteAt(data, offset)
		return err
	})
}

// syncToDisk is a variable for tests that make thousands of builds.
var syncToDisk = (*os.File).Sync

func syncFile(file *os.File) error {
	return change("sync", file.Name(), func() error { return syncToDisk(file) })
}

func renameFile(from, to string) error {
	return change("rename", to, func() error { return os.Rename(from, to) })
}

func linkFile(from, to string) error {
	return change("link", to, func() error { return os.Link(from, to) })
}

func makeFolder(dir string) error {
	return change("mkdir", dir, func() error { return os.MkdirAll(dir, 0o777) })
}

func writeDurably(name string, data []byte) error {
	file, err := createFile(name)
	if err != nil {
		return err
	}
	return syncAndClose(file, writeFileAt(file, data, 0))
}

func copyDurably(ctx context.Context, name string, source io.Reader, size int64) error {
	const step = 64 << 20
	file, err := createFile(name)
	if err != nil {
		return err
	}
	for ; size > 0 && err == nil; size -= step {
		err = cmp.Or(ctx.Err(), change("write", name, func() error {
			_, err := io.CopyN(file, source, min(size, step))
			return err
		}))
	}
	return syncAndClose(file, err)
}

func renameDurably(from, to string) error {
	if err := renameFile(from, to); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(to))
}

// syncFolders makes the names of these files under dir durable.
func syncFolders(dir string, files []string) error {
	synced := map[string]bool{}
	for _, name := range files {
		for name != "." && !synced[path.Dir(name)] {
			name = path.Dir(name)
			synced[name] = true
			if err := syncFolder(filepath.Join(dir, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

func syncFolder(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	err = syncAndClose(folder, nil)
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil // some network file systems cannot sync a folder
	}
	return err
}
