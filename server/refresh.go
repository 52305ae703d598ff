package server

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/tokenfeed/tokenfeed/proto/tokenfeed/v1"
	"github.com/tokenfeed/tokenfeed/shards"
)

// A pattern's last leastEarlier sets of token files are remembered, and more while they have earlierFiles in all.
const leastEarlier, earlierFiles = 16, 1 << 15

// An entry is a dataset's name in the catalog, with what its path holds now.
type entry struct {
	dataset    atomic.Pointer[shards.Dataset]
	refreshing singleflight.Group
	// checked is when its files were last looked at.
	checked atomic.Pointer[time.Time]
	// justOpened says that a private server's owner has asked for the path, and has yet to make its first call.
	justOpened atomic.Bool
	// away says that its files were out of reach, and have not all been seen since.
	away atomic.Bool

	mu sync.Mutex
	// earlier has what a pattern of token files matched before, newest first, for the clients that opened it then.
	earlier []*shards.Dataset
}

func newEntry(dataset *shards.Dataset) *entry {
	e := new(entry)
	e.dataset.Store(dataset)
	return e
}

// A refreshPolicy says when a call looks at all of a dataset's files. Reads check those that they touch anyway.
type refreshPolicy int

const (
	refreshNever refreshPolicy = iota
	// refreshUnlessRecent spares a run's first calls from each looking at every file, on every rank. For recentCheck
	// after a look, it passes over a dataset of over manyFiles that the client has opened, and one that is justOpened.
	refreshUnlessRecent
	refreshAlways

	manyFiles, recentCheck = 256, time.Minute
)

func (e *entry) needsRefresh(policy refreshPolicy, part *pb.Selection) bool {
	if policy != refreshUnlessRecent {
		return policy == refreshAlways
	}
	checked := e.checked.Load()
	isRecent := checked != nil && time.Since(*checked) <= recentCheck
	if part.GetIdentity() == "" {
		return !e.justOpened.Swap(false) || !isRecent
	}
	return !isRecent || e.dataset.Load().FileCount() <= manyFiles
}

// versions returns what the path holds now, and what it held before.
func (e *entry) versions() (current *shards.Dataset, earlier []*shards.Dataset) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.dataset.Load(), e.earlier
}

// datasetFor returns the token files that the client opened, or else what the path holds now.
func (e *entry) datasetFor(part *pb.Selection) *shards.Dataset {
	current, earlier := e.versions()
	if len(earlier) == 0 || hasOpened(part, current) {
		return current
	}
	if i := slices.IndexFunc(earlier, func(d *shards.Dataset) bool { return hasOpened(part, d) }); i >= 0 {
		return earlier[i]
	}
	return current
}

// refreshFor is datasetFor after a look at the files.
func (e *entry) refreshFor(ctx context.Context, part *pb.Selection) (*shards.Dataset, error) {
	if d := e.datasetFor(part); hasOpened(part, d) {
		if same, err := e.refreshSameFiles(ctx, d); same != nil || err != nil {
			return same, err
		}
	}
	return e.refresh(ctx)
}

// refreshSameFiles returns nil if the files were modified or removed.
func (e *entry) refreshSameFiles(ctx context.Context, d *shards.Dataset) (*shards.Dataset, error) {
	return together(ctx, &e.refreshing, d.Revision, func() (*shards.Dataset, error) {
		fresh, err := d.RefreshSameFiles(ctx)
		switch {
		case shards.IsUnavailable(err) || ctx.Err() != nil && err != nil:
			return nil, failure(codes.DataLoss, err)
		case err != nil || fresh.Revision != d.Revision:
			return nil, nil
		case fresh != d:
			e.mu.Lock()
			defer e.mu.Unlock()
			if !e.dataset.CompareAndSwap(d, fresh) {
				e.remember(fresh)
			}
		}
		e.checked.Store(new(time.Now()))
		return fresh, nil
	})
}

// refresh opens the dataset anew if its files were replaced.
func (e *entry) refresh(ctx context.Context) (*shards.Dataset, error) {
	return together(ctx, &e.refreshing, "", func() (*shards.Dataset, error) {
		current, err := e.dataset.Load().Refresh(ctx)
		if e.away.Load() && err != nil && !shards.IsUnavailable(err) {
			err = shards.OutOfReach(err) // they may be coming back one by one
		}
		e.away.Store(shards.IsUnavailable(err))
		if err != nil {
			return nil, failure(codes.DataLoss, err)
		}
		e.mu.Lock()
		defer e.mu.Unlock()
		if old := e.dataset.Swap(current); old.Revision != current.Revision {
			e.remember(old)
		}
		e.checked.Store(new(time.Now()))
		return current, nil
	})
}

// remember makes a new list, since readers use the old one without the lock.
func (e *entry) remember(d *shards.Dataset) {
	earlier, files := []*shards.Dataset{d}, d.FileCount()
	for _, other := range e.earlier {
		files += other.FileCount()
		if other.Revision != d.Revision && (len(earlier) < leastEarlier || files <= earlierFiles) {
			earlier = append(earlier, other)
		}
	}
	e.earlier = earlier
}

// reconsider looks at the files again after a call has failed to read them. If they have only moved, as in a
// recompression, or were away, it tells the client to call again. failed is nil if the rows were not opened.
func (c *Catalog) reconsider(ctx context.Context, selection *pb.Selection, failed *opened, err error) error {
	cause, ok := errors.AsType[*statusError](err)
	if !ok || shards.IsUnavailable(err) {
		return err
	}
	unread := shards.IsUnread(err)
	// Looking again opens the rows again if there are none, which may take a scan. So that needs a missing file.
	mayHaveMoved := errors.Is(err, fs.ErrNotExist) || failed != nil && status.Code(err) == codes.DataLoss
	if !unread && !mayHaveMoved {
		return err
	}
	current, refreshErr := c.rows(ctx, selection, refreshAlways)
	switch {
	case shards.IsUnavailable(refreshErr):
		return refreshErr
	case status.Code(refreshErr) == codes.Aborted && !unread && errors.Is(err, fs.ErrNotExist):
		return refreshErr // that the dataset was replaced says more than the store's "not found"
	case refreshErr != nil, current == failed && !unread:
		return err
	case current == failed:
		c.forget(failed) // the file may have been one of their lists
	}
	return failure(codes.DataLoss, shards.OutOfReach(cause.cause))
}

// forget has the next call open these rows and their lists anew.
func (c *Catalog) forget(rows *opened) {
	for _, key := range c.opened.Keys() {
		if cached, _ := c.opened.Peek(key); cached == rows || slices.Contains(rows.sources, cached) {
			c.opened.Remove(key)
		}
	}
	rows.Dataset.Release()
	for _, source := range rows.sources {
		source.Dataset.Release()
	}
}
