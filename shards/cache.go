package shards

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/zeebo/xxh3"
)

const (
	defaultCacheBytes = 32 << 30

	derivedSuffix = ".list"
	mirrorSuffix  = ".mirror"
	workSuffix    = ".work"

	// Processes do not see each other's writes at once. So each looks at the folder again after
	// writing a small share of the limit, and leaves it with room for eight to do the same.
	unseenShare, slackShare = 64, 8
)

// A cache is the folder of derived lists and mirrors that a user's processes share.
type cache struct {
	dir   string
	limit int64
}

// cacheWrites orders this process's writes to mirrors with its looks at the folder.
var cacheWrites struct {
	sync.Mutex
	// allowed is the bytes that may be written before the next look.
	allowed int64
	cache   cache
}

func openCache() (*cache, error) {
	limit, err := bytesSetting("TOKENFEED_CACHE_BYTES", defaultCacheBytes)
	if err != nil {
		return nil, err
	}
	dir := os.Getenv("TOKENFEED_CACHE")
	if dir == "" {
		if dir, err = os.UserCacheDir(); err != nil {
			return nil, cacheError(err)
		}
		dir = filepath.Join(dir, "tokenfeed")
	}
	if dir, err = filepath.Abs(filepath.Join(dir, "files")); err != nil {
		return nil, cacheError(err)
	}
	return &cache{dir, limit}, cacheError(MakePrivateFolder(dir))
}

// useCache calls use again if the cache was deleted under it.
func useCache[T any](use func(*cache) (T, error)) (result T, err error) {
	for range 8 {
		var c *cache
		if c, err = openCache(); err == nil {
			result, err = use(c)
		}
		if _, ours := errors.AsType[unusableError](err); !ours || !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return result, err
}

type unusableError struct{ error }

func (e unusableError) Unwrap() error { return e.error }

func cacheError(err error) error {
	if err == nil {
		return nil
	}
	hint := "set TOKENFEED_CACHE to a folder of your own with free space"
	if errors.Is(err, syscall.EMFILE) {
		hint = `raise "ulimit -n"`
	}
	return unusableError{fmt.Errorf("the cache cannot be used: %w\nhint: %s", err, hint)}
}

// MakePrivateFolder makes a folder that only this user can enter, or checks that it is one.
func MakePrivateFolder(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	if owner, ok := info.Sys().(*syscall.Stat_t); !ok || !info.IsDir() || int(owner.Uid) != os.Geteuid() {
		return fmt.Errorf("%s is not a folder of this user's", dir)
	}
	if info.Mode().Perm()&0o077 != 0 {
		return os.Chmod(dir, 0o700)
	}
	return nil
}

// stem is the path, but for its suffix, of the file that a key names.
func (c *cache) stem(key string) string {
	return filepath.Join(c.dir, fmt.Sprintf("%x", xxh3.HashString128(key).Bytes()))
}

// add makes room for size bytes, and has them written.
func (c *cache) add(size int64, write func() error) error {
	w := &cacheWrites
	w.Lock()
	defer w.Unlock()
	if w.allowed -= size; w.allowed < 0 || w.cache != *c {
		w.allowed, w.cache = c.trim(size, "")/unseenShare, *c
	}
	return write()
}

// trim removes files, though never spared, until coming more bytes fit, and returns how many fit in
// all. A file that is in use lives on in its mapping.
func (c *cache) trim(coming int64, spared string) (room int64) {
	type held struct {
		path  string
		bytes int64
		// waste favours the idle. Among those in use it favours the largest, of which least is still wanted.
		waste float64
	}
	var files []held
	var used int64
	entries, _ := os.ReadDir(c.dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			continue
		}
		path, idle := filepath.Join(c.dir, entry.Name()), max(time.Since(info.ModTime()), 0)
		switch filepath.Ext(path) {
		case derivedSuffix, mirrorSuffix:
			bytes := max(info.Sys().(*syscall.Stat_t).Blocks*512, blockSize)
			files, used = append(files, held{path, bytes, float64(bytes) * (idle.Seconds() + 5)}), used+bytes
		case workSuffix:
			if idle > 24*time.Hour { // a killed process left it
				_ = os.RemoveAll(path)
			}
		}
	}
	room = c.limit
	var disk syscall.Statfs_t
	if syscall.Statfs(c.dir, &disk) == nil && disk.Blocks > 0 {
		room = min(room, used+int64(disk.Bavail)*int64(disk.Bsize)) //nolint:unconvert // the types differ on macOS
	}
	room -= room / slackShare
	slices.SortFunc(files, func(a, b held) int { return cmp.Compare(b.waste, a.waste) })
	// Carrying over is a copy, so mirrors that need little of it go first. What is about to be read goes last.
	for _, wantedShare := range []float64{0.5, 0.9, math.Inf(1)} {
		for i := 0; i < len(files) && used+coming > room; i++ {
			f, left := &files[i], int64(0)
			switch spans, bytes := wantedOf(f.path); {
			case f.path == spared, float64(bytes) > wantedShare*float64(f.bytes):
				continue
			case wantedShare < 1 && bytes > 0 && carryOver(f.path, spans) == nil:
				left = bytes
			default:
				_ = os.Remove(f.path)
			}
			used, f.bytes = used-f.bytes+left, left
		}
	}
	return room
}
