package shards

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/zeebo/xxh3"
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
// fill may be called more than once.
func Derive(ctx context.Context, key string, width uint8, fill func(*ListWriter) error) (*List, error) {
	return useCache(func(c *cache) (*List, error) { return c.derive(ctx, key, width, fill) })
}

func (c *cache) derive(ctx context.Context, key string, width uint8, fill func(*ListWriter) error) (*List, error) {
	stem := c.stem(key)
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
	defer c.trim(0, stem+derivedSuffix)
	return openList(stem + derivedSuffix)
}
