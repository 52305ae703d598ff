package paging

import (
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tokenfeed/tokenfeed/internal/machine"
)

const (
	// maxPins keeps a read over very many small files within the kernel's limit on mappings.
	maxPins     = 512
	recentSlots = 1024
)

// slot is the file's place among a reader's recent mappings.
func (f *File) slot() uint32 { return f.id % recentSlots }

// Map returns the file's mapping, which stays pinned at least until the next pass starts.
func (r *Reader) Map(f *File) (*Mapping, error) {
	if m := r.recent[f.slot()]; m != nil && m.File == f {
		return m, nil
	}
	return r.pin(f)
}

func (r *Reader) pin(f *File) (m *Mapping, err error) {
	m = r.pinned[f]
	if m == nil {
		if m, err = f.Pager.pin(r.ctx, f); err != nil {
			return nil, err
		}
		r.hold(m)
	}
	r.recent[f.slot()] = m
	return m, nil
}

func (r *Reader) hold(m *Mapping) {
	if r.pinned == nil {
		r.pinned = map[*File]*Mapping{}
	}
	r.pinned[m.File] = m
	m.recheckIfWritten()
	r.mayWait = r.mayWait || m.residency.Load() != resident
	r.mirrored = r.mirrored || m.mirror != nil
	if m.compressed != nil {
		r.compressed = m.File.Pager
	}
}

// MaxOpenings is how many files in a store one reader opens at once.
func MaxOpenings() int { return max(min(machine.OpenFileLimit()/32, 128), 1) }

// PinTogether opens the remote ones among count files at once, since each may take a round trip.
func (r *Reader) PinTogether(count int, fileAt func(int) *File) error {
	var files []*File
	for i := range count {
		f := fileAt(i)
		if f == nil || f.Folder.Store == nil {
			continue
		}
		if m := r.recent[f.slot()]; m != nil && m.File == f || r.pinned[f] != nil {
			continue
		}
		if m := f.Pager.pinMapped(f, nil); m != nil {
			r.hold(m)
		} else if !slices.Contains(files, f) {
			files = append(files, f)
		}
	}
	mappings := make([]*Mapping, len(files))
	var group errgroup.Group
	group.SetLimit(MaxOpenings())
	for i, f := range files {
		group.Go(func() (err error) {
			mappings[i], err = f.Pager.pin(r.ctx, f)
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

// unpinAll gives the mappings back. It notes any file that changed while it was read, and whether the reads
// had to wait, which decides how the next ones read ahead.
func (r *Reader) unpinAll() {
	waits := diskWaits()
	waitedBytes := (waits-r.waits)*blockSize + r.downloaded
	for f, m := range r.pinned {
		intact, keep := m.state()
		if !intact {
			r.stale = m
		}
		m.residency.Store(residencyAfter(r.loaded, r.firstReads, waits-r.waits))
		if waitedBytes > 0 && r.Sweeps && keep {
			m.creditSweep(waitedBytes / int64(len(r.pinned)))
		}
		r.recent[f.slot()] = nil
		f.Pager.unpin(m, keep)
	}
	clear(r.pinned)
	r.readStats = readStats{waits: waits}
	r.Waited = r.Waited || waitedBytes > 0
}
