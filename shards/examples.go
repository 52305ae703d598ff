package shards

import (
	"encoding/binary"
	"slices"
)

// Extents finds the tokens of each example.
func (r *Reader) Extents(s *Split, examples []int64, out []Extent) error {
	for len(examples) > 0 {
		n := min(len(examples), passSize)
		var err error
		if s.mixed {
			err = r.extentsOfEachKind(s, examples[:n], out)
		} else {
			err = r.extentsOfKind(s, s.indexes[0].kind, examples[:n], out)
		}
		if err != nil {
			return err
		}
		examples, out = examples[n:], out[n:]
	}
	return nil
}

func (r *Reader) extentsOfKind(s *Split, kind indexKind, examples []int64, out []Extent) error {
	r.startPass()
	switch kind {
	case indexOffsets:
		return r.extentsFromOffsets(s, examples, out)
	case indexEnds:
		return r.extentsFromEnds(s, examples, out)
	case indexMegatron:
		return r.extentsFromMegatron(s, examples, out)
	}
	for i, example := range examples {
		at, row := s.byExample.find(example)
		in := &s.indexes[at]
		out[i] = Extent{in.firstToken + row*in.unit, int(in.unit)}
	}
	return nil
}

func (r *Reader) extentsOfEachKind(s *Split, examples []int64, out []Extent) error {
	var picked [passSize]int64
	var places [passSize]int
	var found [passSize]Extent
	for kind := range indexRows + 1 {
		n := 0
		for i, example := range examples {
			if s.indexOf(example).kind == kind {
				picked[n], places[n] = example, i
				n++
			}
		}
		if err := r.extentsOfKind(s, kind, picked[:n], found[:]); err != nil {
			return err
		}
		for i, place := range places[:n] {
			out[place] = found[i]
		}
	}
	return nil
}

// loadValues loads, for each example, count values of a column that has stride for each example.
// It notes each example's index in which.
func (r *Reader) loadValues(s *Split, examples []int64, pick func(*columns) *column, stride, count int64, which *[passSize]*index) error {
	if err := r.pinTogether(s, len(examples), func(i int) *file { return s.indexOf(examples[i]).file }); err != nil {
		return err
	}
	for i, example := range examples {
		at, local := s.byExample.find(example)
		in := &s.indexes[at]
		m, err := r.mapping(in.file)
		if err != nil {
			return err
		}
		if !r.want(m, pick(&m.columns), local*stride, count) {
			return m.damaged("it lacks a value for example %d", example)
		}
		which[i] = in
	}
	return r.load()
}

func (in *index) extent(start, end uint64) (Extent, bool) {
	return Extent{in.firstToken + int64(start), int(end - start)}, start <= end && end <= uint64(in.tokens)
}

func (m *mapping) badExtent(example int64) error {
	return m.damaged("it places example %d outside its tokens", example)
}

func (r *Reader) extentsFromOffsets(s *Split, examples []int64, out []Extent) error {
	var which [passSize]*index
	if err := r.loadValues(s, examples, func(c *columns) *column { return &c.offsets }, 1, 2, &which); err != nil {
		return err
	}
	for i, p := range r.pieces {
		var start, end uint64
		if pair := r.bytes(p); len(pair) == 8 {
			start, end = uint64(binary.LittleEndian.Uint32(pair)), uint64(binary.LittleEndian.Uint32(pair[4:]))
		} else {
			start, end = binary.LittleEndian.Uint64(pair), binary.LittleEndian.Uint64(pair[8:])
		}
		var ok bool
		if out[i], ok = which[i].extent(start, end); !ok {
			return p.m.badExtent(examples[i])
		}
	}
	return nil
}

// neighbourExtents is [Reader.Extents] for examples that follow one another, whose offsets do too.
func (r *Reader) neighbourExtents(s *Split, examples []int64, out []Extent) error {
	for len(examples) > 0 {
		at, local := s.byExample.find(examples[0])
		in, n := &s.indexes[at], min(int64(len(examples)), s.byExample.size(at)-local)
		if in.kind != indexOffsets {
			return r.Extents(s, examples, out)
		}
		r.startPass()
		m, err := r.mapping(in.file)
		if err != nil {
			return err
		}
		if !r.want(m, &m.offsets, local, n+1) {
			return m.badExtent(examples[0])
		}
		if err := r.load(); err != nil {
			return err
		}
		offsets, width := r.bytes(r.pieces[0]), m.offsets.width
		start := unsigned(offsets[:width])
		for i := range n {
			end, ok := unsigned(offsets[(i+1)*width:][:width]), false
			if out[i], ok = in.extent(start, end); !ok {
				return m.badExtent(examples[i])
			}
			start = end
		}
		examples, out = examples[n:], out[n:]
	}
	return nil
}

func (r *Reader) extentsFromEnds(s *Split, examples []int64, out []Extent) error {
	var which [passSize]*index
	if err := r.loadValues(s, examples, func(c *columns) *column { return &c.offsets }, 1, 1, &which); err != nil {
		return err
	}
	for i, p := range r.pieces {
		var start uint64
		if p.start > 0 {
			start = p.m.unsigned(p.start-8, 8)
		}
		var ok bool
		if out[i], ok = which[i].extent(start, p.m.unsigned(p.start, 8)); !ok {
			return p.m.badExtent(examples[i])
		}
	}
	return nil
}

// Values reads a field that is one number for each example: a class, a boundary, or the bits of
// a real value.
func (r *Reader) Values(s *Split, field Field, examples []int64, out []uint32) error {
	pick := func(c *columns) *column { return &c.class }
	switch field {
	case FieldBoundary:
		pick = func(c *columns) *column { return &c.boundary }
	case FieldValue:
		pick = func(c *columns) *column { return &c.value }
	}
	var which [passSize]*index
	for len(examples) > 0 {
		n := min(len(examples), passSize)
		r.startPass()
		if err := r.loadValues(s, examples[:n], pick, 1, 1, &which); err != nil {
			return err
		}
		isClass := field == FieldClass
		for i, p := range r.pieces {
			value, ok := uint32(unsigned(r.bytes(p))), true
			if isClass {
				value, ok = s.class(which[i].classMap, value)
			}
			if !ok {
				return p.m.badClass(examples[i])
			}
			out[i] = value
		}
		examples, out = examples[n:], out[n:]
	}
	return nil
}

// class turns a stored class number into the dataset's.
func (s *Split) class(classMap []uint32, stored uint32) (uint32, bool) {
	if classMap != nil {
		if int(stored) >= len(classMap) {
			return 0, false
		}
		stored = classMap[stored]
	}
	return stored, int(stored) < s.classes
}

func (m *mapping) badClass(example int64) error {
	return m.damaged("example %d has a class that the manifest lacks", example)
}

// Classes calls visit for each class of each example of a split with [FieldClasses]. row indexes
// examples.
func (r *Reader) Classes(s *Split, examples []int64, visit func(row int, class uint32)) error {
	var which [passSize]*index
	var rows [passSize]int
	for first := 0; first < len(examples); first += passSize {
		r.startPass()
		pass := examples[first:min(first+passSize, len(examples))]
		if err := r.loadValues(s, pass, func(c *columns) *column { return &c.classOffsets }, 1, 2, &which); err != nil {
			return err
		}
		// Each list's piece takes the place of an offset's that has been read.
		offsets := r.pieces
		r.pieces = r.pieces[:0]
		for i, p := range offsets {
			pair := r.bytes(p)
			start, end := int64(unsigned(pair[:4])), int64(unsigned(pair[4:]))
			if start == end {
				continue
			}
			rows[len(r.pieces)] = i
			if !r.want(p.m, &p.m.class, start, end-start) {
				return p.m.badClass(pass[i])
			}
		}
		if err := r.load(); err != nil {
			return err
		}
		for i, p := range r.pieces {
			for stored := range slices.Chunk(r.bytes(p), int(p.m.class.width)) {
				class, ok := s.class(which[rows[i]].classMap, uint32(unsigned(stored)))
				if !ok {
					return p.m.badClass(pass[rows[i]])
				}
				visit(first+rows[i], class)
			}
		}
	}
	return nil
}

// Kept reads all numbers of [FieldKept] of each example in turn.
func (r *Reader) Kept(s *Split, examples []int64, out []float64) error {
	var which [passSize]*index
	for pass := range slices.Chunk(examples, passSize) {
		r.startPass()
		if err := r.loadValues(s, pass, func(c *columns) *column { return &c.kept }, s.keptCount, s.keptCount, &which); err != nil {
			return err
		}
		for _, p := range r.pieces {
			copy(Cast[byte](out), r.bytes(p))
			out = out[s.keptCount:]
		}
	}
	return nil
}
