package paging

import (
	"context"
	"encoding/binary"
	"fmt"
	"sync/atomic"

	"github.com/edsrzf/mmap-go"

	"github.com/tokenfeed/tokenfeed/internal/cache"
	"github.com/tokenfeed/tokenfeed/internal/disk"
	"github.com/tokenfeed/tokenfeed/shards/format"
	"github.com/tokenfeed/tokenfeed/shards/internal/location"
)

// A Mapping is one file in memory. Its data is read-only, and valid only while it is pinned.
type Mapping struct {
	Layout
	File  *File
	data  mmap.MMap
	stamp disk.Stamp
	// Checksums is the trailing table, or nil. checked has a bit for each block found sound, or
	// is nil if blocks must be checked at every read.
	Checksums []byte
	checked   []atomic.Uint64
	// checkedSince is the modification time of a mirror or a list when checked was last cleared.
	checkedSince atomic.Int64
	residency    atomic.Int32
	// compressed lists the compressed columns, by offset. A block's number in the frame cache is its
	// own plus frameNumbers.
	compressed   []*compressedColumn
	frameNumbers int64
	// mirror is nil for a file on this machine.
	mirror     *mirror
	lastMarked atomic.Int64
	sweeper    sweeper

	poolEntry
}

func (f *File) mapIn(ctx context.Context) (*Mapping, error) {
	if f.Folder.Store != nil {
		return cache.Use(&f.Pager.cache, func(c *cache.Folder) (*Mapping, error) { return f.mapMirror(ctx, c) })
	}
	handle, err := f.Open()
	if err != nil {
		return nil, location.MissingError(f.Path, err)
	}
	defer handle.Close()
	m := &Mapping{File: f, Layout: f.Layout}
	if m.stamp, err = disk.StampOfFile(handle); err != nil {
		return nil, location.MissingError(f.Path, err)
	}
	if err := f.checkStamp(m.stamp); err != nil {
		return nil, err
	}
	if f.Derived {
		cache.HoldList(handle)
	}
	if m.data, err = mmap.MapRegion(handle, int(m.stamp.Size), mmap.RDONLY, 0, 0); err != nil {
		return nil, fmt.Errorf("cannot map %s: %w\n"+
			"hint: check \"ulimit -v\", and that the file system supports mmap", f.Path, err)
	}
	adviseRandom(m.data)
	if f.Checksummed() {
		if err := Guard(m.readHeader); err != nil {
			m.close()
			return nil, err
		}
	}
	return m, nil
}

func (m *Mapping) close() {
	if m.mirror == nil {
		_ = m.data.Unmap()
		return
	}
	if m.mirror.whole != nil {
		_ = m.mirror.whole.Unmap()
	}
	_ = m.mirror.handle.Close()
}

// state reports whether the mapped bytes can still be what they were when mapped, and whether the
// mapping is worth keeping.
func (m *Mapping) state() (intact, keep bool) {
	if m.mirror == nil {
		intact = m.intact()
		return intact, intact
	}
	m.markUse()
	intact, keep = m.mirrorState()
	return intact, intact && keep
}

func (m *Mapping) intact() bool {
	if m.File.Derived {
		return true // the cache may remove a list that is in use, so see recheckIfWritten
	}
	now, err := disk.StampOfPath(m.File.Path)
	if m.File.Checksummed() {
		// Any doubt costs only a second check of the blocks.
		return err == nil && now == m.stamp
	}
	return err == nil && m.File.Unchanged(now)
}

// Damaged returns an error that blames the file's bytes.
func (m *Mapping) Damaged(message string, args ...any) error { return m.File.Damaged(message, args...) }

func (m *Mapping) readHeader() error {
	blocks := len(m.data) / (blockSize + checksumSize)
	if blocks == 0 || len(m.data)%(blockSize+checksumSize) != 0 {
		return m.Damaged("%d bytes are not whole blocks", len(m.data))
	}
	m.Checksums = m.data[blocks*blockSize:]
	adviseSoon(m.data, int64(blocks*blockSize), int64(len(m.data)))
	if err := m.checkBlock(0); err != nil {
		return err
	}
	named, err := m.File.decodeColumns(m.data[:blockSize], int64(blocks*blockSize))
	if err != nil {
		return err
	}
	if !m.placeCompressed(named) {
		return m.Damaged("it lacks the frames of a compressed column")
	}
	for i, c := range format.Columns {
		m.Columns[i] = named[string(c.Name)]
	}
	entry := m.File.Entry
	if entry == nil {
		return nil
	}
	tokens, offsets := m.Columns[format.TokensColumn], m.Columns[format.OffsetsColumn]
	if tokens.Values() != entry.Tokens || tokens.Bits != entry.PackedBits() || offsets.Count != entry.Examples+1 {
		return m.Damaged("its header and the manifest disagree")
	}
	for name, c := range named {
		if i := format.Field(name).Index(); i >= 0 && c.Bits == 0 && !format.Columns[i].Type.Allows(c.Width) {
			return m.Damaged("its column %q has values of %d bytes", name, c.Width)
		}
	}
	return nil
}

func (m *Mapping) isChecked(block int64) bool {
	word := uint64(block) >> 6
	return word < uint64(len(m.checked)) && m.checked[word].Load()&(1<<(block&63)) != 0
}

func (m *Mapping) checkBlock(block int64) error {
	start := block * blockSize
	if err := m.File.checkBlock(m.data[start:], m.Checksums[block*checksumSize:], start); err != nil {
		return err
	}
	if m.checked != nil {
		m.checked[block>>6].Or(1 << (block & 63))
	}
	return nil
}

// Unsigned reads the value of this width at a byte offset.
func (m *Mapping) Unsigned(offset, width int64) uint64 { return Unsigned(m.data[offset:][:width]) }

// Unsigned reads a value of 2, 4 or 8 bytes.
func Unsigned(value []byte) uint64 {
	switch len(value) {
	case 4:
		return uint64(binary.LittleEndian.Uint32(value))
	case 2:
		return uint64(binary.LittleEndian.Uint16(value))
	}
	return binary.LittleEndian.Uint64(value)
}
