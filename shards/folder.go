package shards

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/tokenfeed/tokenfeed/remote/store"
)

// A folder is where a dataset's files lie: on this machine, or in an object store.
type folder struct {
	// path is fit to show. For a store it is the address without its secrets.
	path  string
	store *store.Folder
	lanes *lanes
}

func findFolder(ctx context.Context, dir string) (folder, error) {
	if !store.IsURL(dir) {
		return folder{path: dir}, nil
	}
	remote, err := store.Open(ctx, dir)
	if err != nil {
		return folder{}, err
	}
	return folder{remote.String(), remote, newLanes()}, nil
}

func (f folder) join(name string) string {
	if f.store != nil {
		return store.Join(f.path, name)
	}
	return filepath.Join(f.path, name)
}

var errTooLarge = errors.New("is over the limit")

// readFile reads up to limit bytes. A name cannot lead out of the folder.
func (f folder) readFile(ctx context.Context, name string, limit int64) ([]byte, error) {
	if f.store != nil {
		data, err := f.store.ReadAll(ctx, name, limit)
		return data, fromStore(err)
	}
	file, err := os.OpenInRoot(f.path, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > limit {
		return nil, fmt.Errorf("%s %w of %d MiB", f.join(name), errTooLarge, limit>>20)
	}
	return io.ReadAll(io.LimitReader(file, limit))
}

func (f folder) readManifest(ctx context.Context) (m *Manifest, data []byte, err error) {
	path := f.join(ManifestName)
	data, err = f.readFile(ctx, ManifestName, maxManifestBytes)
	switch {
	case err == nil:
	case f.store != nil && errors.Is(err, fs.ErrNotExist):
		return nil, nil, fmt.Errorf("%s is not a dataset: %w; other tools' token files must be copied to a disk first", f.path, err)
	case f.store != nil:
		return nil, nil, err
	case errors.Is(err, errTooLarge):
		return nil, nil, fmt.Errorf("%w\nhint: check that it is a tokenfeed manifest", err)
	case isFile(path) && !errors.Is(err, fs.ErrPermission):
		return nil, nil, fmt.Errorf("%s is a link that leaves its dataset, or cannot be read: %w\nhint: copy the dataset with \"cp -rL\"", path, err)
	default:
		return nil, nil, fmt.Errorf("%s is not a dataset: %w\nhint: make one with \"tokenfeed build\"", f.path, err)
	}
	if m, err = decodeManifest(data); err != nil {
		return nil, nil, fmt.Errorf("%s %w", path, err)
	}
	return m, data, nil
}

// manifestReplaced asks a store for the manifest's first lines, which hold its checksum. A store
// that does not answer soon counts as unchanged, so that a run goes on from the cache.
func (f folder) manifestReplaced(ctx context.Context, head []byte) bool {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	now := make([]byte, len(head))
	err := f.store.ReadAt(ctx, ManifestName, now, 0)
	return errors.Is(err, fs.ErrNotExist) || err == nil && !bytes.Equal(head, now)
}

// checkShards fails unless each shard is there, and has its size. In a store, where that would take
// a request for each, the first read finds out.
func (f folder) checkShards(m *Manifest) error {
	if f.store != nil {
		return nil
	}
	for _, split := range m.Splits {
		for i := range split.Shards {
			shard := f.shardFile(split.Name, &split.Shards[i])
			now, err := stampOfPath(shard.path)
			if err != nil {
				return shard.missing(err)
			}
			if err := shard.checkStamp(now); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f folder) shardFile(split string, entry *ShardEntry) *file {
	name := shardPath(split, entry.Hash)
	shard := newFile(f.join(name))
	shard.folder, shard.name, shard.entry = f, name, entry
	return shard
}

// An UnavailableError is a store's failure that may pass.
type UnavailableError struct{ error }

func (e UnavailableError) Unwrap() error { return e.error }

// fromStore marks the failures that another try, or another server, may not meet.
func fromStore(err error) error {
	for _, lasting := range []error{nil, fs.ErrNotExist, fs.ErrPermission, io.ErrUnexpectedEOF, store.ErrChanged, context.Canceled} {
		if errors.Is(err, lasting) {
			return err
		}
	}
	return UnavailableError{err}
}
