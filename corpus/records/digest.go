package records

import (
	"context"
	"io"
	"math"
)

// Digest returns what [Reader.Digest] would, for a source that is repeatable.
func (s Source) Digest(ctx context.Context) (string, error) {
	if stamp, err := s.stamp(); stamp != "" || err != nil {
		return stamp, err
	}
	return s.DigestOfStart(ctx, math.MaxInt64)
}

// DigestOfStart returns the digest that a local file had when it ended after size bytes.
func (s Source) DigestOfStart(ctx context.Context, size int64) (string, error) {
	return s.hash(ctx, func(stored storage) io.Reader { return stored.Range(0, size) })
}

// Sample returns a digest of a few blocks of the whole file, the same wherever it is stored.
func (s Source) Sample(ctx context.Context) (string, error) {
	const blocks, blockBytes = 4, 4 << 10
	return s.hash(ctx, func(stored storage) io.Reader {
		if stored.Size() <= blocks*blockBytes {
			return stored.Range(0, blocks*blockBytes)
		}
		pieces := make([]io.Reader, blocks)
		for i := range pieces {
			pieces[i] = io.NewSectionReader(stored, scale(stored.Size()-blockBytes, int64(i), blocks-1), blockBytes)
		}
		return io.MultiReader(pieces...)
	})
}

func (s Source) hash(ctx context.Context, choose func(storage) io.Reader) (string, error) {
	stored, err := s.open()
	if err != nil {
		return "", s.describe(err)
	}
	defer stored.Close()
	stream := choose(stored)
	m, buffer := newMeter(stream, nil), buffers.Get().(*[chunkBytes]byte)
	defer buffers.Put(buffer)
	for ctx.Err() == nil {
		if _, err := m.Read(buffer[:]); isEnd(err) {
			return m.digest(), nil
		} else if err != nil {
			return "", s.describe(err)
		}
	}
	return "", context.Cause(ctx)
}
