package shards

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/edsrzf/mmap-go"
)

// A file can be mapped, and is whenever a [Reader] needs it.
type file struct {
	id   uint32
	path string // absolute
	// A shard is opened as name within root. Its header gives its columns.
	root, name string
	entry      *ShardEntry
	// A derived file is checksummed like a shard. It stays mapped, since the cache may delete it.
	derived bool
	// Another tool's file has no checksums, so it must stay just as it was when first seen.
	seen    stamp
	columns columns

	current *mapping // guarded by the pool's lock
}

// columns are the places of what a file holds.
type columns struct {
	tokens, offsets, boundary, lossMask, class, classOffsets, value, tags, kept column
	// A Megatron index has these three, where others have offsets.
	documents, pointers, lengths column
}

var lastFileID atomic.Uint32

func newFile(path string) *file { return &file{id: lastFileID.Add(1), path: path} }

func (f *file) checksummed() bool { return f.entry != nil || f.derived }

// A mapping is one file in memory. Its data is read-only, and valid only while it is pinned.
type mapping struct {
	columns
	file  *file
	data  mmap.MMap
	stamp stamp
	// checksums is the trailing table, or nil. checked has a bit for each block found sound, or
	// is nil if blocks must be checked at every read.
	checksums []byte
	checked   []atomic.Uint64
	warmth    atomic.Int32
	// framed lists the compressed columns, by offset. A block's number in the frame cache is its
	// own plus frameNumbers.
	framed       []*framedColumn
	frameNumbers int64

	poolEntry
}

func (f *file) open() (*os.File, error) {
	if f.root != "" {
		return os.OpenInRoot(f.root, f.name)
	}
	return os.Open(f.path)
}

func (f *file) mapIn() (*mapping, error) {
	handle, err := f.open()
	if err != nil {
		return nil, f.missing(err)
	}
	defer handle.Close()
	m := &mapping{file: f, columns: f.columns}
	if m.stamp, err = stampOfFile(handle); err != nil {
		return nil, f.missing(err)
	}
	if err := f.checkStamp(m.stamp); err != nil {
		return nil, err
	}
	if m.data, err = mmap.MapRegion(handle, int(m.stamp.size), mmap.RDONLY, 0, 0); err != nil {
		return nil, fmt.Errorf("cannot map %s: %w\nhint: check \"ulimit -v\", and that the file system supports mmap", f.path, err)
	}
	adviseRandom(m.data)
	if f.checksummed() {
		if err := guard(m.readHeader); err != nil {
			_ = m.data.Unmap()
			return nil, err
		}
	}
	return m, nil
}

func (f *file) missing(err error) error {
	return fmt.Errorf("%s is missing: %w\nhint: put it back; if the dataset was rebuilt, open it again", f.path, errors.Unwrap(err))
}

// checkStamp fails if a file with this stamp cannot be the one that was opened.
func (f *file) checkStamp(now stamp) error {
	switch {
	case f.entry != nil && now.size != f.entry.Bytes:
		return fmt.Errorf("%s has %d bytes, the manifest says %d%s", f.path, now.size, f.entry.Bytes, copyAgain)
	case f.checksummed():
		return nil
	case now.size != f.seen.size:
		return fmt.Errorf("%s changed from %d to %d bytes while in use\nhint: restore it, or open it again", f.path, f.seen.size, now.size)
	case !now.sameContent(f.seen):
		return fmt.Errorf("%s was modified or replaced while in use\nhint: open it again", f.path)
	}
	return nil
}

// intact reports whether the mapped bytes can still be what they were when mapped.
func (m *mapping) intact() bool {
	now, err := stampOfPath(m.file.path)
	switch {
	case m.file.derived:
		// The cache marks use by a file's time, and removes files that may be in use.
		return err != nil || now.inode != m.stamp.inode || now.size == m.stamp.size
	case m.file.checksummed():
		// Any doubt costs only a second check of the blocks.
		return err == nil && now == m.stamp
	}
	return err == nil && now.sameContent(m.stamp)
}

func (m *mapping) damaged(format string, args ...any) error {
	return fmt.Errorf("%s is damaged: %s%s", m.file.path, fmt.Sprintf(format, args...), copyAgain)
}

func (m *mapping) readHeader() error {
	blocks := len(m.data) / (blockSize + checksumSize)
	if blocks == 0 || len(m.data)%(blockSize+checksumSize) != 0 {
		return m.damaged("%d bytes are not whole blocks", len(m.data))
	}
	m.checksums = m.data[blocks*blockSize:]
	adviseSoon(m.data, int64(blocks*blockSize), int64(len(m.data)))
	if err := m.checkBlock(0); err != nil {
		return err
	}
	hash, named, err := decodeHeader(m.data[:blockSize], int64(blocks*blockSize))
	if err != nil {
		return m.damaged("it %s", err)
	}
	if !m.placeFramed(named) {
		return m.damaged("it lacks the frames of a compressed column")
	}
	m.columns = columns{
		tokens: named[columnTokens], offsets: named[columnOffsets], classOffsets: named[columnClassOffsets],
		boundary: named[string(FieldBoundary)], lossMask: named[string(FieldLossMask)],
		class: named[string(FieldClass)], value: named[string(FieldValue)],
		tags: named[string(FieldTags)], kept: named[string(FieldKept)],
	}
	if classes, ok := named[string(FieldClasses)]; ok {
		m.class = classes
	}
	entry := m.file.entry
	if entry == nil {
		return nil
	}
	if hash != entry.Hash {
		return fmt.Errorf("%s was overwritten by another shard, %s%s", m.file.path, filepath.Base(shardPath("", hash)), copyAgain)
	}
	if m.tokens.count != entry.Tokens || m.offsets.count != entry.Examples+1 || m.offsets.width != 4 || m.tokens.width != 2 && m.tokens.width != 4 {
		return m.damaged("its header and the manifest disagree")
	}
	return nil
}

func (m *mapping) isChecked(block int64) bool {
	word := uint64(block) >> 6
	return word < uint64(len(m.checked)) && m.checked[word].Load()&(1<<(block&63)) != 0
}

func (m *mapping) checkBlock(block int64) error {
	want := binary.LittleEndian.Uint32(m.checksums[block*checksumSize:])
	if crc32.Checksum(m.data[block*blockSize:][:blockSize], castagnoli()) != want {
		return m.damaged("the block at byte %d fails its checksum", block*blockSize)
	}
	if m.checked != nil {
		m.checked[block>>6].Or(1 << (block & 63))
	}
	return nil
}

// unsigned reads the value of this width at a byte offset.
func (m *mapping) unsigned(offset, width int64) uint64 { return unsigned(m.data[offset:][:width]) }

// unsigned reads a value of 2, 4 or 8 bytes.
func unsigned(value []byte) uint64 {
	switch len(value) {
	case 4:
		return uint64(binary.LittleEndian.Uint32(value))
	case 2:
		return uint64(binary.LittleEndian.Uint16(value))
	}
	return binary.LittleEndian.Uint64(value)
}
