package shards

import (
	"context"
	"slices"
)

// An Access is how a reader goes through a split. It changes only what is read ahead.
type Access int

const (
	// InOrder reads mostly neighbours.
	InOrder Access = iota
	// Scattered reads from everywhere, and will in time read all.
	Scattered
	// Preloaded reads what [Split.Preload] is given.
	Preloaded
)

// Expect says how the reader will go through a split, over many reads.
func (r *Reader) Expect(s *Split, access Access) {
	r.access, r.sweeps = access, access == Scattered && s.Holds(1)
}

// Waited reports whether the last read had to wait for a disk or a store.
func (r *Reader) Waited() bool { return r.waited }

// A footprint is the bytes of a split's files, by where they lie.
type footprint struct{ local, remote, cacheRoom int64 }

func (s *Split) footprint() footprint {
	s.measuring.Do(func() {
		seen := map[*file]bool{}
		for _, p := range s.parts {
			switch f := p.tokens; {
			case seen[f]:
			case f.folder.store != nil:
				s.measured.remote += f.size()
			default:
				s.measured.local += f.size()
			}
			seen[p.tokens] = true
		}
		if s.measured.remote > 0 {
			if c, err := openCache(); err == nil {
				s.measured.cacheRoom = c.trim(0, "")
			}
		}
	})
	return s.measured
}

// CacheShortfall gives the bytes of the split that lie in an object store, and the bytes of them
// that the cache can hold.
func (s *Split) CacheShortfall() (needs, has int64) {
	return s.footprint().remote, s.footprint().cacheRoom
}

// Holds reports whether this share of the split can be kept near: in memory from a disk, and in the
// cache from a store.
func (s *Split) Holds(share float64) bool {
	f := s.footprint()
	return share*float64(f.local) <= float64(memoryLimit()/2) && share*float64(f.remote) <= float64(f.cacheRoom)
}

// A Stretch is neighbouring examples, or tokens, from First up to End.
type Stretch struct {
	First, End int64
	OfTokens   bool
}

// Preload brings the stretches near in large reads. The cache tries to keep them until ctx ends.
func (s *Split) Preload(ctx context.Context, stretches []Stretch) error {
	reader := Reader{access: Preloaded, wish: newWish(ctx)}
	for some := range slices.Chunk(stretches, passSize/8) {
		if err := reader.ReadContext(ctx, func() error { return reader.preload(s, some) }); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) preload(s *Split, stretches []Stretch) error {
	r.preloading = true
	if err := r.preloadValues(s, stretches); err != nil {
		return err
	}
	var edges []int64
	var copies []Copy
	for _, stretch := range stretches {
		if stretch.OfTokens {
			copies = append(copies, Copy{Extent: Extent{stretch.First, int(stretch.End - stretch.First)}})
		} else {
			edges = append(edges, stretch.First, stretch.End-1)
		}
	}
	extents := make([]Extent, len(edges))
	r.preloading = false
	if err := r.Extents(s, edges, extents); err != nil {
		return err
	}
	for pair := range slices.Chunk(extents, 2) {
		copies = append(copies, Copy{Extent: Extent{pair[0].Start, int(pair[1].Start-pair[0].Start) + pair[1].Length}})
	}
	r.preloading = true
	for _, field := range []Field{"", FieldLossMask, FieldTags} {
		if field != "" && !s.Has(field) {
			continue
		}
		if err := r.eachPass(s, copies, field, nil, func([]target) error { return nil }); err != nil {
			return err
		}
	}
	return nil
}

// preloadValues covers the columns that have a value for each example.
func (r *Reader) preloadValues(s *Split, stretches []Stretch) error {
	r.startPass()
	err := r.pinTogether(s, len(stretches), func(i int) *file {
		if stretches[i].OfTokens {
			return nil
		}
		return s.indexOf(stretches[i].First).file
	})
	if err != nil {
		return err
	}
	for _, stretch := range stretches {
		for example, count := stretch.First, int64(0); !stretch.OfTokens && example < stretch.End; example += count {
			at, local := s.byExample.find(example)
			if count = min(stretch.End, s.byExample.starts[at+1]) - example; s.indexes[at].file == nil {
				continue
			}
			m, err := r.mapping(s.indexes[at].file)
			if err != nil {
				return err
			}
			add := func(c *column, first, count int64) {
				if count = min(count, c.count-first); count > 0 {
					r.want(m, c, first, count)
				}
			}
			for _, c := range []*column{&m.offsets, &m.boundary, &m.class, &m.classOffsets, &m.value} {
				add(c, local, count+1)
			}
			add(&m.kept, local*s.keptCount, count*s.keptCount)
		}
	}
	return r.load()
}

// bringPass asks for the stored bytes under the pass's pieces, and neither checks nor decodes them.
func (r *Reader) bringPass() error {
	var plain, indexes []piece
	var framed []*framedColumn
	for _, p := range r.pieces {
		if p.start < int64(len(p.m.data)) {
			plain = append(plain, p)
			continue
		}
		c := p.m.framedAt(p.start)
		framed, indexes = append(framed, c), append(indexes, c.endsOf(p.m, p.start>>blockShift, (p.end-1)>>blockShift+1))
	}
	if err := r.loadStored(indexes); err != nil {
		return err
	}
	for i, c := range framed {
		if frames, ok := c.between(indexes[i]); ok {
			plain = append(plain, frames)
		}
		if _, err := r.decoder(indexes[i].m, c); err != nil {
			return err
		}
	}
	if err := r.downloadAbsent(plain); err != nil {
		return err
	}
	for _, p := range plain {
		adviseSoon(p.m.data, p.start, p.end)
	}
	return r.ctx.Err()
}
