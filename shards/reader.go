package shards

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"unsafe"
)

const (
	// passSize is how many pieces are asked for together, so that their waits for the disk and
	// for memory overlap.
	passSize = 256
	// maxPins keeps a read over very many small files within the kernel's limit on mappings.
	maxPins = 512
)

// A Reader gathers from any splits. The zero value is ready, and is for one goroutine at a time.
// Its other methods may be called only within [Reader.Read]. They copy, so nothing that they
// return aliases a mapping.
type Reader struct {
	pinned  map[*file]*mapping
	recent  [1024]*mapping // by file id, in front of pinned
	pieces  []piece
	targets [passSize]target
	// Since the mappings were last given back: the pieces loaded, the blocks read for the first time,
	// and diskWaits at the start.
	loaded, fresh, waits int64
	chilly               bool     // some pinned mapping is not warm
	framed               bool     // some pinned mapping is compressed
	stale                *mapping // was found changed
	inflater
}

// A piece is a run of bytes that is about to be read.
type piece struct {
	m          *mapping
	start, end int64
}

// Read runs gather, and returns nil only if all that it read was sound. If a file was touched
// meanwhile, gather runs again on freshly checked bytes, so it must be repeatable.
func (r *Reader) Read(gather func() error) error {
	runtime.LockOSThread() // diskWaits counts for one thread
	defer runtime.UnlockOSThread()
	for attempt := 0; ; attempt++ {
		r.stale, r.waits = nil, diskWaits()
		err := guard(gather)
		if fault, ok := errors.AsType[*faultError](err); ok {
			err = r.explain(fault)
		}
		r.unpinAll()
		if r.stale == nil {
			return err
		}
		// The next attempt maps the file anew, and so learns what exactly is wrong with it.
		if attempt == 3 {
			return fmt.Errorf("%s keeps changing while it is read\nhint: stop whatever writes to it", r.stale.file.path)
		}
	}
}

// A faultError is a read of mapped memory that the file no longer backs.
type faultError struct{ address uintptr }

func (*faultError) Error() string { return "a mapped file could not be read" }

// guard turns a panic into an error. Bytes can change after their check, and so break a bound.
func guard(read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			err = &faultError{cause.Addr()}
		default:
			err = fmt.Errorf("internal error while reading: %v\n%s", cause, debug.Stack())
		}
	}()
	return read()
}

func (r *Reader) explain(fault *faultError) error {
	for f, m := range r.pinned {
		if offset := fault.address - uintptr(unsafe.Pointer(unsafe.SliceData(m.data))); offset < uintptr(len(m.data)) {
			return fmt.Errorf("%s cannot be read at byte %d: it was cut short, or its disk failed%s", f.path, offset, copyAgain)
		}
	}
	return fault
}

// unpinAll also makes sure that no file changed under what was gathered from it.
func (r *Reader) unpinAll() {
	waits := diskWaits()
	for f, m := range r.pinned {
		intact := m.intact()
		if !intact {
			r.stale = m
		}
		m.warmth.Store(warmthAfter(r.loaded, r.fresh, waits-r.waits))
		r.recent[f.id%uint32(len(r.recent))] = nil
		pool.unpin(m, intact)
	}
	clear(r.pinned)
	r.loaded, r.fresh, r.waits, r.chilly, r.framed = 0, 0, waits, false, false
}

func (r *Reader) mapping(f *file) (*mapping, error) {
	if m := r.recent[f.id%uint32(len(r.recent))]; m != nil && m.file == f {
		return m, nil
	}
	return r.pin(f)
}

func (r *Reader) pin(f *file) (m *mapping, err error) {
	if m = r.pinned[f]; m == nil {
		if m, err = pool.pin(f); err != nil {
			return nil, err
		}
		if r.pinned == nil {
			r.pinned = map[*file]*mapping{}
		}
		r.pinned[f], r.chilly, r.framed = m, r.chilly || m.warmth.Load() != warm, r.framed || m.framed != nil
	}
	r.recent[f.id%uint32(len(r.recent))] = m
	return m, nil
}

// startPass forgets the pieces of the last pass, whose mappings may now be given back.
func (r *Reader) startPass() {
	r.pieces = r.pieces[:0]
	if len(r.pinned) >= maxPins {
		r.unpinAll()
	}
}

// want adds count values of a column, from index on, to the pass.
func (r *Reader) want(m *mapping, c *column, index, count int64) bool {
	start := c.offset + index*c.width
	end := start + count*c.width
	r.pieces = append(r.pieces, piece{m, start, end})
	// The miss is served while the pass's other pieces are worked out.
	base := uintptr(unsafe.Pointer(unsafe.SliceData(m.data)))
	prefetch(base+uintptr(start), base+uintptr(end-1))
	return index >= 0 && count > 0 && index+count <= c.count
}

// load makes the pass's pieces ready for [Reader.bytes].
func (r *Reader) load() error {
	if r.framed {
		return r.inflate()
	}
	return r.loadStored(r.pieces)
}

// bytes views a loaded piece until the next load.
func (r *Reader) bytes(p piece) []byte {
	if past := int64(len(p.m.data)); p.start >= past {
		return r.inflated[p.start-past : p.end-past]
	}
	return p.m.data[p.start:p.end]
}

// loadStored brings pieces of files in from the disk, and checks them.
func (r *Reader) loadStored(pieces []piece) error {
	r.loaded += int64(len(pieces))
	if r.chilly && eachColdRun(pieces, adviseSoon) {
		eachColdRun(pieces, awaitPages)
	}
	for _, p := range pieces {
		if p.m.checksums == nil {
			continue
		}
		for block := p.start >> blockShift; block<<blockShift < p.end; block++ {
			if p.m.isChecked(block) {
				continue
			}
			if err := p.m.checkBlock(block); err != nil {
				return err
			}
			if p.m.checked != nil {
				r.fresh++
			}
		}
	}
	return nil
}

// eachColdRun visits the pieces that may lie on the disk, joining neighbours, and says if there were any.
func eachColdRun(pieces []piece, visit func(data []byte, start, end int64)) bool {
	var run piece
	for _, p := range pieces {
		if w := p.m.warmth.Load(); w == warm || w == cool && (p.m.checked == nil || p.m.isChecked(p.start>>blockShift) && p.m.isChecked((p.end-1)>>blockShift)) {
			continue
		}
		if p.m == run.m && p.start >= run.start && p.start <= run.end+blockSize {
			run.end = max(run.end, p.end)
			continue
		}
		if run.m != nil {
			visit(run.m.data, run.start, run.end)
		}
		run = p
	}
	if run.m != nil {
		visit(run.m.data, run.start, run.end)
	}
	return run.m != nil
}
