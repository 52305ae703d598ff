package records

import (
	"bytes"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/apache/arrow-go/v18/arrow/ipc"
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
	if !bytes.HasPrefix(data, []byte(arrowFileMagic)) {
		return (&arrowMessages{mapped: data}).batches(int64(len(data)))
	}
	return r.indexedBatches(bytes.NewReader(data), int64(len(data)), func() (*ipc.FileReader, error) {
		return ipc.NewMappedFileReader(data, arrowLimits(len(data))...)
	})
}
