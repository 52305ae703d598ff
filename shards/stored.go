package shards

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
)

// IsNoDataset reports whether [ReadManifest] failed because there is no manifest of ours, not
// because one is damaged or out of reach.
func IsNoDataset(err error) bool {
	return errors.Is(err, errNotManifest) || errors.Is(err, fs.ErrNotExist)
}

// CheckStored fails unless all files of the dataset or part at out, whose manifest this is, are
// sound. In a bucket, which keeps checksums of its own, they need only be there.
func CheckStored(ctx context.Context, out string, m *Manifest) error {
	f, err := findAbsolute(ctx, out)
	if err != nil {
		return err
	}
	if f.store != nil {
		return f.checkPresent(ctx, m)
	}
	dataset, err := f.dataset(m)
	if err != nil {
		return err
	}
	defer dataset.Release()
	return dataset.Verify(ctx, func(int64) {})
}

// checkPresent fails unless every file that the manifest names is there, and each shard has its size.
func (f folder) checkPresent(ctx context.Context, m *Manifest) error {
	if m.Tokenizer != nil {
		if _, err := f.readTokenizer(ctx, m.Tokenizer); err != nil {
			return err
		}
	}
	if f.store == nil {
		return f.checkShards(m)
	}
	objects, err := f.store.List(ctx, "")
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
				return fmt.Errorf("%s is missing, or lacks the %d bytes that the manifest says%s", f.join(name), shard.Bytes, copyAgain)
			}
		}
	}
	return nil
}
