package records

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/edsrzf/mmap-go"
	"golang.org/x/sys/unix"
)

// leastMappedBytes is the size from which Arrow files are mapped. A table is
// often saved as one batch, which would else have to fit in memory.
const leastMappedBytes = 16 << 20

// A mapping is unmapped once the reader and every chunk that points into it are gone.
type mapping struct {
	data    mmap.MMap
	touched int
}

// passed gives pages back now and then, so that the resident size stays small.
func (m *mapping) passed(size int) {
	if m.touched += size; m.touched >= leastMappedBytes {
		m.touched = 0
		_ = unix.Madvise(m.data, unix.MADV_DONTNEED) // only advice
	}
}

// catchFault reports the fault that reading a mapped file gives once it is cut
// short, and restores the goroutine's setting.
func catchFault(err *error, panicked bool) {
	debug.SetPanicOnFault(panicked)
	switch cause := recover().(type) {
	case nil:
	case interface{ Addr() uintptr }:
		*err = errChanged
	default:
		panic(cause)
	}
}

func (r *Reader) openMappedArrow(file *os.File, fields []Field) error {
	data, err := mmap.Map(file, mmap.RDONLY, 0)
	if err != nil {
		return err
	}
	mapped := &mapping{data: data}
	r.cleanup = append(r.cleanup, func() { mapped.passed(leastMappedBytes) })
	runtime.AddCleanup(mapped, func(data mmap.MMap) { _ = data.Unmap() }, data)
	r.input.progress = nil
	batches, err := guarded(func() (arrowBatches, error) { return r.mappedBatches(data) })
	if err != nil {
		return damaged("Arrow", err)
	}
	batches.mapped = mapped
	return r.readBatches(batches, fields, true)
}

func (r *Reader) mappedBatches(data []byte) (arrowBatches, error) {
	if bytes.HasPrefix(data, []byte(arrowFileMagic)) {
		indexed, err := ipc.NewMappedFileReader(data, arrowLimits(len(data))...)
		if err != nil {
			return arrowBatches{}, err
		}
		return r.indexedBatches(indexed, int64(len(data))), nil
	}
	messages := &mappedMessages{data}
	stream, err := ipc.NewReaderFromMessageReader(messages, arrowLimits(len(data))...)
	if err != nil {
		return arrowBatches{}, err
	}
	return arrowBatches{schema: stream.Schema(), total: int64(len(data)), read: func() (arrow.RecordBatch, extent, error) {
		start := len(data) - len(messages.rest)
		batch, err := stream.Read()
		return batch, extent{int64(start), int64(len(data) - len(messages.rest))}, err
	}}, nil
}

// mappedMessages cuts an Arrow stream into its messages without copying them.
type mappedMessages struct{ rest []byte }

func (m *mappedMessages) Retain()  {}
func (m *mappedMessages) Release() {}

// Message reads a length, perhaps after a continuation mark, then the metadata and the body.
func (m *mappedMessages) Message() (*ipc.Message, error) {
	m.rest = bytes.TrimPrefix(m.rest, []byte("\xff\xff\xff\xff"))
	prefix, err := m.take(4)
	if err != nil {
		return nil, err
	}
	length := binary.LittleEndian.Uint32(prefix.Bytes())
	if length == 0 && len(m.rest) > 0 {
		return nil, errAfterStream
	} else if length == 0 {
		return nil, io.EOF
	}
	metadata, err := m.take(int64(length))
	if err != nil {
		return nil, err
	}
	body, err := m.take(ipc.NewMessage(metadata, memory.NewBufferBytes(nil)).BodyLen())
	if err != nil {
		return nil, err
	}
	return ipc.NewMessage(metadata, body), nil
}

func (m *mappedMessages) take(size int64) (*memory.Buffer, error) {
	if size < 0 || size > int64(len(m.rest)) {
		return nil, io.ErrUnexpectedEOF
	}
	taken := m.rest[:size:size]
	m.rest = m.rest[size:]
	return memory.NewBufferBytes(taken), nil
}
