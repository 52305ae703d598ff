package shards

import (
	"slices"

	"github.com/tokenfeed/tokenfeed/internal/arrays"
	"github.com/tokenfeed/tokenfeed/shards/format"
	"github.com/tokenfeed/tokenfeed/shards/internal/paging"
)

// Values reads any field that has one value for each example. dst gets the values
// in turn, in the column's type. Classes have the dataset's numbers.
func (r *Reader) Values(s *Split, field format.Field, examples []int64, dst []byte) error {
	column := field.Index()
	described := &format.Columns[column]
	size := int(described.Type.Size)
	var which [paging.PassSize]*index
	for first := 0; first < len(examples); first += paging.PassSize {
		pass := examples[first:min(first+paging.PassSize, len(examples))]
		r.pages.StartPass()
		if err := r.loadValues(s, pass, column, 1, &which); err != nil {
			return err
		}
		if size == 4 {
			// The usual case needs no call to copy, and may have to widen the value.
			out, isClass := arrays.Cast[uint32](dst), described.Encoding == format.ClassNumber
			for i, p := range r.pages.Pieces {
				value, ok := uint32(paging.Unsigned(r.pages.Bytes(p))), true
				if isClass {
					value, ok = s.class(which[i].classMap, value)
				}
				if !ok {
					return badClass(p.Mapping, pass[i])
				}
				out[i] = value
			}
		} else {
			for i, p := range r.pages.Pieces {
				copy(dst[i*size:][:size], r.pages.Bytes(p))
			}
		}
		dst = dst[len(pass)*size:]
	}
	return nil
}

// Classes calls visit for each class of each example of a split with [format.FieldClasses]. row indexes
// examples.
func (r *Reader) Classes(s *Split, examples []int64, visit func(row int, class uint32)) error {
	list := format.FieldClasses.Index()
	visitList := func(row int, classes []byte, m *paging.Mapping, in *index) error {
		for stored := range slices.Chunk(classes, int(m.Columns[list].Width)) {
			class, ok := s.class(in.classMap, uint32(paging.Unsigned(stored)))
			if !ok {
				return badClass(m, examples[row])
			}
			visit(row, class)
		}
		return nil
	}
	return r.eachList(s, format.FieldClasses, examples, visitList)
}

// eachList visits the stored bytes of each example's list in a field, unless that is empty. They alias the mapping.
func (r *Reader) eachList(
	s *Split, field format.Field, examples []int64,
	visit func(row int, list []byte, m *paging.Mapping, in *index) error,
) error {
	var which [paging.PassSize]*index
	var rows [paging.PassSize]int
	list := field.Index()
	listOffsets := format.Columns[list].OffsetsIndex()
	for first := 0; first < len(examples); first += paging.PassSize {
		r.pages.StartPass()
		pass := examples[first:min(first+paging.PassSize, len(examples))]
		if err := r.loadValues(s, pass, listOffsets, 2, &which); err != nil {
			return err
		}
		// Each list's piece takes the place of an offset's that has been read.
		offsets := r.pages.Pieces
		r.pages.Pieces = r.pages.Pieces[:0]
		for i, p := range offsets {
			pair := r.pages.Bytes(p)
			start, end := int64(paging.Unsigned(pair[:4])), int64(paging.Unsigned(pair[4:]))
			if start == end {
				continue
			}
			rows[len(r.pages.Pieces)] = i
			if !r.pages.Want(p.Mapping, &p.Mapping.Columns[list], start, end-start) {
				return p.Mapping.Damaged("it lacks the %s of example %d", field, pass[i])
			}
		}
		if err := r.pages.Load(); err != nil {
			return err
		}
		for i, p := range r.pages.Pieces {
			if err := visit(first+rows[i], r.pages.Bytes(p), p.Mapping, which[rows[i]]); err != nil {
				return err
			}
		}
	}
	return nil
}

// loadValues loads, for each example, count values of a column that has one for each example.
// It notes each example's index in which.
func (r *Reader) loadValues(
	s *Split, examples []int64, column int, count int64, which *[paging.PassSize]*index,
) error {
	err := r.pinTogether(s, len(examples), func(i int) *paging.File { return s.indexOf(examples[i]).file })
	if err != nil {
		return err
	}
	for i, example := range examples {
		at, local := s.byExample.Find(example)
		in := &s.indexes[at]
		m, err := r.pages.Map(in.file)
		if err != nil {
			return err
		}
		if !r.pages.Want(m, &m.Columns[column], local, count) {
			return m.Damaged("it lacks a value for example %d", example)
		}
		which[i] = in
	}
	return r.pages.Load()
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

func badClass(m *paging.Mapping, example int64) error {
	return m.Damaged("example %d has a class that the manifest lacks", example)
}
