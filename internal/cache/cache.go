// Package cache keeps the folder of derived lists, mirrors and built datasets within its size limit. All of a
// user's processes share the folder. Where hosts share it too, each has a part of its own for lists and mirrors.
package cache

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/zeebo/xxh3"

	"github.com/tokenfeed/tokenfeed/internal/disk"
	"github.com/tokenfeed/tokenfeed/internal/machine"
)

const (
	defaultCacheBytes = 32 << 30

	ListSuffix   = ".list"
	MirrorSuffix = ".mirror"

	lockSuffix    = ".lock"
	workSuffix    = ".work"
	partSuffix    = ".host"
	datasetSuffix = ".dataset"
	trashSuffix   = ".trash"

	// A process learns of the others' writes only when it measures the folder. So it measures after writing
	// 1/64 of the limit, and evicts until 1/8 is free: room for eight processes to do the same.
	unmeasuredShare, slackShare = 64, 8
)

// A Cache is one process's view of the cache. Its folder and limit come from the environment, and
// are looked up at each use.
type Cache struct {
	// Needed counts the bytes of a file that are about to be read, and returns a function that shrinks
	// the file to just those. Eviction prefers that to removing the file. It may be nil.
	Needed func(path string) (bytes int64, shrink func() error)
	// Private says that the process works for one user, whose views may take all its processors, and are kept
	// while in use.
	Private bool

	// mu keeps writes and eviction apart.
	mu sync.Mutex
	// allowed is the bytes that may be written to trimmed before it is measured again.
	allowed int64
	trimmed Folder

	partMu sync.Mutex
	part   *hold

	countProcessors sync.Once
	busyProcessors  chan struct{}
}

// A Folder is the folder that a user's processes share.
type Folder struct {
	owner *Cache
	// Root has the datasets. Dir has this host's lists and mirrors, and on a local disk is the same.
	Root, Dir string
	limit     int64
}

// Limit is the bytes that the cache may hold, if its disk has room.
func Limit() (int64, error) { return machine.BytesSetting("TOKENFEED_CACHE_BYTES", defaultCacheBytes) }

// Open finds the cache's folder, and makes it if need be.
func (d *Cache) Open() (*Folder, error) {
	limit, err := Limit()
	if err != nil {
		return nil, err
	}
	dir := os.Getenv("TOKENFEED_CACHE")
	if dir == "" {
		if dir, err = os.UserCacheDir(); err != nil {
			return nil, Unusable(err)
		}
		dir = filepath.Join(dir, "tokenfeed")
	}
	if dir, err = filepath.Abs(filepath.Join(dir, "files")); err != nil {
		return nil, Unusable(err)
	}
	c := &Folder{d, dir, dir, limit}
	err = disk.MakePrivateFolder(dir)
	if err == nil && isShared(dir) {
		c.Dir, err = d.holdPart(dir)
	}
	return c, Unusable(err)
}

// Use calls use with the cache's folder, and again if someone deleted the folder meanwhile.
func Use[T any](d *Cache, use func(*Folder) (T, error)) (result T, err error) {
	for range 8 {
		var c *Folder
		c, err = d.Open()
		if err == nil {
			result, err = use(c)
		}
		if !IsUnusable(err) || !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return result, err
}

type unusableError struct{ error }

func (e unusableError) Unwrap() error { return e.error }

// Unusable adds a remedy to a failure to read or write the cache. It passes nil through.
func Unusable(err error) error {
	if err == nil {
		return nil
	}
	hint := "set TOKENFEED_CACHE to a folder of your own with free space"
	if errors.Is(err, syscall.EMFILE) {
		hint = `raise "ulimit -n"`
	}
	return unusableError{fmt.Errorf("the cache cannot be used: %w\nhint: %s", err, hint)}
}

// IsUnusable reports whether err comes from [Unusable].
func IsUnusable(err error) bool {
	_, unusable := errors.AsType[unusableError](err)
	return unusable
}

// Stem is the path, but for its suffix, of the list or mirror that a key names.
func (c *Folder) Stem(key string) string { return stemIn(c.Dir, key) }

func stemIn(dir, key string) string {
	return filepath.Join(dir, fmt.Sprintf("%x", xxh3.HashString128(key).Bytes()))
}

// Add makes room for size bytes, and calls write to store them.
func (c *Folder) Add(size int64, write func() error) error {
	c.owner.mu.Lock()
	defer c.owner.mu.Unlock()
	c.count(size, size, "")
	return write()
}

// Added makes up for a file that has just been written, and that is not to be evicted for it.
func (c *Folder) Added(size int64, path string) {
	c.owner.mu.Lock()
	defer c.owner.mu.Unlock()
	c.count(size, 0, path)
}

// count notes a write, and now and then calls Trim with coming and spared. The caller holds the owner's mutex.
func (c *Folder) count(size, coming int64, spared string) {
	d := c.owner
	d.allowed -= size
	if d.allowed < 0 || d.trimmed != *c {
		d.allowed = c.Trim(coming, spared) / unmeasuredShare
		d.trimmed = *c
	}
}
