package server

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tokenfeed/tokenfeed/loader"
	pb "github.com/tokenfeed/tokenfeed/proto/tokenfeed/v1"
	"github.com/tokenfeed/tokenfeed/shards"
)

// A Catalog holds the datasets that a server offers, by name. It is safe for concurrent use.
type Catalog struct {
	mu      sync.Mutex
	entries map[string]*entry
	opened  *lru.Cache[string, *loader.Rows]
	opening singleflight.Group
}

type entry struct {
	mu      sync.Mutex
	dataset *shards.Dataset
}

// NewCatalog returns an empty catalog.
func NewCatalog() *Catalog {
	opened, _ := lru.New[string, *loader.Rows](64)
	return &Catalog{entries: map[string]*entry{}, opened: opened}
}

// Add offers a dataset.
func (c *Catalog) Add(name string, dataset *shards.Dataset) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if other := c.entries[name]; other != nil {
		return fmt.Errorf("two datasets are named %q, the second being %s\nhint: name them as NAME=PATH", name, dataset.Path)
	}
	c.entries[name] = &entry{dataset: dataset}
	return nil
}

func (c *Catalog) entry(name string) (*entry, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[name]; e != nil {
		return e, nil
	}
	names := slices.Sorted(maps.Keys(c.entries))
	return nil, status.Errorf(codes.NotFound, "the server has no dataset named %.100q\nhint: it serves %.100q", name, names[:min(len(names), 20)])
}

// dataset finds a dataset. With refresh it first looks whether the files were replaced.
func (c *Catalog) dataset(name string, refresh bool) (*shards.Dataset, error) {
	e, err := c.entry(name)
	if err != nil {
		return nil, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if refresh {
		current, err := e.dataset.Refresh()
		if err != nil {
			return nil, failure(codes.DataLoss, err)
		}
		e.dataset = current
	}
	return e.dataset, nil
}

// rows resolves a selection.
func (c *Catalog) rows(ctx context.Context, selection *pb.Selection, refresh bool) (*loader.Rows, error) {
	parts := selection.GetSources()
	if len(parts) == 0 {
		parts = []*pb.Selection{selection}
	}
	// The key names the datasets as they are now. Cached rows keep them alive, so no address is reused.
	datasets := make([]*shards.Dataset, len(parts))
	var names strings.Builder
	for i, part := range parts {
		var err error
		if datasets[i], err = c.dataset(part.GetDataset(), refresh); err != nil {
			return nil, err
		}
		fmt.Fprintf(&names, "%p %d %s ", datasets[i], len(part.GetOptionsJson()), part.GetOptionsJson())
	}
	if len(selection.GetSources()) > 0 {
		names.WriteString(selection.GetOptionsJson() + " mixed")
	}
	key := names.String()
	rows, ok := c.opened.Get(key)
	if !ok {
		var err error
		if rows, err = c.openOnce(ctx, key, selection, datasets[0]); err != nil {
			return nil, err
		}
	}
	switch want := selection.GetIdentity(); {
	case want == "" || want == rows.Identity:
		return rows, nil
	case !refresh:
		return c.rows(ctx, selection, true)
	}
	return nil, status.Errorf(codes.DataLoss, "%s has other data than when it was opened: it was rebuilt or modified\nhint: restore it, or open it again and start a new run", rows.Dataset.Path)
}

// openOnce lets ranks that start together share one opening, which may plan or scan for a while.
func (c *Catalog) openOnce(ctx context.Context, key string, selection *pb.Selection, dataset *shards.Dataset) (*loader.Rows, error) {
	for {
		rows, err, _ := c.opening.Do(key, func() (any, error) {
			rows, err := c.open(ctx, selection, dataset)
			if err != nil {
				return nil, cmp.Or(ctx.Err(), err)
			}
			c.opened.Add(key, rows)
			return rows, nil
		})
		if err == nil {
			return rows.(*loader.Rows), nil
		}
		// If the caller that led has left, another takes over.
		if _, isStatus := status.FromError(err); isStatus || ctx.Err() != nil {
			return nil, err
		}
	}
}

func (c *Catalog) open(ctx context.Context, selection *pb.Selection, dataset *shards.Dataset) (rows *loader.Rows, err error) {
	sources := make([]*loader.Rows, len(selection.GetSources()))
	for i, source := range selection.GetSources() {
		if len(source.GetSources()) > 0 {
			return nil, status.Error(codes.InvalidArgument, "a mixture cannot be a source of another\nhint: list all datasets in one mixture")
		}
		if sources[i], err = c.rows(ctx, source, false); err != nil {
			return nil, err
		}
	}
	if len(sources) > 0 {
		rows, err = loader.Mix(sources, selection.GetOptionsJson())
	} else {
		rows, err = loader.Open(ctx, dataset, selection.GetOptionsJson())
	}
	if err != nil {
		return nil, failure(codes.InvalidArgument, err)
	}
	return rows, nil
}
