package paging

import "github.com/tokenfeed/tokenfeed/internal/disk"

// recheckIfWritten has the blocks of a mirror or a list checked again if anything has written to the file since the
// last call. A download cannot be told from damage, but checking costs far less than downloading.
func (m *Mapping) recheckIfWritten() {
	var now disk.Stamp
	switch {
	case m.mirror != nil:
		now, _ = disk.StampOfFile(m.mirror.handle)
	case m.File.Derived:
		now, _ = disk.StampOfPath(m.File.Path)
	default:
		return
	}
	if now.Inode != m.stamp.Inode {
		now.Modified = 0 // it has left the cache, perhaps for its damage, and so is checked once more
	}
	if m.checkedSince.Load() == now.Modified {
		return
	}
	for i := range m.checked {
		if m.checked[i].Load() != 0 {
			m.checked[i].Store(0)
		}
	}
	m.checkedSince.Store(now.Modified) // last, so that no other reader trusts the old bits
}
