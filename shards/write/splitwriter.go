package write

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/bits"
	"path/filepath"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/tokenfeed/tokenfeed/internal/arrays"
	"github.com/tokenfeed/tokenfeed/shards/format"
	"github.com/tokenfeed/tokenfeed/shards/internal/bitpack"
	"github.com/tokenfeed/tokenfeed/shards/internal/origins"
	"github.com/tokenfeed/tokenfeed/shards/internal/shardfile"
)

// A SplitWriter appends examples to one split. All writers of a [Build] share one goroutine.
type SplitWriter struct {
	build     *Build
	dir       string
	entry     format.SplitEntry
	tokenBits int  // of the open shard. It only grows.
	copying   bool // shards end where those of another dataset do
	largestID uint32
	codecs    shardfile.Compressor

	// The open shard. Its tokens go straight to the file, and the other columns wait in memory.
	shard         *shardfile.Writer
	counts        format.ShardEntry
	offsets       []uint32
	fields        []fieldBuffer
	kept          keptBuffer
	origins       origins.Encoder
	bufferedBytes int
	hashes        []uint64 // scratch
}

// A fieldBuffer holds one field of the open shard's examples.
type fieldBuffer struct {
	*format.Column
	data []byte
	ends []uint32 // 0, then where in data each example's list ends
}

// Add appends a copy of the example.
func (w *SplitWriter) Add(example *format.Example) error {
	var largest uint32
	for _, id := range example.Tokens {
		largest = max(largest, id)
	}
	if largest > format.MaxID {
		return fmt.Errorf("token id %d is over the limit of %d", largest, format.MaxID)
	}
	if len(example.Tokens) > format.MaxExampleTokens {
		return fmt.Errorf("an example of %d tokens is over the limit of %d",
			len(example.Tokens), format.MaxExampleTokens)
	}
	w.build.largestID, w.largestID = max(w.build.largestID, largest), max(w.largestID, largest)
	widens := w.bitsFor(largest) > w.tokenBits
	if widens {
		w.tokenBits = 16
		if largest > math.MaxUint16 {
			// An append or a copy already knows of larger ids, so it need not end a shard again for each bit.
			w.tokenBits = w.bitsFor(w.build.largestID)
		}
	}
	if widens || w.shard == nil || w.full() {
		if err := w.startShard(); err != nil {
			return err
		}
	}
	hash, err := w.addFields(example, xxh3.Hash(arrays.Cast[byte](example.Tokens)))
	if err != nil {
		return err
	}
	w.addOrigin(example.Origin)
	w.shard.Write(example.Tokens)
	w.counts.Examples++
	w.counts.Tokens += int64(len(example.Tokens))
	w.counts.Longest = max(w.counts.Longest, len(example.Tokens))
	w.counts.Fingerprint = w.counts.Fingerprint.Add(hash)
	w.offsets = append(w.offsets, uint32(w.counts.Tokens))
	return w.build.writeError(w.shard.Err)
}

// bitsFor gives the bits in which a shard stores ids up to largest.
func (w *SplitWriter) bitsFor(largest uint32) int {
	switch needed := bits.Len32(largest); {
	case needed <= 16:
		return 16
	case needed <= bitpack.MaxWidth && w.build.Compression == "": // zstd finds no repeats among shifted bits
		return needed
	}
	return 32
}

func (w *SplitWriter) addOrigin(origin format.Origin) {
	if w.counts.Examples == 0 && origin.Line > 0 {
		w.counts.Origins = &format.ShardOrigins{FirstFile: origin.File}
	}
	if stored := w.counts.Origins; stored != nil {
		w.origins.Add(format.Origin{File: origin.File - stored.FirstFile, Line: origin.Line})
	}
}

// addFields stores the example's fields, and chains each onto the hash of its tokens.
func (w *SplitWriter) addFields(example *format.Example, hash uint64) (uint64, error) {
	for i := range w.fields {
		f := &w.fields[i]
		if f.Shape == format.Cells {
			chained, size, err := w.kept.add(example.Kept, hash)
			if err != nil {
				return 0, err
			}
			hash, w.bufferedBytes = chained, w.bufferedBytes+size
			continue
		}
		data := example.Bytes(f.Name)
		if !f.fits(data, len(example.Tokens)) {
			return 0, fmt.Errorf("an example of %d tokens cannot have this %s, of %d bytes",
				len(example.Tokens), f.Name, len(data))
		}
		if len(data) == 4 { // the usual case, which needs no call to copy
			f.data = append(f.data, data[0], data[1], data[2], data[3])
		} else {
			f.data = append(f.data, data...)
		}
		w.bufferedBytes += len(data)
		if f.Shape == format.ListPerExample {
			f.ends = append(f.ends, uint32(len(f.data)))
			w.bufferedBytes += 4
		}
		switch f.Hash {
		case format.HashValues:
			hash = xxh3.HashSeed(data, hash)
		case format.HashClassNames, format.HashClassSet:
			hash = xxh3.HashSeed(w.classHashes(arrays.Cast[uint32](data), f.Hash), hash)
		case format.HashNothing:
		}
	}
	return hash, nil
}

// fits reports whether data can be the field's values for an example of this many tokens.
func (f *fieldBuffer) fits(data []byte, tokens int) bool {
	switch {
	case f.Shape == format.PerToken:
		return len(data) == tokens*int(f.Type.Size)
	case f.Encoding == format.TokenIndex:
		return len(data) == 4 && int(binary.LittleEndian.Uint32(data)) <= tokens
	}
	return len(data) == int(f.Type.Size) || f.Shape == format.ListPerExample
}

// writeTo encodes the buffer in place, and adds its columns to the shard. narrow says that class numbers
// fit in 2 bytes.
func (f *fieldBuffer) writeTo(shard *shardfile.Writer, narrow bool) {
	numbers := arrays.Cast[uint32](f.data)
	if f.Encoding == format.ClassPlusOne {
		for i := range numbers {
			numbers[i]++ // NoTag wraps around to 0
		}
	}
	shard.StartColumn(f.Column, narrow && f.Type.Narrows)
	if f.Type.Narrows {
		shard.Write(numbers)
	} else {
		shard.WriteBytes(f.data)
	}
	if f.Shape == format.ListPerExample {
		for i := range f.ends {
			f.ends[i] /= uint32(f.Type.Size)
		}
		shard.StartColumn(&format.Columns[f.OffsetsIndex()], false)
		shard.Write(f.ends)
	}
}

// classHashes returns what stands for these classes in the fingerprint. It is valid until the next call.
func (w *SplitWriter) classHashes(classes []uint32, hashing format.Hashing) []byte {
	if len(classes) == 1 && classes[0] != format.NoTag {
		return arrays.Cast[byte](w.build.classHashes[classes[0]:][:1])
	}
	w.hashes = arrays.Resize(w.hashes, len(classes))
	for i, class := range classes {
		w.hashes[i] = 0
		if class != format.NoTag {
			w.hashes[i] = w.build.classHashes[class]
		}
	}
	if hashing == format.HashClassSet {
		slices.Sort(w.hashes)
		w.hashes = slices.Compact(w.hashes)
	}
	return arrays.Cast[byte](w.hashes)
}

func (w *SplitWriter) full() bool {
	return !w.copying &&
		(w.counts.Tokens >= w.build.ShardTokens || w.bufferedBytes+4*len(w.offsets) >= maxBufferedBytes)
}

func (w *SplitWriter) startShard() error {
	if err := w.finishShard(); err != nil {
		return err
	}
	shard, err := shardfile.NewWriter(filepath.Join(w.dir, "partial"))
	if err != nil {
		return w.build.writeError(err)
	}
	shard.StartTokens(w.tokenBits)
	w.shard, w.counts = shard, format.ShardEntry{TokenBits: w.tokenBits}
	w.offsets = append(w.offsets[:0], 0)
	for i := range w.fields {
		f := &w.fields[i]
		f.data = f.data[:0]
		f.ends = append(f.ends[:0], 0)
	}
	w.bufferedBytes = 4 // a list's first offset
	return nil
}

func (w *SplitWriter) finishShard() (err error) {
	shard := w.shard
	if shard == nil {
		return nil
	}
	w.shard = nil
	shard.StartColumn(&format.Columns[format.OffsetsColumn], false)
	shard.Write(w.offsets)
	for _, f := range w.fields {
		if f.Shape == format.Cells {
			w.counts.Kept = w.kept.writeTo(shard)
		} else {
			f.writeTo(shard, len(w.build.classNames) <= math.MaxUint16)
		}
	}
	if w.counts.Origins != nil {
		shard.StartColumn(format.Origins.Column(), false)
		shard.WriteBytes(w.origins.Finish())
	}
	w.counts.Compression = w.build.Compression
	if w.counts.Compression == format.Zstd {
		if shard, err = w.codecs.Compress(shard); err != nil {
			return w.build.writeError(err)
		}
	}
	if w.counts.Hash, w.counts.Bytes, err = shard.Finish(); err != nil {
		return w.build.writeError(err)
	}
	w.entry.Shards = append(w.entry.Shards, w.counts)
	return w.build.shardDone(w.entry.Name, w.counts)
}

// writeError does not blame the disk for files that are gone because the build has lost its lock.
func (b *Build) writeError(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return cmp.Or(b.destination.checkLock(), writeError(err))
	}
	return writeError(err)
}

func writeError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w\nhint: check the disk's free space and permissions, then build again", err)
}
