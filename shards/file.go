package shards

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"sync/atomic"

	"github.com/edsrzf/mmap-go"
)

// A file can be mapped, and is whenever a [Reader] needs it.
type file struct {
	id   uint32
	path string // absolute, or an address
	// A shard is opened as name within its folder. Its header gives its columns.
	folder folder
	name   string
	entry  *ShardEntry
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

func (f *file) size() int64 {
	if f.entry != nil {
		return f.entry.Bytes
	}
	return f.seen.size
}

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
	// mirror is nil for a file on this machine.
	mirror     *mirror
	lastMarked atomic.Int64
	sweeper    sweeper

	poolEntry
}

func (f *file) open() (*os.File, error) {
	if f.entry != nil {
		return os.OpenInRoot(f.folder.path, f.name)
	}
	return os.Open(f.path)
}

func (f *file) mapIn(ctx context.Context) (*mapping, error) {
	if f.folder.store != nil {
		return useCache(func(c *cache) (*mapping, error) { return f.mapMirror(ctx, c) })
	}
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
			m.close()
			return nil, err
		}
	}
	return m, nil
}

func (m *mapping) close() {
	if m.mirror == nil {
		_ = m.data.Unmap()
		return
	}
	if m.mirror.whole != nil {
		_ = m.mirror.whole.Unmap()
	}
	_ = m.mirror.handle.Close()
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

// state reports whether the mapped bytes can still be what they were when mapped, and whether the
// mapping is worth keeping.
func (m *mapping) state() (intact, keep bool) {
	if m.mirror == nil {
		intact = m.intact()
		return intact, intact
	}
	m.markUse()
	intact, keep = m.mirrorState()
	return intact, intact && keep
}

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

// A damageError is bytes of a file that cannot be right.
type damageError struct {
	file *file
	what string
}

func (e *damageError) Error() string { return e.file.path + " " + e.what + copyAgain }

func (f *file) damaged(format string, args ...any) error {
	return &damageError{f, "is damaged: " + fmt.Sprintf(format, args...)}
}

func (m *mapping) damaged(format string, args ...any) error { return m.file.damaged(format, args...) }

// checkBlock fails unless the block at an offset has the checksum at the start of checksums.
func (f *file) checkBlock(block, checksums []byte, offset int64) error {
	if crc32.Checksum(block[:blockSize], castagnoli()) != binary.LittleEndian.Uint32(checksums) {
		return f.damaged("the block at byte %d fails its checksum", offset)
	}
	return nil
}

// columnsIn decodes the file's header, which must be that of the shard that the manifest names.
func (f *file) columnsIn(header []byte, size int64) (map[string]column, error) {
	hash, named, err := decodeHeader(header, size)
	switch {
	case err != nil:
		return nil, f.damaged("it %s", err)
	case f.entry != nil && hash != f.entry.Hash:
		return nil, &damageError{f, "was overwritten by another shard, " + shardPath("", hash)}
	}
	return named, nil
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
	named, err := m.file.columnsIn(m.data[:blockSize], int64(blocks*blockSize))
	if err != nil {
		return err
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
	if m.tokens.count != entry.Tokens || m.offsets.count != entry.Examples+1 {
		return m.damaged("its header and the manifest disagree")
	}
	for name, c := range named {
		if !hasItsWidth(name, c.width) {
			return m.damaged("its column %q has values of %d bytes", name, c.width)
		}
	}
	return nil
}

func (m *mapping) isChecked(block int64) bool {
	word := uint64(block) >> 6
	return word < uint64(len(m.checked)) && m.checked[word].Load()&(1<<(block&63)) != 0
}

func (m *mapping) checkBlock(block int64) error {
	if err := m.file.checkBlock(m.data[block*blockSize:], m.checksums[block*checksumSize:], block*blockSize); err != nil {
		return err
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
