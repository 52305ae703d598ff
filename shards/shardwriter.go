package shards

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"

	"github.com/zeebo/xxh3"
)

// writeBufferSize is a huge page. Linux can then cache and map the file in huge pages, which spares
// shuffled reads most of their TLB misses.
const writeBufferSize = hugePageSize

// A shardWriter writes one shard file, a column at a time.
type shardWriter struct {
	file      *os.File
	buffer    []byte
	checksums []uint32 // of the blocks written so far
	hash      *xxh3.Hasher
	columns   []columnEntry
	err       error // the first failed write; later ones do nothing
}

// newShardWriter starts a shard under a passing name.
func newShardWriter(path string) (*shardWriter, error) {
	file, err := createFile(path)
	if err != nil {
		return nil, err
	}
	return &shardWriter{
		file:   file,
		buffer: make([]byte, blockSize, writeBufferSize), // the header's place
		hash:   xxh3.New(),
	}, nil
}

func (w *shardWriter) size() int64 { return int64(len(w.checksums))*blockSize + int64(len(w.buffer)) }

func (w *shardWriter) startColumn(name string, kind, width uint8) {
	w.padBlock()
	entry := columnEntry{Kind: kind, Width: width, Offset: uint64(w.size())}
	copy(entry.Name[:], name)
	w.columns = append(w.columns, entry)
}

func (w *shardWriter) padBlock() {
	w.buffer = append(w.buffer, make([]byte, -len(w.buffer)&(blockSize-1))...)
}

// write adds values to the current column, at its width. They must fit. A column of 8 bytes takes
// each value as two halves.
func (w *shardWriter) write(values []uint32) {
	column := &w.columns[len(w.columns)-1]
	if column.Width != 2 {
		w.writeBytes(Cast[byte](values))
		return
	}
	column.Count += uint64(len(values))
	for len(values) > 0 {
		if len(w.buffer) == cap(w.buffer) {
			w.flush()
		}
		free := Cast[uint16](w.buffer[len(w.buffer):cap(w.buffer)])
		n := min(len(values), len(free))
		for i, value := range values[:n] {
			free[i] = uint16(value)
		}
		w.buffer, values = w.buffer[:len(w.buffer)+2*n], values[n:]
	}
}

// writeBytes adds whole values, already at their width, to the current column.
func (w *shardWriter) writeBytes(data []byte) {
	column := &w.columns[len(w.columns)-1]
	column.Count += uint64(len(data) / int(column.Width))
	for len(data) > 0 {
		if len(w.buffer) == cap(w.buffer) {
			w.flush()
		}
		n := min(len(data), cap(w.buffer)-len(w.buffer))
		w.buffer, data = append(w.buffer, data[:n]...), data[n:]
	}
}

// flush writes the buffer, which holds whole blocks.
func (w *shardWriter) flush() {
	w.writeAt(w.buffer, int64(len(w.checksums))*blockSize)
	for block := range slices.Chunk(w.buffer, blockSize) {
		if len(w.checksums) > 0 {
			_, _ = w.hash.Write(block)
		}
		w.checksums = append(w.checksums, crc32.Checksum(block, castagnoli()))
	}
	w.buffer = w.buffer[:0]
}

func (w *shardWriter) writeAt(data []byte, offset int64) {
	if w.err == nil {
		w.err = writeFileAt(w.file, data, offset)
	}
}

// finish makes the shard durable under its final name.
func (w *shardWriter) finish() (hash string, size int64, err error) {
	w.padBlock()
	w.flush()
	_, _ = w.hash.Write(encodeHeader([16]byte{}, w.columns))
	sum := w.hash.Sum128().Bytes()
	header := encodeHeader(sum, w.columns)
	w.checksums[0] = crc32.Checksum(header, castagnoli())
	table, _ := binary.Append(nil, binary.LittleEndian, w.checksums)
	w.writeAt(header, 0)
	w.writeAt(table, w.size())
	if err := syncAndClose(w.file, w.err); err != nil {
		return "", 0, err
	}
	hash = fmt.Sprintf("%x", sum)
	final := filepath.Join(filepath.Dir(w.file.Name()), hash+shardSuffix)
	return hash, w.size() + int64(len(table)), renameFile(w.file.Name(), final)
}

// syncAndClose always closes the file, and returns the first error, beginning with err.
func syncAndClose(file *os.File, err error) error {
	if err == nil {
		err = syncFile(file)
	}
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	return err
}
