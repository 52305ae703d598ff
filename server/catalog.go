package server

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/errgroup"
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
	opened  *lru.Cache[string, *opened]
	opening singleflight.Group
	// dropped names the datasets that are released when releasing fires.
	dropped   map[string]bool
	releasing *time.Timer
}

// NewCatalog returns an empty catalog.
func NewCatalog() *Catalog {
	cache, _ := lru.New[string, *opened](128) // most rows have two keys: with their size and without
	return &Catalog{entries: map[string]*entry{}, opened: cache, dropped: map[string]bool{}}
}

// Add offers a dataset.
func (c *Catalog) Add(name string, dataset *shards.Dataset) error {
	return c.add(name, newEntry(dataset))
}

func (c *Catalog) add(name string, e *entry) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if other := c.entries[name]; other != nil {
		return fmt.Errorf("two datasets are named %q, the second being %s\nhint: name them as NAME=PATH",
			name, e.dataset.Load().Path)
	}
	c.entries[name] = e
	return nil
}

func (c *Catalog) entry(name string) (*entry, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[name]; e != nil {
		return e, nil
	}
	// A URL may be signed, so it is not repeated.
	if strings.Contains(name, "://") {
		return nil, status.Error(codes.NotFound, "a server's datasets go by name, not by URL\nhint: give the URL to \"tokenfeed serve\", or leave server out")
	}
	names := slices.Sorted(maps.Keys(c.entries))
	return nil, status.Errorf(codes.NotFound, "the server has no dataset named %.100q\nhint: it serves %.100q", name, names[:min(len(names), 20)])
}

// datasets finds each part's dataset. A refresh may wait for a store, so several go at once.
func (c *Catalog) datasets(
	ctx context.Context, parts []*pb.Selection, refresh refreshPolicy,
) ([]*shards.Dataset, error) {
	datasets := make([]*shards.Dataset, len(parts))
	var refreshes errgroup.Group
	if refresh != refreshNever {
		refreshes.SetLimit(32)
	}
	for i, part := range parts {
		if len(part.GetSources()) > 0 {
			return nil, status.Error(codes.InvalidArgument, "a mixture cannot be a source of another\nhint: list all datasets in one mixture")
		}
		e, err := c.entry(part.GetDataset())
		if err != nil {
			return nil, err
		}
		if !e.needsRefresh(refresh, part) {
			datasets[i] = e.datasetFor(part)
			continue
		}
		refreshes.Go(func() (err error) {
			datasets[i], err = e.refreshFor(ctx, part)
			return err
		})
	}
	return datasets, refreshes.Wait()
}

// rows resolves a selection, and checks that it gives the rows that the client expects.
func (c *Catalog) rows(ctx context.Context, selection *pb.Selection, refresh refreshPolicy) (*opened, error) {
	datasets, err := c.datasets(ctx, partsOf(selection), refresh)
	if err != nil {
		return nil, err
	}
	rows, err := c.find(ctx, selection, datasets)
	switch {
	case err == nil:
		err = rows.check(ctx, selection)
	case status.Code(err) == codes.InvalidArgument && openedIdentity(selection) != "":
		// These options did fit the data that gave the identity.
		err = otherData(datasets[0].Path, "other data", status.Convert(err).Message())
	default:
		return nil, err
	}
	if err != nil && refresh != refreshAlways {
		return c.rows(ctx, selection, refreshAlways)
	}
	return rows, err
}

func partsOf(selection *pb.Selection) []*pb.Selection {
	if parts := selection.GetSources(); len(parts) > 0 {
		return parts
	}
	return []*pb.Selection{selection}
}

// find gives a selection's rows unchecked, since other callers may share them.
func (c *Catalog) find(ctx context.Context, selection *pb.Selection, datasets []*shards.Dataset) (*opened, error) {
	// The key names the datasets as they are now. Cached rows keep them alive, so no address is reused.
	var names strings.Builder
	for i, part := range partsOf(selection) {
		_, size, _ := strings.Cut(part.GetIdentity(), sizeMark)
		fmt.Fprintf(&names, "%p %.64q %d %s ", datasets[i], size, len(part.GetOptionsJson()), part.GetOptionsJson())
	}
	if len(selection.GetSources()) > 0 {
		names.WriteString(selection.GetOptionsJson() + " mixed")
	}
	key := names.String()
	if rows, ok := c.opened.Get(key); ok {
		return rows, nil
	}
	// Ranks that start together share one opening, which may plan or scan for a while.
	return together(ctx, &c.opening, key, func() (*opened, error) {
		rows, err := c.open(ctx, selection, datasets)
		if err == nil {
			c.opened.Add(key, rows)
		}
		return rows, err
	})
}

func (c *Catalog) open(ctx context.Context, selection *pb.Selection, datasets []*shards.Dataset) (*opened, error) {
	if len(selection.GetSources()) == 0 {
		return c.openSource(ctx, selection, datasets[0])
	}
	var sources []*opened
	var mixed []*loader.Rows
	for i, part := range selection.GetSources() {
		source, err := c.find(ctx, part, datasets[i:i+1])
		if err != nil {
			return nil, err
		}
		sources, mixed = append(sources, source), append(mixed, source.Rows)
	}
	rows, err := loader.Mix(ctx, mixed, selection.GetOptionsJson())
	if err != nil {
		return nil, failure(codes.InvalidArgument, err)
	}
	return newOpened(selection.GetDataset(), rows, sources), nil
}

// openSource leaves out what was appended since the client opened the dataset.
func (c *Catalog) openSource(ctx context.Context, selection *pb.Selection, dataset *shards.Dataset) (*opened, error) {
	known, options := dataset, selection.GetOptionsJson()
	if size, ok := sizeIn(selection.GetIdentity()); ok {
		if known = loader.AtSize(dataset, options, size); known == nil {
			return c.find(ctx, &pb.Selection{Dataset: selection.GetDataset(), OptionsJson: options}, []*shards.Dataset{dataset})
		}
	}
	rows, err := loader.Open(ctx, known, options)
	if err != nil {
		return nil, failure(codes.InvalidArgument, err)
	}
	o := newOpened(selection.GetDataset(), rows, nil)
	o.keyed = dataset
	return o, nil
}
