package shards

import (
	"slices"

	"golang.org/x/sync/errgroup"
)

const (
	// maxPins keeps a read over very many small files within the kernel's limit on mappings.
	maxPins     = 512
	recentSlots = 1024
)

// slot is the file's place among a reader's recent mappings.
func (f *file) slot() uint32 { return f.id % recentSlots }

func (r *Reader) mapping(f *file) (*mapping, error) {
	if m := r.recent[f.slot()]; m != nil && m.file == f {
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
	r.recent[f.slot()] = m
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
		if m := r.recent[f.slot()]; m != nil && m.file == f || r.pinned[f] != nil {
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
		r.recent[f.slot()] = nil
		pool.unpin(m, keep)
	}
	clear(r.pinned)
	r.tally, r.waited = tally{waits: waits}, r.waited || waitedBytes > 0
}
