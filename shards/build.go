package shards

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
)

const (
	defaultShardTokens = 128 << 20
	// maxWaitingBytes ends a shard once its columns that wait in memory are this large.
	maxWaitingBytes = 32 << 20
	maxSplits       = 64
)

// A Build writes one dataset. Nothing appears in its folder before [Build.Commit], and a dataset
// that is already there stays whole until then. It is for one goroutine.
type Build struct {
	// ShardTokens is the size at which a shard ends. It never changes a batch.
	ShardTokens int64
	// Compression is "" or "zstd". It never changes a batch or a fingerprint.
	Compression string

	stage       *stage
	overwrite   bool
	splits      []*SplitWriter
	largestID   uint32
	classes     map[string]uint32
	classNames  []string
	classHashes []uint64
}

// Begin starts a build into dir, and waits while another process builds there. It refuses a
// folder that is neither empty nor a dataset. The caller must call [Build.Close].
func Begin(ctx context.Context, dir string, overwrite bool) (*Build, error) {
	stage, err := newStage(ctx, dir)
	if err != nil {
		return nil, err
	}
	return &Build{ShardTokens: defaultShardTokens, stage: stage, overwrite: overwrite, classes: map[string]uint32{}}, nil
}

// Existing returns the manifest of the dataset that is already in the folder, if all its files
// are there. A caller that finds its own recipe in it has nothing to do.
func (b *Build) Existing() *Manifest {
	manifest, err := ReadManifest(b.stage.out)
	if err != nil || checkFiles(b.stage.out, manifest) != nil {
		return nil
	}
	return manifest
}

// CheckOverwrite fails if committing would replace a dataset without leave to do so.
func (b *Build) CheckOverwrite() error {
	if b.stage.replaces && !b.overwrite {
		return fmt.Errorf("%s already holds a dataset\nhint: pass --overwrite to replace it, or choose another --out", b.stage.out)
	}
	return nil
}

// Split adds a split whose examples carry these fields. Splits keep the order of these calls.
func (b *Build) Split(name string, fields ...Field) (*SplitWriter, error) {
	if err := b.CheckOverwrite(); err != nil {
		return nil, err
	}
	if !splitName().MatchString(name) || strings.EqualFold(name, ManifestName) {
		return nil, fmt.Errorf("%q cannot name a split\nhint: use up to 64 letters, digits, '_', '.' and '-', starting with a letter or digit", name)
	}
	if len(b.splits) == maxSplits {
		return nil, fmt.Errorf("a dataset holds at most %d splits\nhint: build several datasets", maxSplits)
	}
	for _, other := range b.splits {
		// Some file systems ignore case.
		if strings.EqualFold(other.entry.Name, name) {
			return nil, fmt.Errorf("the splits %q and %q would share a folder\nhint: rename one", other.entry.Name, name)
		}
	}
	writer := &SplitWriter{build: b, dir: filepath.Join(b.stage.data, name), entry: SplitEntry{Name: name}}
	for _, field := range knownFields {
		if slices.Contains(fields, field) {
			writer.entry.Fields = append(writer.entry.Fields, field)
		}
	}
	b.splits = append(b.splits, writer)
	return writer, writeError(os.Mkdir(writer.dir, 0o777))
}

// shardDone is told of each shard that has become durable under its final name.
func (b *Build) shardDone(split string, shard ShardEntry) error { return nil }

// Class returns the number that stands for a label in this build's examples. Numbers count up
// from 0 in order of first appearance. The name is what enters the fingerprint.
func (b *Build) Class(name []byte) (uint32, error) {
	if class, ok := b.classes[string(name)]; ok {
		return class, nil
	}
	if len(b.classNames) == MaxClasses {
		return 0, fmt.Errorf("the labels have more than %d different values\nhint: check that --label names the right column", MaxClasses)
	}
	class, owned := uint32(len(b.classNames)), string(name)
	b.classes[owned] = class
	b.classNames = append(b.classNames, owned)
	b.classHashes = append(b.classHashes, xxh3.Hash(name))
	return class, nil
}

// ClassNames lists the names given to [Build.Class], by number. The caller must not change it.
func (b *Build) ClassNames() []string { return b.classNames }

// Commit publishes the dataset. classMap gives the dataset's class for each number from
// [Build.Class]. tokenizerFiles are stored if meaning has a tokenizer.
func (b *Build) Commit(meaning Meaning, classMap []uint32, tokenizerFiles map[string][]byte) (*Manifest, error) {
	if len(classMap) != len(b.classNames) {
		return nil, fmt.Errorf("the class map has %d entries for %d classes", len(classMap), len(b.classNames))
	}
	m := &Manifest{Format: formatName, Version: Version, Features: []string{}, Meaning: meaning, LargestID: b.largestID}
	if len(classMap) > 0 {
		m.ClassMaps = [][]uint32{classMap}
	}
	for _, split := range b.splits {
		if err := split.finishShard(); err != nil {
			return nil, err
		}
		for _, field := range split.entry.Fields {
			if !slices.Contains(m.Features, string(field)) {
				m.Features = append(m.Features, string(field))
			}
		}
		if len(classMap) > 0 {
			for i := range split.entry.Shards {
				split.entry.Shards[i].ClassMap = new(0)
			}
		}
		m.Splits = append(m.Splits, split.entry)
	}
	if m.Tokenizer != nil {
		if err := writeTokenizer(b.stage.data, m.Tokenizer, tokenizerFiles); err != nil {
			return nil, writeError(err)
		}
	}
	if err := m.validate(); err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", b.stage.out, err)
	}
	return m, writeError(b.stage.publish(m))
}

// Close discards whatever was not committed, and lets the next build of the folder start.
func (b *Build) Close() error {
	for _, split := range b.splits {
		if split.shard != nil {
			_ = split.shard.file.Close()
		}
	}
	return b.stage.close()
}
