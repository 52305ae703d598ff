package shards

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/zeebo/xxh3"
)

// Digest hashes every byte of other tools' files, whose fingerprint is only a sample. It reads them
// once, and keeps the result in the cache. For shards, whose fingerprint covers all, it is empty.
func (d *Dataset) Digest(ctx context.Context) (string, error) {
	if d.Revision == "" {
		return "", nil
	}
	list, err := Derive(ctx, "digest 1 "+d.CacheKey(d.Splits[0]), 8, func(w *ListWriter) error {
		hash, buffer := xxh3.New(), make([]byte, 1<<20)
		for _, f := range d.files {
			if err := f.hashInto(ctx, hash, buffer); err != nil {
				return err
			}
		}
		w.Append(hash.Sum64() >> 1)
		return nil
	})
	if err != nil {
		return "", err
	}
	var reader Reader
	digest := []int64{0}
	err = reader.Read(func() error { return reader.Lookup(list, digest) })
	return fmt.Sprintf("%016x", digest[0]), err
}

func (f *file) hashInto(ctx context.Context, hash *xxh3.Hasher, buffer []byte) error {
	handle, err := f.open()
	if err != nil {
		return f.missing(err)
	}
	defer handle.Close()
	for n := 0; err == nil; {
		if err = ctx.Err(); err == nil {
			n, err = handle.Read(buffer)
			_, _ = hash.Write(buffer[:n])
		}
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	now, err := stampOfFile(handle)
	if err != nil {
		return err
	}
	return f.checkStamp(now)
}
