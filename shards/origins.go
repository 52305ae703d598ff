package shards

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/tokenfeed/tokenfeed/internal/arrays"
	"github.com/tokenfeed/tokenfeed/shards/format"
	"github.com/tokenfeed/tokenfeed/shards/internal/origins"
)

// fileNames are those of a dataset's inputs. They are unpacked when they are first needed.
type fileNames struct {
	packed format.FileNames
	names  func() ([]string, error)
}

func newFileNames(dataset string, packed format.FileNames) *fileNames {
	return &fileNames{packed, sync.OnceValues(func() ([]string, error) {
		names, err := packed.Unpack()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", dataset, err)
		}
		return names, nil
	})}
}

// originAttributes leaves out what no example has, so that a condition on it is an error and not an empty view.
func (s *Split) originAttributes() []Attribute {
	if s.inputs == nil || !slices.ContainsFunc(s.indexes, func(in index) bool { return in.origins != nil }) {
		return nil
	}
	line := Attribute{Name: "line", read: readLines}
	if names, err := s.inputs.names(); err == nil && !slices.ContainsFunc(names, isNamed) {
		return []Attribute{line}
	}
	return []Attribute{s.inputs.attribute(), line}
}

func isNamed(file string) bool { return file != "" }

// attribute is a category, unless that would have too many values.
func (f *fileNames) attribute() Attribute {
	if f.packed.Count > format.MaxCategories {
		return Attribute{Name: "file", Kind: Text, read: f.readTexts}
	}
	// Files of two inputs may have the same name. A list that cannot be unpacked fails when it is read.
	names, _ := f.names()
	a := Attribute{Name: "file", Kind: Category}
	codes, known := make([]uint32, len(names)), map[string]uint32{}
	for file, name := range names {
		if _, seen := known[name]; !seen && name != "" {
			known[name], a.Categories = uint32(len(a.Categories)), append(a.Categories, name)
		}
		codes[file] = known[name]
	}
	a.read = func(r *Reader, s *Split, examples []int64, v *Values) error {
		v.Codes = arrays.Resize(v.Codes, len(examples))
		clear(v.Codes)
		return f.eachName(r, s, examples, v, func(i int, file int64, _ string) { v.Codes[i] = codes[file] })
	}
	return a
}

func (f *fileNames) readTexts(r *Reader, s *Split, examples []int64, v *Values) error {
	v.Bytes, v.Ends = v.Bytes[:0], arrays.Resize(v.Ends, len(examples))
	clear(v.Ends)
	err := f.eachName(r, s, examples, v, func(i int, _ int64, name string) {
		v.Bytes = append(v.Bytes, name...)
		v.Ends[i] = len(v.Bytes)
	})
	v.fillEnds()
	return err
}

// eachName visits the examples whose file has a name, and marks the others as missing.
func (f *fileNames) eachName(
	r *Reader, s *Split, examples []int64, v *Values, visit func(i int, file int64, name string),
) error {
	names, err := f.names()
	if err != nil {
		return err
	}
	v.origins = arrays.Resize(v.origins, len(examples))
	if err := r.readOrigins(s, examples, v.origins); err != nil {
		return err
	}
	for i, origin := range v.origins {
		switch {
		case origin.Line != 0 && uint64(origin.File) >= uint64(len(names)):
			return s.indexOf(examples[i]).file.Damaged("example %d has a file that the manifest lacks", examples[i])
		case origin.Line == 0 || names[origin.File] == "":
			v.setMissing(i, len(examples))
		default:
			visit(i, origin.File, names[origin.File])
		}
	}
	return nil
}

func readLines(r *Reader, s *Split, examples []int64, v *Values) error {
	v.origins, v.Integers = arrays.Resize(v.origins, len(examples)), arrays.Resize(v.Integers, len(examples))
	err := r.readOrigins(s, examples, v.origins)
	for i, origin := range v.origins {
		v.Integers[i] = origin.Line
		if origin.Line == 0 {
			v.setMissing(i, len(examples))
		}
	}
	return err
}

// Origin gives the file and the line of one example. Either is the zero value if it is not known.
func (r *Reader) Origin(s *Split, example int64) (file string, line int64, err error) {
	if s.inputs == nil {
		return "", 0, nil
	}
	v := Values{origins: make([]format.Origin, 1)}
	err = s.inputs.eachName(r, s, []int64{example}, &v, func(_ int, _ int64, name string) { file = name })
	return file, v.origins[0].Line, err
}

// An originGroup is the examples asked for, from one place up to another, whose origins are stored together.
type originGroup struct {
	from, to int
	// first is the group's first example in the split, and size counts its examples.
	first, size int64
}

// readOrigins gives the zero origin to an example that has none.
func (r *Reader) readOrigins(s *Split, examples []int64, out []format.Origin) error {
	clear(out)
	groups, spans := r.originGroups[:0], r.spans[:0]
	for from, to := 0, 0; from < len(examples); from = to {
		at, local := s.byExample.Find(examples[from])
		start := local / origins.GroupSize * origins.GroupSize
		first, size := examples[from]-local+start, min(origins.GroupSize, s.byExample.Size(at)-start)
		for to < len(examples) && uint64(examples[to]-first) < uint64(size) {
			to++
		}
		if in := &s.indexes[at]; in.origins != nil {
			groups = append(groups, originGroup{from, to, first, size})
			spans = append(spans, span{in, start / origins.GroupSize * 4, 8}) // its two entries of the index
		}
	}
	r.originGroups, r.spans = groups, spans
	column := format.Origins.Index()
	err := r.eachSpan(spans, column, func(i int, pair []byte) {
		spans[i] = between(spans[i].in, pair)
		spans[i].first += origins.IndexSize(spans[i].in.file.Entry.Examples)
	})
	if err != nil {
		return err
	}
	var damage error
	var decoded [origins.GroupSize]format.Origin
	err = r.eachSpan(spans, column, func(i int, data []byte) {
		g, in := groups[i], spans[i].in
		if !origins.DecodeGroup(data, decoded[:g.size]) {
			damage = in.file.Damaged("the origin of example %d cannot be read", examples[g.from])
		}
		for at := g.from; at < g.to; at++ {
			origin := decoded[examples[at]-g.first]
			if origin.File == 0 {
				origin.Line += in.origins.LinesBefore
			}
			out[at] = format.Origin{File: in.origins.FirstFile + origin.File, Line: origin.Line}
		}
	})
	return cmp.Or(err, damage)
}
