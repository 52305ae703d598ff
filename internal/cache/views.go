package cache

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/tokenfeed/tokenfeed/internal/disk"
)

const (
	viewPrefix = "view-"
	// Clients can ask for any number of views, whose lists must not push out the downloads of others' runs.
	viewShare = 4
	// maxViewFiles keeps many small views from making each listing of the folder slow.
	maxViewFiles = 1 << 14
)

// ViewStem is [Folder.Stem] for a file that follows from a client's view.
func (c *Folder) ViewStem(key string) string {
	return filepath.Join(c.Dir, viewPrefix+filepath.Base(c.Stem(key)))
}

// ViewBytes bounds the files of all views together.
func (c *Folder) ViewBytes() int64 { return c.limit / viewShare }

// TrimViews evicts views' files, the longest unused first, until coming more bytes fit their share. It never
// evicts the file spared. A private process also spares those in use, which its other ranks are about to open.
func (c *Folder) TrimViews(coming int64, spared string) {
	var views []fs.FileInfo
	entries, _ := os.ReadDir(c.Dir)
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, viewPrefix) && strings.HasSuffix(name, ListSuffix) {
			if info, err := entry.Info(); err == nil {
				views = append(views, info)
			}
		}
	}
	slices.SortFunc(views, func(a, b fs.FileInfo) int { return lastUse(b).Compare(lastUse(a)) })
	for newer, info := range views {
		path := filepath.Join(c.Dir, info.Name())
		coming += info.Size()
		fits := coming <= c.ViewBytes() && newer < maxViewFiles
		if fits || path == spared || c.owner.Private && disk.IsFlocked(path) {
			continue
		}
		_ = os.Remove(path)
	}
}

// viewProcessors has a place for each processor that views may use. In a process that serves others, half of them stay
// free for batches.
func (d *Cache) viewProcessors() chan struct{} {
	d.countProcessors.Do(func() {
		count := runtime.GOMAXPROCS(0)
		if !d.Private {
			count = max(1, count/2)
		}
		d.busyProcessors = make(chan struct{}, count)
	})
	return d.busyProcessors
}

// WaitForProcessor takes one of those that views may use.
func (d *Cache) WaitForProcessor(ctx context.Context) (done func(), err error) {
	select {
	case d.viewProcessors() <- struct{}{}:
		return func() { <-d.busyProcessors }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// FreeProcessor takes one only if one is free, for a view that can use another.
func (d *Cache) FreeProcessor() (done func(), ok bool) {
	select {
	case d.viewProcessors() <- struct{}{}:
		return func() { <-d.busyProcessors }, true
	default:
		return nil, false
	}
}
