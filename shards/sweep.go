package shards

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const (
	hugePageSize = 2 << 20
	// Each byte that a batch waited for pays for this many read ahead. So a run soon has all its
	// data near, a look at one batch reads little, and the reading stops when the batches do.
	sweepGain = 64
)

// sweepSlots has a token for each step that is under way.
type sweepSlots struct {
	taken   chan struct{}
	workers atomic.Int64
}

var diskSweeps, storeSweeps = sweepSlots{taken: make(chan struct{}, 2)}, sweepSlots{taken: make(chan struct{}, 8)}

// A sweeper brings a file near in the background, in large steps. For data that fits, that costs far
// less than the scattered reads of a shuffled epoch. It starts at the end, where a shard has its small
// columns, each of which costs a row one more read.
type sweeper struct {
	mu     sync.Mutex
	credit int64
	// left is the end of what this lap has yet to read, or 0 between laps.
	left, size int64
	workers    int64
	// A file that must be read again and again may not fit after all, so rests grow with the bytes read.
	read      int64
	restUntil time.Time
}

// sweepOn credits the file's sweeper with bytes that a batch waited for.
func (m *mapping) sweepOn(waited int64) {
	s, slots := &m.sweeper, &diskSweeps
	if m.mirror != nil {
		slots = &storeSweeps
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Now().Before(s.restUntil) {
		return
	}
	s.size = roundUp(int64(len(m.data)), hugePageSize)
	s.credit = min(s.credit+waited*sweepGain, s.size)
	for ; s.workers < min(s.credit/hugePageSize, int64(cap(slots.taken))); s.workers++ {
		slots.workers.Add(1)
		go func() {
			defer slots.workers.Add(-1)
			for start, ok := m.nextStep(); ok; start, ok = m.nextStep() {
				slots.taken <- struct{}{}
				m.sweepStep(start)
				<-slots.taken
			}
		}()
	}
}

// nextStep pays for a step, or ends its worker.
func (m *mapping) nextStep() (start int64, ok bool) {
	s := &m.sweeper
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.credit < hugePageSize {
		s.workers--
		return 0, false
	}
	s.credit, s.left = s.credit-hugePageSize, cmp.Or(s.left, s.size)-hugePageSize
	if s.left == 0 {
		s.credit, s.restUntil = 0, time.Now().Add(time.Second<<min(s.read/s.size, 12))
	}
	return s.left, true
}

// sweepStep reports no error: a batch that needs the bytes meets it too.
func (m *mapping) sweepStep(start int64) {
	wasNear, failed := false, true
	if pool.pinAgain(m) {
		failed = nil != guard(func() (err error) {
			wasNear, err = m.bringNear(start, min(start+hugePageSize, int64(len(m.data))))
			return err
		})
		pool.unpin(m, true)
	}
	s := &m.sweeper
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case failed:
		s.credit = 0
	case !wasNear:
		s.read += hugePageSize
	case s.left > 0:
		s.credit += hugePageSize
	}
}

func (m *mapping) bringNear(start, end int64) (wasNear bool, err error) {
	if m.mirror != nil {
		if step := spanOf(piece{m, start, end}); !step.isPresent() {
			return false, download(context.Background(), aheadLane, []span{step})
		}
		return readHuge(m.mirror.handle, m.data, start, end), nil
	}
	handle, err := m.file.open()
	if err != nil {
		return false, err
	}
	defer handle.Close()
	return readHuge(handle, m.data, start, end), nil
}

// yield leaves the source to the sweeps, if any are under way, for as long as a batch has just had it.
// Scattered reads would otherwise fill its queue. So either gets at least half of what it could alone.
func (s *sweepSlots) yield(had time.Duration) {
	const longest = 100 * time.Millisecond
	if s.workers.Load() > 0 {
		time.Sleep(min(had, longest))
	}
}
