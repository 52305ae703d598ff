package shards

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"path"
	"sync"
	"unsafe"
)

// A shard file is whole blocks, then a CRC-32C for each:
//
//	┌─────────┬────────────────┬────────────────┬─────┬────────────────┐
//	│ header  │ column 0       │ column 1       │ ... │ u32 checksums  │
//	│ 1 block │ padded with 0s │ padded with 0s │     │ one a block    │
//	└─────────┴────────────────┴────────────────┴─────┴────────────────┘
const (
	blockShift   = 12
	blockSize    = 1 << blockShift
	checksumSize = 4

	shardMagic  = "TOKSHARD"
	shardSuffix = ".shard"

	columnTokens       = "tokens"
	columnOffsets      = "offsets"
	columnClassOffsets = "classes.offsets"

	// A compressed column has the offset 0, and lies in the two columns that add these to its name.
	suffixZstd, suffixFrames = ".zstd", ".frames"

	kindUnsigned = 'u'
	kindFloat    = 'f'
)

type shardHeader struct {
	Magic   [8]byte
	Version uint32
	Columns uint32
	Hash    [16]byte
}

type columnEntry struct {
	Name   [46]byte
	Kind   uint8
	Width  uint8
	Offset uint64
	Count  uint64
}

func (e columnEntry) name() string { return string(bytes.TrimRight(e.Name[:], "\x00")) }

// storesDifferences says whether each frame of a compressed column holds its first value, and then
// what each adds to the one before.
func storesDifferences(name string) bool { return name == columnOffsets || name == columnClassOffsets }

// hasItsWidth says whether a shard's column may have values of this width.
func hasItsWidth(name string, width int64) bool {
	switch Field(name) {
	case columnTokens, FieldClass, FieldClasses, FieldTags:
		return width == 2 || width == 4
	case columnOffsets, columnClassOffsets, FieldBoundary, FieldValue:
		return width == 4
	case FieldLossMask:
		return width == 1
	case FieldKept:
		return width == 8
	}
	return true
}

func roundUp(size, unit int64) int64 { return (size + unit - 1) / unit * unit }

// A column is a run of equally wide little-endian values in a file.
type column struct {
	offset, count int64
	width         int64
}

var castagnoli = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })

func shardPath(split, hash string) string { return path.Join(split, hash+shardSuffix) }

func encodeHeader(hash [16]byte, columns []columnEntry) []byte {
	header := shardHeader{Magic: [8]byte([]byte(shardMagic)), Version: Version, Columns: uint32(len(columns)), Hash: hash}
	block := make([]byte, blockSize)
	// A shard has far fewer columns than the 63 that fit, so neither call can fail.
	n, _ := binary.Encode(block, binary.LittleEndian, header)
	_, _ = binary.Encode(block[n:], binary.LittleEndian, columns)
	return block
}

// decodeHeader reads the first block of a shard whose blocks take up size bytes.
func decodeHeader(block []byte, size int64) (hash string, columns map[string]column, err error) {
	var header shardHeader
	at, err := binary.Decode(block, binary.LittleEndian, &header)
	if err != nil || string(header.Magic[:]) != shardMagic {
		return "", nil, errors.New("is not a shard")
	}
	columns = map[string]column{}
	for range header.Columns {
		var entry columnEntry
		n, err := binary.Decode(block[at:], binary.LittleEndian, &entry)
		if err != nil {
			return "", nil, fmt.Errorf("claims %d columns", header.Columns)
		}
		at += n
		name, room := entry.name(), uint64(size)
		if entry.Offset == 0 {
			room *= blockSize / 8 // each block of a compressed column takes at least its place in the index
		}
		if max(entry.Offset, entry.Count) > room || entry.Offset%blockSize != 0 || entry.Offset+entry.Count*uint64(entry.Width) > room {
			return "", nil, fmt.Errorf("has its column %q out of bounds", name)
		}
		columns[name] = column{offset: int64(entry.Offset), count: int64(entry.Count), width: int64(entry.Width)}
	}
	return fmt.Sprintf("%x", header.Hash), columns, nil
}

// Number is any type that a column or a tensor holds.
type Number interface {
	~uint8 | ~int8 | ~uint16 | ~int16 | ~uint32 | ~int32 | ~uint64 | ~int64 | ~float32 | ~float64
}

// Cast views the same memory as another type. The formats are little-endian, as is every
// supported processor.
func Cast[To, From Number](values []From) []To {
	size := len(values) * int(unsafe.Sizeof(From(0)))
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(values))), size/int(unsafe.Sizeof(To(0))))
}
