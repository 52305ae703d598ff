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
	return r.copyRuns(s, copies, dst, width, false)
}

// LossMask is like [Reader.Tokens], but copies each token's byte of [FieldLossMask].
func (r *Reader) LossMask(s *Split, copies []Copy, dst []byte) error {
	return r.copyRuns(s, copies, dst, 1, true)
}

// A target says where a piece goes.
type target struct {
	to     int
	width  int32 // in the file
	signed bool
}

func (r *Reader) copyRuns(s *Split, copies []Copy, dst []byte, width int, mask bool) error {
	var targets [passSize]target
	r.startPass()
	for _, c := range copies {
		// A run may cross from one file into the next.
		for c.Length > 0 {
			at, local := s.byToken.find(c.Start)
			part := &s.parts[at]
			f := part.tokens
			if mask {
				f = part.lossMask
			}
			m, err := r.mapping(f)
			if err != nil {
				return err
			}
			source := &m.tokens
			if mask {
				source = &m.lossMask
			}
			n := min(int64(c.Length), source.count-local)
			targets[len(r.pieces)] = target{c.To, int32(source.width), part.signed && !mask}
			if !r.want(m, source, local, n) {
				return m.damaged("it lacks token %d", local)
			}
			c.Start, c.Length, c.To = c.Start+n, c.Length-int(n), c.To+int(n)
			if len(r.pieces) == passSize {
				if err := r.copyPass(&targets, dst, width, mask); err != nil {
					return err
				}
			}
		}
	}
	return r.copyPass(&targets, dst, width, mask)
}

func (r *Reader) copyPass(targets *[passSize]target, dst []byte, width int, mask bool) error {
	if err := r.load(); err != nil {
		return err
	}
	for i, p := range r.pieces {
		t := targets[i]
		from, to := p.m.data[p.start:p.end], dst[t.to*width:]
		// Ids in shards were checked when written, and any unsigned 16 bits are an id.
		if int(t.width) == width && (mask || p.m.checksums != nil || width == 2 && !t.signed) {
			copy(to[:len(from)], from)
		} else if err := convertIDs(p, t, to, width); err != nil {
			return err
		}
	}
	r.startPass()
	return nil
}

func convertIDs(p piece, t target, dst []byte, width int) error {
	if width == 2 {
		return convertTo(p, t, Cast[uint16](dst), math.MaxUint16)
	}
	return convertTo(p, t, Cast[uint32](dst), MaxID)
}

func convertTo[To uint16 | uint32](p piece, t target, dst []To, largest uint64) error {
	switch {
	case t.width == 1 && t.signed:
		return convertChecked[int8](p, dst, largest)
	case t.width == 1:
		return convertChecked[uint8](p, dst, largest)
	case t.width == 2 && t.signed:
		return convertChecked[int16](p, dst, largest)
	case t.width == 2:
		return convertChecked[uint16](p, dst, largest)
	case t.width == 4 && t.signed:
		return convertChecked[int32](p, dst, largest)
	case t.width == 4:
		return convertChecked[uint32](p, dst, largest)
	case t.signed:
		return convertChecked[int64](p, dst, largest)
	}
	return convertChecked[uint64](p, dst, largest)
}

func convertChecked[From, To Number](p piece, dst []To, largest uint64) error {
	src := Cast[From]([]byte(p.m.data[p.start:p.end]))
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
