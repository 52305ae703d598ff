package shards

import (
	"context"
	"errors"
	"io/fs"

	"github.com/tokenfeed/tokenfeed/internal/disk"
	"github.com/tokenfeed/tokenfeed/shards/format"
	"github.com/tokenfeed/tokenfeed/shards/internal/location"
)

// IsNoDataset reports whether [ReadManifest] failed because there is no manifest of ours, not
// because one is damaged or out of reach.
func IsNoDataset(err error) bool {
	return errors.Is(err, format.ErrNotManifest) || errors.Is(err, fs.ErrNotExist)
}

// ReadManifest reads and checks the manifest of the dataset in dir.
func ReadManifest(ctx context.Context, dir string) (*format.Manifest, error) {
	f, err := location.Find(ctx, dir)
	if err != nil {
		return nil, err
	}
	m, _, err := f.ReadManifest(ctx)
	return m, err
}

// ReadTokenizer returns the checked files of the tokenizer of the dataset in dir, by name.
func ReadTokenizer(ctx context.Context, dir string, t *format.Tokenizer) (map[string][]byte, error) {
	f, err := location.Find(ctx, dir)
	if err != nil {
		return nil, err
	}
	return f.ReadTokenizer(ctx, t)
}

// IsUnavailable reports whether err is a failure of a store or a file system that a later try may not meet.
func IsUnavailable(err error) bool {
	_, unavailable := errors.AsType[location.UnavailableError](err)
	return unavailable
}

// IsUnread reports whether err says that a local file could not be opened or read, or that a list must be made
// again. It is false where the data itself is wrong.
func IsUnread(err error) bool {
	_, unread := errors.AsType[location.UnreadError](err)
	return unread || disk.IsOutage(err)
}

// OutOfReach marks a failure to read files for [IsUnavailable].
func OutOfReach(err error) error { return location.OutOfReach(err) }
