package shards

import (
	"context"
	"fmt"
	"math"
)

// Copy writes and commits the dataset at from, whose manifest this is, with the build's
// compression. progress is told how many examples and stored bytes each step covered.
func (b *Build) Copy(ctx context.Context, from string, m *Manifest, progress func(examples, bytes int64)) (*Manifest, error) {
	source, err := openManifest(ctx, from, m)
	if err != nil {
		return nil, err
	}
	defer source.Release()
	tokenizerFiles, err := source.TokenizerFiles(ctx)
	if err != nil {
		return nil, err
	}
	// The examples come with the dataset's own class numbers, which are stored as they are.
	if m.Labels != nil && m.Labels.Type != LabelFloat {
		b.classNames, b.classHashes = m.Labels.AllNames(), make([]uint64, m.Labels.Count)
	}
	b.ShardTokens, b.largestID = math.MaxInt64, m.LargestID
	for i, entry := range m.Splits {
		writer, err := b.Split(entry.Name, entry.Fields...)
		if err == nil {
			err = writer.copyShards(ctx, source.Splits[i], entry.Shards, progress)
		}
		if err != nil {
			return nil, err
		}
	}
	return b.commit(&Manifest{Format: formatName, Meaning: m.Meaning}, nil, tokenizerFiles)
}

// copyShards keeps each shard's bounds, which states from before an append point at. It also keeps
// each one's fingerprint, which hashed the classes as the input spelled them.
func (w *SplitWriter) copyShards(ctx context.Context, split *Split, shards []ShardEntry, progress func(examples, bytes int64)) error {
	const step = 4096
	at := 0
	return split.EachExample(ctx, func(example *Example) error {
		if err := w.Add(example); err != nil {
			return err
		}
		if len(w.entry.Shards) != at {
			return fmt.Errorf("the shards of the split %q are not cut as this tokenfeed cuts them\nhint: build the dataset from its inputs", split.Name)
		}
		old, done := &shards[at], w.counts.Examples
		if done%step == 0 || done == old.Examples {
			before := (done - 1) / step * step
			progress(done-before, int64(float64(old.Bytes)*float64(done-before)/float64(old.Examples)))
		}
		if done < old.Examples {
			return nil
		}
		w.counts.Fingerprint, at = old.Fingerprint, at+1
		return w.finishShard()
	})
}

// Compression reports whether some of the shards are compressed, and whether some are not.
func (m *Manifest) Compression() (compressed, plain bool) {
	for _, split := range m.Splits {
		for _, shard := range split.Shards {
			compressed, plain = compressed || shard.Compression != "", plain || shard.Compression == ""
		}
	}
	return compressed, plain
}
