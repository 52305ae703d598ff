package shards

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sync/errgroup"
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
	tally
	inflater

	ctx    context.Context // of the read in progress
	stale  *mapping        // was found changed
	waited bool

	access             Access
	sweeps, preloading bool
	wish               *wish // of a preload
}

// A tally covers the time since a reader last gave its mappings back.
type tally struct {
	// The pieces loaded, the blocks read for the first time, the bytes downloaded, and diskWaits at the start.
	loaded, fresh, downloaded, waits int64
	// Some pinned mapping is not warm, is compressed, or is a mirror.
	chilly, framed, mirrored bool
}

// A piece is a run of bytes that is about to be read.
type piece struct {
	m          *mapping
	start, end int64
}

// Read is ReadContext with no end.
func (r *Reader) Read(gather func() error) error { return r.ReadContext(context.Background(), gather) }

// ReadContext runs gather, and returns nil only if all that it read was sound. If a file was touched
// meanwhile, gather runs again on freshly checked bytes, so it must be repeatable.
func (r *Reader) ReadContext(ctx context.Context, gather func() error) error {
	runtime.LockOSThread() // diskWaits counts for one thread
	defer runtime.UnlockOSThread()
	r.ctx, r.waited = ctx, false
	defer func() { r.ctx = nil }()
	var renewed []*file
	for changes := 0; ; {
		r.stale, r.waits = nil, diskWaits()
		err := r.explain(guard(gather))
		r.unpinAll()
		if suspect, ok := errors.AsType[suspectError](err); ok && !slices.Contains(renewed, suspect.file) {
			renewed = append(renewed, suspect.file)
			continue
		}
		if r.stale == nil {
			return err
		}
		// The next attempt maps the file anew, and so learns what exactly is wrong with it.
		if changes++; changes == 4 {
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

// explain names the file behind a fault, and casts doubt on a mirror behind a fault or damage.
func (r *Reader) explain(err error) error {
	if damage, ok := errors.AsType[*damageError](err); ok {
		if m := r.pinned[damage.file]; m != nil && m.mirror != nil {
			return m.suspect(err)
		}
	}
	fault, ok := errors.AsType[*faultError](err)
	if !ok {
		return err
	}
	for f, m := range r.pinned {
		switch offset := fault.address - uintptr(unsafe.Pointer(unsafe.SliceData(m.data))); {
		case offset >= uintptr(m.stamp.size):
		case m.mirror != nil:
			return m.suspect(err)
		default:
			return fmt.Errorf("%s cannot be read at byte %d: it was cut short, or its disk failed%s", f.path, offset, copyAgain)
		}
	}
	return err
}

// unpinAll also makes sure that no file changed under what was gathered from it.
func (r *Reader) unpinAll() {
	waits := diskWaits()
	waitedBytes := (waits-r.waits)*blockSize + r.downloaded
	for f, m := range r.pinned {
		intact, keep := m.state()
		if !intact {
			r.stale = m
		}
		m.warmth.Store(warmthAfter(r.loaded, r.fresh, waits-r.waits))
		if waitedBytes > 0 && r.sweeps && keep {
			m.sweepOn(waitedBytes / int64(len(r.pinned)))
		}
		r.recent[f.id%uint32(len(r.recent))] = nil
		pool.unpin(m, keep)
	}
	clear(r.pinned)
	r.tally, r.waited = tally{waits: waits}, r.waited || waitedBytes > 0
}

func (r *Reader) mapping(f *file) (*mapping, error) {
	if m := r.recent[f.id%uint32(len(r.recent))]; m != nil && m.file == f {
		return m, nil
	}
	return r.pin(f)
}

func (r *Reader) pin(f *file) (m *mapping, err error) {
	if m = r.pinned[f]; m == nil {
		if m, err = pool.pin(r.ctx, f); err != nil {
			return nil, err
		}
		r.hold(m)
	}
	r.recent[f.id%uint32(len(r.recent))] = m
	return m, nil
}

func (r *Reader) hold(m *mapping) {
	if r.pinned == nil {
		r.pinned = map[*file]*mapping{}
	}
	r.pinned[m.file] = m
	r.chilly, r.framed, r.mirrored = r.chilly || m.warmth.Load() != warm, r.framed || m.framed != nil, r.mirrored || m.mirror != nil
}

// pinTogether opens the remote ones among count files at once, since each may take a round trip.
func (r *Reader) pinTogether(s *Split, count int, fileAt func(int) *file) error {
	if len(s.parts) == 1 || s.footprint().remote == 0 {
		return nil
	}
	var files []*file
	for i := range count {
		f := fileAt(i)
		if f == nil || f.folder.store == nil {
			continue
		}
		if m := r.recent[f.id%uint32(len(r.recent))]; m != nil && m.file == f || r.pinned[f] != nil {
			continue
		}
		if m := pool.adopt(f, nil); m != nil {
			r.hold(m)
		} else if !slices.Contains(files, f) {
			files = append(files, f)
		}
	}
	mappings := make([]*mapping, len(files))
	var group errgroup.Group
	group.SetLimit(max(min(openFileLimit()/32, 64), 1))
	for i, f := range files {
		group.Go(func() (err error) {
			mappings[i], err = pool.pin(r.ctx, f)
			return err
		})
	}
	err := group.Wait()
	for _, m := range mappings {
		if m != nil {
			r.hold(m)
		}
	}
	return err
}

// startPass forgets the pieces of the last pass, whose mappings may now be given back.
func (r *Reader) startPass() {
	r.pieces = r.pieces[:0]
	if len(r.pinned) >= maxPins || r.mirrored && len(r.pinned) >= openFileLimit()/16 {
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
	switch {
	case r.preloading:
		return r.bringPass()
	case r.framed:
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
	if r.mirrored {
		if err := r.downloadAbsent(pieces); err != nil {
			return err
		}
	}
	if r.chilly {
		r.awaitDisk(pieces)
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

func (r *Reader) awaitDisk(pieces []piece) {
	start := time.Now()
	if !eachColdRun(pieces, adviseSoon) {
		return
	}
	if eachColdRun(pieces, awaitPages); r.sweeps {
		diskSweeps.yield(time.Since(start))
	}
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
