package cache

import (
	"net/url"
	"os"
	"path/filepath"
	"syscall"

	"github.com/tokenfeed/tokenfeed/internal/disk"
)

// sharedName is an empty file that marks a cache as shared. The host that exports the file system to the others
// needs it, since that host sees a local disk, and none of their flocks.
const sharedName = "shared"

// isShared reports whether other hosts may use the cache at root.
func isShared(root string) bool {
	return disk.IsShared(root) || disk.IsFile(filepath.Join(root, sharedName))
}

// holdPart returns this host's part of a cache that hosts share, and keeps others from evicting it until Close.
//
// Lists and mirrors are mapped, and are removed while they are. That is safe only within one host: on NFS, a
// file that another host has removed can no longer be read.
func (d *Cache) holdPart(root string) (dir string, err error) {
	dir = filepath.Join(root, url.PathEscape(disk.Host())+partSuffix)
	name := filepath.Join(dir, holdName)
	d.partMu.Lock()
	defer d.partMu.Unlock()
	if d.part != nil && disk.IsAt(d.part.file, name) {
		return dir, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	if mark := filepath.Join(root, sharedName); !disk.IsFile(mark) {
		if err := os.WriteFile(mark, nil, 0o600); err != nil {
			return "", err
		}
	}
	file, err := os.OpenFile(name, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return "", err
	}
	_ = disk.Flock(file, syscall.LOCK_SH) // where that fails, the lease serves
	d.part.release()
	d.part = newHold(file)
	return dir, nil
}

// Close lets other hosts evict this one's part, once no other process here uses it.
func (d *Cache) Close() {
	d.partMu.Lock()
	defer d.partMu.Unlock()
	d.part.release()
	d.part = nil
}
