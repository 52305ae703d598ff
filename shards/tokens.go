package shards

import (
	"fmt"
	"math"
	"unsafe"
)

// A Copy places a run of a split's tokens at an index of the destination.
type Copy struct {
	Extent
	To int
}

// Tokens carries out the copies. dst holds ids of width bytes: 4, or 2 unless the split is wide.
func (r *Reader) Tokens(s *Split, copies []Copy, dst []byte, width int) error {
	return r.eachPass(s, copies, "", nil, func(targets []target) error {
		for i, p := range r.pieces {
			t := targets[i]
			from, to := r.bytes(p), dst[t.to*width:]
			// Ids in shards were checked when written, and any unsigned 16 bits are an id.
			if p.m.tokens.width == int64(width) && (p.m.checksums != nil || width == 2 && !t.part.signed) {
				copy(to[:len(from)], from)
			} else if err := convertIDs(p, from, t.part.signed, to, width); err != nil {
				return err
			}
		}
		return nil
	})
}

// LossMask is like [Reader.Tokens], but copies each token's byte of [FieldLossMask].
func (r *Reader) LossMask(s *Split, copies []Copy, dst []byte) error {
	return r.eachPass(s, copies, FieldLossMask, dst, func(targets []target) error {
		for i, p := range r.pieces {
			copy(dst[targets[i].to:], r.bytes(p))
		}
		return nil
	})
}

// Tags is like [Reader.Tokens], but copies each token's class, or [NoTag].
func (r *Reader) Tags(s *Split, copies []Copy, dst []uint32) error {
	return r.eachPass(s, copies, FieldTags, nil, func(targets []target) error {
		for i, p := range r.pieces {
			to, width := targets[i].to, p.m.tags.width
			for stored := r.bytes(p); len(stored) > 0; stored, to = stored[width:], to+1 {
				class, ok := uint32(unsigned(stored[:width]))-1, true
				if class != NoTag {
					class, ok = s.class(targets[i].part.classMap, class)
				}
				if !ok {
					return p.m.damaged("one of its tags has a class that the manifest lacks")
				}
				dst[to] = class
			}
		}
		return nil
	})
}

// A target says where a piece goes.
type target struct {
	to   int
	part *part
}

// eachPass loads the tokens that the copies name, or a field that has a value for each, and calls
// deliver for each pass. A part with no loss mask gets ones in lossMask.
func (r *Reader) eachPass(s *Split, copies []Copy, field Field, lossMask []byte, deliver func([]target) error) error {
	finish := func() error {
		if err := r.load(); err != nil {
			return err
		}
		defer r.startPass()
		return deliver(r.targets[:])
	}
	wantsMask, wantsTags := field == FieldLossMask, field == FieldTags
	r.startPass()
	for i, c := range copies {
		if i%passSize == 0 {
			err := r.pinTogether(s, min(passSize, len(copies)-i), func(n int) *file {
				at, _ := s.byToken.find(min(copies[i+n].Start, s.Tokens()-1))
				return s.parts[at].tokens
			})
			if err != nil {
				return err
			}
		}
		// A run may cross from one file into the next.
		for n := int64(0); c.Length > 0; c.Start, c.Length, c.To = c.Start+n, c.Length-int(n), c.To+int(n) {
			at, local := s.byToken.find(c.Start)
			n = min(int64(c.Length), s.byToken.starts[at+1]-c.Start)
			part := &s.parts[at]
			f := part.tokens
			if wantsMask {
				f = part.lossMask
			}
			if f == nil {
				for cell := c.To; lossMask != nil && cell < c.To+int(n); cell++ {
					lossMask[cell] = 1
				}
				continue
			}
			m, err := r.mapping(f)
			if err != nil {
				return err
			}
			source := &m.tokens
			if wantsMask {
				source = &m.lossMask
			} else if wantsTags {
				source = &m.tags
			}
			r.targets[len(r.pieces)] = target{c.To, part}
			if !r.want(m, source, local, n) {
				return m.damaged("it lacks a value for token %d", local)
			}
			if len(r.pieces) == passSize {
				if err := finish(); err != nil {
					return err
				}
			}
		}
	}
	return finish()
}

func convertIDs(p piece, from []byte, signed bool, dst []byte, width int) error {
	if width == 2 {
		return convertTo(p, from, signed, Cast[uint16](dst), math.MaxUint16)
	}
	return convertTo(p, from, signed, Cast[uint32](dst), MaxID)
}

func convertTo[To uint16 | uint32](p piece, from []byte, signed bool, dst []To, largest uint64) error {
	switch width := p.m.tokens.width; {
	case width == 1 && signed:
		return convertChecked[int8](p, from, dst, largest)
	case width == 1:
		return convertChecked[uint8](p, from, dst, largest)
	case width == 2 && signed:
		return convertChecked[int16](p, from, dst, largest)
	case width == 2:
		return convertChecked[uint16](p, from, dst, largest)
	case width == 4 && signed:
		return convertChecked[int32](p, from, dst, largest)
	case width == 4:
		return convertChecked[uint32](p, from, dst, largest)
	case signed:
		return convertChecked[int64](p, from, dst, largest)
	}
	return convertChecked[uint64](p, from, dst, largest)
}

func convertChecked[From, To Number](p piece, from []byte, dst []To, largest uint64) error {
	src := Cast[From](from)
	dst = dst[:len(src)]
	for i, id := range src {
		// A negative id becomes a huge one here.
		if uint64(id) > largest {
			return fmt.Errorf("%s has the id %v at byte %d, and ids run from 0 to %d\nhint: check that dtype is right for this file",
				p.m.file.path, id, p.start+int64(i)*int64(unsafe.Sizeof(id)), largest)
		}
		dst[i] = To(id)
	}
	return nil
}
