package shards

import (
	"time"
	"unsafe"
)

// passSize is how many pieces are asked for together, so that their waits for the disk and for
// memory overlap.
const passSize = 256

// A piece is a run of bytes that is about to be read.
type piece struct {
	m          *mapping
	start, end int64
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
