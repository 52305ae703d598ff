package shards

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/zeebo/xxh3"
)

const (
	defaultCacheBytes = 32 << 30
	derivedSuffix     = ".list"
	workSuffix        = ".work"
)

// CacheKey names a split's content for [Derive]. The fingerprint of other tools' files is only a
// sample, so their sizes, times and inodes count too.
func (d *Dataset) CacheKey(s *Split) string {
	hash := xxh3.New()
	for _, f := range d.files {
		if !f.checksummed() {
			fmt.Fprintln(hash, f.seen.size, f.seen.modified, f.seen.changed, f.seen.inode)
		}
	}
	return fmt.Sprintf("%s %d %x", s.Fingerprint, s.Tokens(), hash.Sum128().Bytes())
}

// Derive returns the cached list that key names, calling fill if it is absent or damaged. The key
// must cover the data and the version of the algorithm. Numbers take width bytes: 4 or 8.
func Derive(ctx context.Context, key string, width uint8, fill func(*ListWriter) error) (*List, error) {
	dir, limit, err := cacheFolder()
	if err != nil {
		return nil, cacheError(err)
	}
	stem := filepath.Join(dir, fmt.Sprintf("%x", xxh3.HashString128(key).Bytes()))
	// Ranks that start together make the list once.
	unlock, err := lockFile(ctx, stem+".lock", 0o700)
	for errors.Is(err, errLockMoved) {
		unlock, err = lockFile(ctx, stem+".lock", 0o700)
	}
	if err != nil {
		return nil, cacheError(err)
	}
	defer unlock()
	if list, err := openList(stem + derivedSuffix); err == nil {
		_ = os.Chtimes(list.file.path, time.Now(), time.Now()) // eviction goes by this time
		return list, nil
	}
	if err := writeList(stem, width, fill); err != nil {
		return nil, err
	}
	defer evict(dir, limit)
	return openList(stem + derivedSuffix)
}

func cacheError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the cache cannot be used: %w\nhint: set TOKENFEED_CACHE to a folder of your own with free space", err)
}

func cacheFolder() (dir string, limit int64, err error) {
	if limit, err = bytesSetting("TOKENFEED_CACHE_BYTES", defaultCacheBytes); err != nil {
		return "", 0, err
	}
	if dir = os.Getenv("TOKENFEED_CACHE"); dir == "" {
		if dir, err = os.UserCacheDir(); err != nil {
			return "", 0, err
		}
		dir = filepath.Join(dir, "tokenfeed")
	}
	if dir, err = filepath.Abs(filepath.Join(dir, "derived")); err != nil {
		return "", 0, err
	}
	return dir, limit, MakePrivateFolder(dir)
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

// evict removes the least recently opened lists past the limit, though never the newest, and
// what killed processes left. A list that is in use lives on in its mapping.
func evict(dir string, limit int64) {
	entries, _ := os.ReadDir(dir)
	var lists []fs.FileInfo
	for _, entry := range entries {
		info, err := entry.Info()
		switch {
		case err != nil:
		case strings.HasSuffix(entry.Name(), derivedSuffix):
			lists = append(lists, info)
		case strings.HasSuffix(entry.Name(), workSuffix) && time.Since(info.ModTime()) > 24*time.Hour:
			_ = os.RemoveAll(filepath.Join(dir, entry.Name()))
		}
	}
	slices.SortFunc(lists, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for i, info := range lists {
		if limit -= info.Size(); limit < 0 && i > 0 {
			_ = os.Remove(filepath.Join(dir, info.Name()))
		}
	}
}
