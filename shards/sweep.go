package shards

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	hugePageSize = 2 << 20
	// Each byte that a batch waited for pays for this many read ahead. So a run soon has all its
	// data near, a look at one batch reads little, and the reading stops when the batches do.
	sweepGain = 64
	// This many steps are under way at once, from disks and from stores.
	diskSteps, storeSteps = 4, 16
)

var diskSweeps, storeSweeps = semaphore.NewWeighted(diskSteps), semaphore.NewWeighted(storeSteps)

// A sweeper brings a file near in the background, in large steps from its start to its end. For data
// that fits, that costs far less than the scattered reads of a shuffled epoch.
type sweeper struct {
	mu           sync.Mutex
	credit, next int64
	// If a file is cold again after a lap, it may not fit after all, so each rest is longer.
	laps      int
	restUntil time.Time
}

// sweepOn credits the file's sweeper with bytes that a batch waited for.
func (m *mapping) sweepOn(waited int64) {
	s := &m.sweeper
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Now().Before(s.restUntil) {
		return
	}
	s.credit = min(s.credit+waited*sweepGain, roundUp(int64(len(m.data)), hugePageSize))
	steps := diskSweeps
	if m.mirror != nil {
		steps = storeSweeps
	}
	for workers := s.credit / hugePageSize; workers > 0 && steps.TryAcquire(1); workers-- {
		go func() {
			defer steps.Release(1)
			for pool.pinAgain(m) {
				more := m.sweepStep()
				pool.unpin(m, true)
				if !more {
					return
				}
			}
		}()
	}
}

// sweepStep says whether to go on. It drops errors: a batch that needs the bytes meets them too.
func (m *mapping) sweepStep() bool {
	s := &m.sweeper
	s.mu.Lock()
	start := s.next
	if s.credit < hugePageSize {
		s.mu.Unlock()
		return false
	}
	if s.credit, s.next = s.credit-hugePageSize, start+hugePageSize; s.next >= int64(len(m.data)) {
		s.credit, s.next, s.restUntil = 0, 0, time.Now().Add(time.Second<<min(2*s.laps, 12))
		s.laps++
	}
	s.mu.Unlock()
	wasNear := false
	err := guard(func() (err error) {
		wasNear, err = m.bringNear(start, min(start+hugePageSize, int64(len(m.data))))
		return err
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.credit = 0
	} else if wasNear && s.next > 0 {
		s.credit += hugePageSize
	}
	return true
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
