package report

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/tokenfeed/tokenfeed/internal/arrays"
	"github.com/tokenfeed/tokenfeed/loader"
	"github.com/tokenfeed/tokenfeed/shards"
)

// The types of a column's values, by their NumPy names.
const (
	typeBool, typeInteger, typeReal, typeLabel = "bool", "int64", "float64", "float32"
	typeCode, typeText                         = "int32", ""
)

// A Column has one value, or one list of values, for each record of a page. A slice that it has no use for is nil.
type Column struct {
	Name string
	// DType is the NumPy name of the type of Values. If it is empty, the texts are the values.
	DType  string
	Values []byte
	// Missing has a 1 for each record with no value. Such a record still has its place in the other slices.
	Missing []byte
	// ListEnds has where each record's list ends among the values.
	ListEnds []int64
	// Texts are cut by TextEnds. Any Values index them.
	Texts    []byte
	TextEnds []int64

	// fields has each source's, or nil.
	fields  []*field
	records int
	// scratch serves the first source. What a category's read learns in it speeds up the next.
	scratch shards.Values
	codes   map[string]int32
	// known has one more than the code of each category of the first source that has been met. It spares
	// most reads the map.
	known []int32
}

func (f *field) dtype() string {
	switch {
	case f.numbered || f.kind == shards.Integer:
		return typeInteger
	case f.kind == shards.Boolean:
		return typeBool
	case f.narrow:
		return typeLabel
	case f.kind == shards.Real:
		return typeReal
	case f.kind == shards.Text:
		return typeText
	}
	return typeCode
}

// newColumn gives a column the first type that holds the values of all sources.
func newColumn(name string, fields []*field) *Column {
	widening := []string{typeBool, typeInteger, typeLabel, typeReal, typeCode, typeText}
	c := &Column{Name: name, fields: fields, codes: map[string]int32{}}
	widest := 0
	for _, f := range fields {
		if f == nil {
			continue
		}
		widest = max(widest, slices.Index(widening, f.dtype()))
		if f.kind == shards.CategoryList || f.isList {
			c.ListEnds = []int64{}
		}
	}
	c.DType = widening[widest]
	if c.DType == typeCode || c.DType == typeText {
		c.TextEnds = []int64{}
	}
	return c
}

// keepIntegersExact makes text of a mixture's reals and long integers, as a build does, since no number holds both.
func (c *Column) keepIntegersExact(ctx context.Context, sources []loader.RecordSource) error {
	for source, f := range c.fields {
		if c.DType != typeReal || f == nil || f.attribute == nil {
			continue
		}
		long, err := sources[source].Split.HasLongIntegers(ctx, f.attribute)
		if err != nil {
			return err
		}
		if long {
			c.DType, c.TextEnds = typeText, []int64{}
		}
	}
	return nil
}

func (c *Column) size() int {
	return len(c.Values) + len(c.Missing) + len(c.Texts) + 8*(len(c.ListEnds)+len(c.TextEnds))
}

// reserve makes room for more records like those so far. Growing by steps would take most of a page's time.
func (c *Column) reserve(more int) {
	c.Values, c.TextEnds = reserve(c.Values, c.records, more), reserve(c.TextEnds, c.records, more)
	c.Texts, c.ListEnds = reserve(c.Texts, c.records, more), reserve(c.ListEnds, c.records, more)
}

func reserve[T any](values []T, records, more int) []T {
	if need := len(values) * more / records; need > cap(values)-len(values) {
		return slices.Grow(values, need+need/8)
	}
	return values
}

// add appends the records from first to end of a group whose values have been read.
func (c *Column) add(g *group, first, end int) {
	f, v := c.fields[g.source], g.values
	if f == nil || f.read == nil {
		c.addMissing(end - first)
		return
	}
	c.records += end - first
	if c.Missing != nil || len(v.Missing) > 0 {
		c.Missing = append(c.Missing, make([]byte, c.records-len(c.Missing))...)
	}
	for i := first; i < min(end, len(v.Missing)); i++ {
		if v.Missing[i] {
			c.Missing[c.records-end+i] = 1
		}
	}
	if c.ListEnds != nil && (f.kind == shards.CategoryList || f.isNamedText) {
		ends := v.Ends
		if f.isNamedText {
			ends = g.listEnds
		}
		start, before := startOf(ends, first), startOf(c.ListEnds, len(c.ListEnds))
		for _, listEnd := range ends[first:end] {
			c.ListEnds = append(c.ListEnds, before+int64(listEnd-start))
		}
		first, end = start, ends[end-1]
	}
	switch {
	case c.TextEnds != nil:
		c.addTexts(g, f, first, end)
	case f.numbered:
		addNumbers(c, v.Codes[first:end])
	case f.kind == shards.Real:
		addNumbers(c, v.Reals[first:end])
	default:
		addNumbers(c, v.Integers[first:end])
	}
}

func startOf[T int | int64](ends []T, i int) T {
	if i == 0 {
		return 0
	}
	return ends[i-1]
}

func (c *Column) addMissing(count int) {
	c.Missing = append(c.Missing, make([]byte, c.records-len(c.Missing))...)
	c.Missing, c.records = append(c.Missing, slices.Repeat([]byte{1}, count)...), c.records+count
	switch {
	case c.ListEnds != nil:
		c.ListEnds = append(c.ListEnds, slices.Repeat([]int64{startOf(c.ListEnds, len(c.ListEnds))}, count)...)
	case c.DType == typeText:
		c.TextEnds = append(c.TextEnds, slices.Repeat([]int64{int64(len(c.Texts))}, count)...)
	default:
		addNumbers(c, make([]uint8, count))
	}
}

func addNumbers[T arrays.Number](c *Column, numbers []T) {
	switch c.DType {
	case typeBool:
		appendAs[uint8](c, numbers)
	case typeInteger:
		appendAs[int64](c, numbers)
	case typeLabel:
		appendAs[float32](c, numbers)
	case typeReal:
		appendAs[float64](c, numbers)
	default:
		appendAs[int32](c, numbers)
	}
}

func appendAs[To, From arrays.Number](c *Column, numbers []From) {
	added := grow[To](c, len(numbers))
	for i, number := range numbers {
		added[i] = To(number)
	}
}

// grow adds places for values, and returns them.
func grow[T arrays.Number](c *Column, count int) []T {
	start, size := len(c.Values), count*binary.Size(T(0))
	c.Values = slices.Grow(c.Values, size)[:start+size]
	return arrays.Cast[T](c.Values[start:])
}

func (c *Column) addTexts(g *group, f *field, first, end int) {
	v := g.values
	if c.DType == typeText {
		for i := first; i < end; i++ {
			c.Texts = appendText(c.Texts, f, v, i)
			c.TextEnds = append(c.TextEnds, int64(len(c.Texts)))
		}
		return
	}
	if c.known == nil && g.source == 0 {
		c.known = make([]int32, len(f.categories))
	}
	usesKnown, codes := g.source == 0 && len(c.known) > 0, grow[int32](c, end-first)
	for i := first; i < end; i++ {
		switch {
		case f.kind != shards.CategoryList && v.IsMissing(i):
			codes[i-first] = 0
		case usesKnown:
			known := &c.known[v.Codes[i]]
			if *known == 0 {
				*known = c.code(f, v, i) + 1
			}
			codes[i-first] = *known - 1
		default:
			codes[i-first] = c.code(f, v, i)
		}
	}
}

// code numbers a value's text. A page has only the categories of its own records.
func (c *Column) code(f *field, v *shards.Values, i int) int32 {
	longer := appendText(c.Texts, f, v, i)
	text := longer[len(c.Texts):]
	code, seen := c.codes[string(text)]
	if !seen {
		code = int32(len(c.TextEnds))
		c.codes[string(text)], c.Texts, c.TextEnds = code, longer, append(c.TextEnds, int64(len(longer)))
	}
	return code
}

// appendText spells a number too, since a column may be text in one source of a mixture and not in another.
func appendText(text []byte, f *field, v *shards.Values, i int) []byte {
	switch f.kind {
	case shards.Text:
		return append(text, v.Text(i)...)
	case shards.Real, shards.Boolean, shards.Integer:
		return v.AppendNumber(text, f.kind, i)
	}
	if f.kind == shards.Category && v.IsMissing(i) {
		return text
	}
	return append(text, f.categories[v.Codes[i]]...)
}
