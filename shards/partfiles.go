package shards

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tokenfeed/tokenfeed/remote/store"
)

// FindParts returns the parts in a folder or at a URL: itself, or the folders directly inside it.
// A URL may end in a glob. A place with no manifest is returned as it is, for [ReadPart] to refuse.
func FindParts(ctx context.Context, place string) ([]string, error) {
	var manifests []string
	switch {
	case !store.IsURL(place):
		if isFile(filepath.Join(place, ManifestName)) {
			break
		}
		names, _ := fs.Glob(os.DirFS(place), "*/"+ManifestName)
		for _, name := range names {
			manifests = append(manifests, filepath.Join(place, name))
		}
	case !strings.HasPrefix(place, "http"):
		patterns := []string{"/" + ManifestName, "/*/" + ManifestName}
		for i := 0; i < len(patterns) && manifests == nil; i++ {
			objects, err := store.Find(ctx, strings.TrimSuffix(place, "/")+patterns[i])
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
			for _, object := range objects {
				manifests = append(manifests, object.URL())
			}
		}
	}
	if manifests == nil {
		return []string{place}, nil
	}
	for i, manifest := range manifests {
		manifests[i] = strings.TrimSuffix(manifest, "/"+ManifestName)
	}
	return manifests, nil
}

// Delete removes the part's own files, the manifest first, and its folders if they are then empty.
func (p *Part) Delete(ctx context.Context) error {
	if store.IsURL(p.Path) {
		folder, err := store.Open(ctx, p.Path)
		if err == nil {
			err = folder.Delete(ctx, ManifestName)
		}
		if err != nil {
			return err
		}
		return deleteObjects(ctx, folder, p.files())
	}
	if err := os.Remove(filepath.Join(p.Path, ManifestName)); err != nil {
		return err
	}
	sweep(p.Path, nil)
	_ = os.Remove(p.Path)
	return nil
}

func readManifestData(dir string) ([]byte, error) {
	if store.IsURL(dir) {
		folder, err := store.Open(context.Background(), dir)
		if err != nil {
			return nil, err
		}
		return folder.ReadAll(context.Background(), ManifestName, maxManifestBytes)
	}
	file, err := os.OpenInRoot(dir, ManifestName)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxManifestBytes))
}

// openShard opens a shard of the part at from, which must have this size.
func openShard(ctx context.Context, from, name string, size int64) (shard io.ReadCloser, err error) {
	var has int64
	if store.IsURL(from) {
		shard, has, err = openObject(ctx, from, name)
	} else {
		shard, has, err = openInFolder(from, name)
	}
	if err == nil && has != size {
		_ = shard.Close()
	}
	return shard, checkShardOfPart(from, name, has, size, err)
}

func openObject(ctx context.Context, url, name string) (io.ReadCloser, int64, error) {
	folder, err := store.Open(ctx, url)
	if err != nil {
		return nil, 0, err
	}
	reader, err := folder.NewReader(ctx, name)
	if err != nil {
		return nil, 0, err
	}
	return reader, reader.Size(), nil
}

func openInFolder(dir, name string) (io.ReadCloser, int64, error) {
	file, err := os.OpenInRoot(dir, name)
	if err != nil {
		return nil, 0, err
	}
	seen, err := stampOfFile(file)
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, seen.size, nil
}

func checkShardOfPart(from, name string, has, size int64, err error) error {
	if err == nil && has != size {
		err = fmt.Errorf("it has %d bytes, the manifest says %d", has, size)
	}
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot take %s from the part %s: %w\nhint: copy the part again, or build it again", name, store.Redact(from), err)
}

// IsNoDataset reports whether [ReadManifest] failed because there is no manifest of ours, not
// because one is damaged or out of reach.
func IsNoDataset(err error) bool {
	return errors.Is(err, errNotManifest) || errors.Is(err, fs.ErrNotExist)
}

// CheckStored fails unless all files of the dataset or part at out, whose manifest this is, are
// sound. In a bucket, which keeps checksums of its own, they need only be there.
func CheckStored(ctx context.Context, out string, m *Manifest) error {
	if store.IsURL(out) {
		return checkPresent(ctx, out, m)
	}
	dataset, err := openManifest(out, m)
	if err != nil {
		return err
	}
	defer dataset.Release()
	return dataset.Verify(ctx, func(int64) {})
}

// checkPresent fails unless every file that the manifest names is there, and each shard has its size.
func checkPresent(ctx context.Context, out string, m *Manifest) error {
	if !store.IsURL(out) {
		return checkFiles(out, m)
	}
	folder, err := store.Open(ctx, out)
	if err != nil {
		return err
	}
	objects, err := folder.List(ctx, "")
	if err != nil {
		return err
	}
	sizes := map[string]int64{}
	for _, object := range objects {
		sizes[object.Name] = object.Size
	}
	for _, split := range m.Splits {
		for _, shard := range split.Shards {
			if name := shardPath(split.Name, shard.Hash); sizes[name] != shard.Bytes {
				return fmt.Errorf("%s/%s is missing, or lacks the %d bytes that the manifest says%s", folder, name, shard.Bytes, copyAgain)
			}
		}
	}
	if m.Tokenizer != nil {
		_, err = ReadTokenizer(out, m.Tokenizer)
	}
	return err
}
