package shards

import (
	"context"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/tokenfeed/tokenfeed/internal/cache"
	"github.com/tokenfeed/tokenfeed/shards/internal/paging"
)

// CacheKey names a split's content for [Split.Derive]. The fingerprint of other tools' files is only a
// sample, so their sizes, times and inodes count too.
func (d *Dataset) CacheKey(s *Split) string {
	hash := xxh3.New()
	for _, f := range d.files {
		if !f.Checksummed() {
			fmt.Fprintln(hash, f.Stamp.Size, f.Stamp.Modified, f.Stamp.Changed, f.Stamp.Inode)
		}
	}
	return fmt.Sprintf("%s %d %x", s.Fingerprint, s.Tokens(), hash.Sum128().Bytes())
}

// Derive returns a list that is worked out from the split and kept in the disk cache. It calls fill, maybe
// more than once, if the list is absent or damaged. The key must cover the data (see [Dataset.CacheKey])
// and the version of the algorithm. Numbers take width bytes: 4 or 8.
func (s *Split) Derive(ctx context.Context, key string, width uint8, fill func(*ListWriter) error) (*List, error) {
	p := s.pager()
	return cache.Use(p.Cache(), func(c *cache.Folder) (*List, error) {
		return derive(ctx, p, c, c.Stem(key), width, fill)
	})
}

// DeriveView is [Split.Derive] for a list that follows from a client's view. Such lists share a part of the
// cache, and only a few are made at a time, so fill must not call it.
func (s *Split) DeriveView(ctx context.Context, key string, width uint8, fill func(*ListWriter) error) (*List, error) {
	p := s.pager()
	return cache.Use(p.Cache(), func(c *cache.Folder) (*List, error) {
		stem, made := c.ViewStem(key), false
		list, err := derive(ctx, p, c, stem, width, func(w *ListWriter) error {
			done, err := p.Cache().WaitForProcessor(ctx)
			if err != nil {
				return err
			}
			defer done()
			made = true
			return fill(w)
		})
		if made {
			c.TrimViews(0, stem+cache.ListSuffix)
		}
		return list, err
	})
}

// FreeProcessor lends a view another, if one is free.
func (s *Split) FreeProcessor() (done func(), ok bool) { return s.pager().Cache().FreeProcessor() }

// ListExcess gives the bytes of all the lists that this process uses and the cache's limit, and says if they pass it.
func (s *Split) ListExcess() (bytes, limit int64, passes bool) { return s.pager().ListExcess() }

func derive(
	ctx context.Context, p *paging.Pager, c *cache.Folder, stem string, width uint8, fill func(*ListWriter) error,
) (*List, error) {
	path := stem + cache.ListSuffix
	if list := reuseList(p, path); list != nil {
		return list, nil
	}
	// Ranks that start together make the list once.
	unlock, err := cache.LockList(ctx, stem)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if list := reuseList(p, path); list != nil {
		return list, nil
	}
	if err := writeList(c, stem, width, fill); err != nil {
		return nil, err
	}
	list, err := openList(p, path)
	if err == nil {
		c.Added(list.bytes, path)
	}
	return list, err
}

// reuseList returns nil if the list is absent or damaged.
func reuseList(p *paging.Pager, path string) *List {
	list, err := openList(p, path)
	if err != nil {
		return nil
	}
	cache.MarkRead(path)
	return list
}
