package shards

import (
	"container/list"
	"context"
	"sync"
	"sync/atomic"
)

// pool holds every mapping of the process, as the kernel's limit on them is per process too.
var pool = mappingPool{limit: 16384, checkedBytes: 16 << 20}

// A mappingPool keeps files mapped, and unmaps the least recently used when there are too many.
type mappingPool struct {
	mu       sync.Mutex
	idle     list.List // of unpinned mappings, oldest first
	idleCost int
	// limit is a quarter of Linux's default vm.max_map_count.
	limit int
	// checkedBytes is what is left for records of checked blocks.
	checkedBytes int
}

type poolEntry struct {
	pins   int
	idleAt *list.Element
}

func (p *mappingPool) pin(ctx context.Context, f *file) (*mapping, error) {
	if m := p.adopt(f, nil); m != nil {
		return m, nil
	}
	// Mapping waits for the disk, so it happens outside the lock.
	fresh, err := f.mapIn(ctx)
	if err != nil {
		return nil, err
	}
	m := p.adopt(f, fresh)
	if m != fresh {
		fresh.close()
	}
	return m, nil
}

// adopt pins the file's mapping. If it has none, fresh becomes its mapping.
func (p *mappingPool) adopt(f *file, fresh *mapping) *mapping {
	p.mu.Lock()
	defer p.mu.Unlock()
	if f.current == nil && fresh != nil {
		f.current = fresh
		if words := (len(fresh.checksums)/checksumSize + 63) / 64; words > 0 && words*8 <= p.checkedBytes {
			p.checkedBytes -= words * 8
			fresh.checked = make([]atomic.Uint64, words)
		}
	}
	if f.current != nil {
		f.current.pins++
		p.wake(f.current)
	}
	return f.current
}

// holds reports whether m is still its file's mapping.
func (p *mappingPool) holds(m *mapping) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return m.file.current == m
}

// pinAgain pins m if it is still its file's mapping.
func (p *mappingPool) pinAgain(m *mapping) bool {
	current := p.adopt(m.file, nil)
	if current != nil && current != m {
		p.unpin(current, true)
	}
	return current == m
}

// wake takes a mapping off the idle list, if it is there.
func (p *mappingPool) wake(m *mapping) {
	if m.idleAt != nil {
		p.idle.Remove(m.idleAt)
		m.idleAt, p.idleCost = nil, p.idleCost-m.cost()
	}
}

// cost is what an idle mapping counts for. A mirror also holds a file open, and those are scarcer.
func (m *mapping) cost() int {
	if m.mirror != nil {
		return max(16, 4*pool.limit/openFileLimit())
	}
	return 1
}

// unpin gives a mapping back. One that is no longer trusted is never handed out again.
func (p *mappingPool) unpin(m *mapping, trusted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !trusted && m.file.current == m {
		m.file.current = nil
	}
	switch m.pins--; {
	case m.pins > 0:
	case m.file.current != m:
		p.unmap(m)
	case !m.file.derived:
		m.idleAt, p.idleCost = p.idle.PushBack(m), p.idleCost+m.cost()
		for p.idleCost > p.limit {
			p.unmap(p.idle.Front().Value.(*mapping))
		}
	}
}

// release unmaps the file as soon as no reader has it pinned.
func (p *mappingPool) release(f *file) {
	if m := p.adopt(f, nil); m != nil {
		p.unpin(m, false)
	}
}

func (p *mappingPool) unmap(m *mapping) {
	p.wake(m)
	if m.file.current == m {
		m.file.current = nil
	}
	p.checkedBytes += len(m.checked) * 8
	m.close()
}
