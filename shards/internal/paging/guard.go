package paging

import (
	"errors"
	"fmt"
	"runtime/debug"
	"unsafe"

	"github.com/tokenfeed/tokenfeed/shards/internal/location"
)

// A FaultError is a read of mapped memory that the file no longer backs.
type FaultError struct{ address uintptr }

func (*FaultError) Error() string { return "a mapped file could not be read" }

// Guard calls read, and turns a memory fault or a panic into an error. A mapped file can be cut short, or
// its bytes can change after they were checked and send an index out of range.
func Guard(read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			err = &FaultError{cause.Addr()}
		default:
			err = fmt.Errorf("internal error while reading: %v\n%s", cause, debug.Stack())
		}
	}()
	return read()
}

// explain names the file behind a memory fault. A mirror or a list that faulted or is damaged is discarded.
func (r *Reader) explain(err error) error {
	if damage, ok := errors.AsType[*damageError](err); ok {
		if m := r.pinned[damage.file]; m != nil && m.mirror != nil {
			return m.discardIfDamaged(err)
		}
		if damage.file.Derived {
			damage.file.dropIfDerived()
			return location.UnreadError{Err: err}
		}
	}
	fault, ok := errors.AsType[*FaultError](err)
	if !ok {
		return err
	}
	for f, m := range r.pinned {
		switch offset := fault.address - uintptr(unsafe.Pointer(unsafe.SliceData(m.data))); {
		case offset >= uintptr(m.stamp.Size):
		case m.mirror != nil:
			return m.discardIfDamaged(err)
		default:
			f.dropIfDerived()
			return location.UnreadError{Err: fmt.Errorf("%s cannot be read at byte %d: it was cut short, or its disk failed%s",
				f.Path, offset, f.remedy())}
		}
	}
	return err
}
