package shards

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"github.com/zeebo/xxh3"
)

// MaxExampleTokens bounds one example.
const MaxExampleTokens = 1 << 30

// NoTag marks a token that has no class.
const NoTag = math.MaxUint32

// An Example is one stored record. Only the members named by its split's fields are stored.
type Example struct {
	// Tokens is the whole example, with the template's fixed tokens.
	Tokens []uint32
	// Boundary is the index in Tokens at which a pair's second segment starts.
	Boundary int
	// LossMask has a 1 for each token that is to be predicted, and a 0 for each other.
	LossMask []byte
	// Class and Classes hold numbers from [Build.Class].
	Class   uint32
	Classes []uint32
	Value   float32
	// Tags has a number from [Build.Class], or [NoTag], for each token.
	Tags []uint32
	// Kept has a number for each of [Meaning.Kept].
	Kept []float64
}

// A SplitWriter appends examples to one split. All writers of a [Build] share one goroutine.
type SplitWriter struct {
	build     *Build
	dir       string
	entry     SplitEntry
	wide      bool // an id has needed 4 bytes
	largestID uint32
	codecs    compressor

	// The open shard. Its tokens go straight to the file, and the other columns wait here.
	shard        *shardWriter
	counts       ShardEntry
	offsets      []uint32
	boundaries   []uint32
	lossMask     []byte
	classes      []uint32
	classOffsets []uint32
	values       []uint32
	tags         []uint32 // one more than each class, and 0 for none
	kept         []uint32 // the halves of each number
	hashes       []uint64 // scratch
}

// Add appends a copy of the example.
func (w *SplitWriter) Add(example *Example) error {
	var largest uint32
	for _, id := range example.Tokens {
		largest = max(largest, id)
	}
	if largest > MaxID {
		return fmt.Errorf("token id %d is over the limit of %d", largest, MaxID)
	}
	if len(example.Tokens) > MaxExampleTokens {
		return fmt.Errorf("an example of %d tokens is over the limit of %d", len(example.Tokens), MaxExampleTokens)
	}
	w.build.largestID, w.largestID = max(w.build.largestID, largest), max(w.largestID, largest)
	if widens := largest > math.MaxUint16 && !w.wide; widens || w.shard == nil || w.full() {
		w.wide = w.wide || widens
		if err := w.startShard(); err != nil {
			return err
		}
	}
	hash, err := w.addFields(example, xxh3.Hash(Cast[byte](example.Tokens)))
	if err != nil {
		return err
	}
	w.shard.write(example.Tokens)
	w.counts.Examples++
	w.counts.Tokens += int64(len(example.Tokens))
	w.counts.Longest = max(w.counts.Longest, len(example.Tokens))
	w.counts.Fingerprint = w.counts.Fingerprint.add(hash)
	w.offsets = append(w.offsets, uint32(w.counts.Tokens))
	return writeError(w.shard.err)
}

// addFields stores the example's fields, and chains each onto the hash of its tokens.
func (w *SplitWriter) addFields(example *Example, hash uint64) (uint64, error) {
	for _, field := range w.entry.Fields {
		var value []byte
		switch field {
		case FieldBoundary:
			if example.Boundary < 0 || example.Boundary > len(example.Tokens) {
				return 0, fmt.Errorf("a boundary at %d lies outside its example of %d tokens", example.Boundary, len(example.Tokens))
			}
			w.boundaries = append(w.boundaries, uint32(example.Boundary))
			value = Cast[byte](w.boundaries[len(w.boundaries)-1:])
		case FieldLossMask:
			if len(example.LossMask) != len(example.Tokens) {
				return 0, fmt.Errorf("a loss mask of %d values belongs to %d tokens", len(example.LossMask), len(example.Tokens))
			}
			w.lossMask = append(w.lossMask, example.LossMask...)
			value = example.LossMask
		case FieldClass:
			w.classes = append(w.classes, example.Class)
			value = Cast[byte](w.build.classHashes[example.Class : example.Class+1])
		case FieldClasses:
			w.classes = append(w.classes, example.Classes...)
			w.classOffsets = append(w.classOffsets, uint32(len(w.classes)))
			w.hashes = w.hashes[:0]
			for _, class := range example.Classes {
				w.hashes = append(w.hashes, w.build.classHashes[class])
			}
			slices.Sort(w.hashes)
			value = Cast[byte](slices.Compact(w.hashes))
		case FieldValue:
			w.values = append(w.values, math.Float32bits(example.Value))
			value = Cast[byte](w.values[len(w.values)-1:])
		case FieldTags:
			if len(example.Tags) != len(example.Tokens) {
				return 0, fmt.Errorf("%d tags belong to %d tokens", len(example.Tags), len(example.Tokens))
			}
			w.hashes = w.hashes[:0]
			for _, class := range example.Tags {
				w.tags, w.hashes = append(w.tags, class+1), append(w.hashes, 0)
				if class != NoTag {
					w.hashes[len(w.hashes)-1] = w.build.classHashes[class]
				}
			}
			value = Cast[byte](w.hashes)
		case FieldKept:
			w.kept = append(w.kept, Cast[uint32](example.Kept)...)
			value = Cast[byte](example.Kept)
		}
		hash = xxh3.HashSeed(value, hash)
	}
	return hash, nil
}

func (w *SplitWriter) full() bool {
	waiting := len(w.lossMask) + 4*(len(w.offsets)+len(w.boundaries)+len(w.classes)+len(w.classOffsets)+len(w.values)+len(w.tags)+len(w.kept))
	return w.counts.Tokens >= w.build.ShardTokens || waiting >= maxWaitingBytes
}

func (w *SplitWriter) startShard() error {
	if err := w.finishShard(); err != nil {
		return err
	}
	shard, err := newShardWriter(filepath.Join(w.dir, "partial"))
	if err != nil {
		return writeError(err)
	}
	width := uint8(2)
	if w.wide {
		width = 4
	}
	shard.startColumn(columnTokens, kindUnsigned, width)
	w.shard, w.counts = shard, ShardEntry{}
	w.offsets, w.classOffsets = append(w.offsets[:0], 0), append(w.classOffsets[:0], 0)
	w.boundaries, w.lossMask, w.classes, w.values = w.boundaries[:0], w.lossMask[:0], w.classes[:0], w.values[:0]
	w.tags, w.kept = w.tags[:0], w.kept[:0]
	return nil
}

func (w *SplitWriter) finishShard() (err error) {
	shard := w.shard
	if shard == nil {
		return nil
	}
	w.shard = nil
	column := func(name string, kind, width uint8, values []uint32) {
		shard.startColumn(name, kind, width)
		shard.write(values)
	}
	classWidth := uint8(4)
	if len(w.build.classNames) <= math.MaxUint16 {
		classWidth = 2
	}
	column(columnOffsets, kindUnsigned, 4, w.offsets)
	for _, field := range w.entry.Fields {
		switch name := string(field); field {
		case FieldBoundary:
			column(name, kindUnsigned, 4, w.boundaries)
		case FieldLossMask:
			shard.startColumn(name, kindUnsigned, 1)
			shard.writeBytes(w.lossMask)
		case FieldClass:
			column(name, kindUnsigned, classWidth, w.classes)
		case FieldClasses:
			column(name, kindUnsigned, classWidth, w.classes)
			column(columnClassOffsets, kindUnsigned, 4, w.classOffsets)
		case FieldValue:
			column(name, kindFloat, 4, w.values)
		case FieldTags:
			column(name, kindUnsigned, classWidth, w.tags)
		case FieldKept:
			column(name, kindFloat, 8, w.kept)
		}
	}
	if w.counts.Compression = w.build.Compression; w.counts.Compression == Zstd {
		if shard, err = w.codecs.compress(shard); err != nil {
			return writeError(err)
		}
	}
	if w.counts.Hash, w.counts.Bytes, err = shard.finish(); err != nil {
		return writeError(err)
	}
	w.entry.Shards = append(w.entry.Shards, w.counts)
	return w.build.shardDone(w.entry.Name, w.counts)
}

func writeError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w\nhint: check the disk's free space and permissions, then build again", err)
}
