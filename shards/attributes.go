package shards

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/tokenfeed/tokenfeed/internal/arrays"
	"github.com/tokenfeed/tokenfeed/shards/format"
)

// An Attribute is a named value that each example has. Users call it a column: a kept one, or one
// that every dataset has, such as "length".
type Attribute struct {
	Name string
	Kind Kind
	// Categories has the distinct values of a [Category] or [CategoryList] attribute, for the whole split.
	Categories []string
	// IsLabel tells the examples' label from a kept column that has its name.
	IsLabel bool

	read   func(r *Reader, s *Split, examples []int64, v *Values) error
	isKept bool
	// numbers is set for a kept column that is not read as text.
	numbers *keptNumbers
}

// Label is the column with each example's class, classes or real value. Read as a column, a class is its
// number, as in batches. LabelName has the classes' names, if they have any.
const Label, LabelName = "label", "label_name"

// A Kind is the type of an attribute, and says which members of [Values] hold it.
type Kind int

// The kinds.
const (
	Integer      Kind = iota // in Integers
	Real                     // in Reals
	Boolean                  // in Integers, as 0 and 1
	Category                 // in Codes, which index the attribute's Categories
	CategoryList             // in Codes, cut by Ends
	Text                     // in Bytes, as UTF-8, cut by Ends
)

// Values holds one attribute of some examples. It keeps its memory from one read to the next.
type Values struct {
	// Missing is empty if no example lacks the value. A missing value still has its place in the other members.
	Missing  []bool
	Integers []int64
	Reals    []float64
	Codes    []uint32
	Bytes    []byte
	// Ends has where each example's part of Bytes or Codes ends.
	Ends []int

	// Scratch.
	extents []Extent
	stored  []uint32
	origins []format.Origin
	memo    *categoryMemo
}

// setMissing marks one of count values.
func (v *Values) setMissing(i, count int) {
	if len(v.Missing) != count {
		v.Missing = arrays.Resize(v.Missing, count)
		clear(v.Missing)
	}
	v.Missing[i] = true
}

// IsMissing reports whether the i-th example lacks the value.
func (v *Values) IsMissing(i int) bool { return len(v.Missing) > 0 && v.Missing[i] }

// Text gives the i-th value of a [Text] attribute. It aliases Bytes.
func (v *Values) Text(i int) []byte {
	if i == 0 {
		return v.Bytes[:v.Ends[0]]
	}
	return v.Bytes[v.Ends[i-1]:v.Ends[i]]
}

// fillEnds gives an end to each example that has nothing, whose end was left at 0.
func (v *Values) fillEnds() {
	for i := 1; i < len(v.Ends); i++ {
		v.Ends[i] = max(v.Ends[i], v.Ends[i-1])
	}
}

// Attributes lists what [Reader.Attribute] can read of the split's examples. Callers share the result, and must
// not change it.
func (s *Split) Attributes() []Attribute {
	s.describing.Do(func() { s.attributes = s.listAttributes() })
	return s.attributes
}

func (s *Split) listAttributes() []Attribute {
	attributes := []Attribute{{Name: "example", read: readNumbers}, {Name: "length", read: readLengths}}
	attributes = append(attributes, s.originAttributes()...)
	if s.meaning == nil {
		return attributes
	}
	switch labels := s.meaning.Labels; {
	case s.Has(format.FieldClass) && len(labels.Names) == 0:
		attributes = append(attributes, Attribute{Name: Label, IsLabel: true, read: readClassNumbers})
	case s.Has(format.FieldClass):
		attributes = append(attributes, classAttribute(Category, labels.Names, readClasses))
	case s.Has(format.FieldClasses):
		attributes = append(attributes, classAttribute(CategoryList, labels.AllNames(), readClassLists))
	case s.Has(format.FieldValue):
		attributes = append(attributes, Attribute{Name: Label, Kind: Real, IsLabel: true, read: readRealLabels})
	}
	for i, kept := range s.keptColumns() {
		a := keptColumn(i).attribute(&kept, s.allExamples)
		a.Name, a.isKept = AttributeName(s.meaning, kept.Name), true
		if a.Kind != Text && a.Kind != Category {
			a.numbers = &keptNumbers{column: keptColumn(i)}
		}
		attributes = append(attributes, a)
	}
	return attributes
}

func classAttribute(kind Kind, names []string, read func(*Reader, *Split, []int64, *Values) error) Attribute {
	return Attribute{Name: Label, Kind: kind, Categories: names, IsLabel: true, read: read}
}

// recordFields are the names that some records have, and no attribute but a kept one.
var recordFields = []string{"source", "target", "pair", "chosen", "rejected", "input_ids"}

// AttributeName is the name by which a kept column is read. That is its own, with "kept_" before it if the
// dataset has a column of that name anyway.
func AttributeName(m *format.Meaning, kept string) string {
	if !slices.Contains([]string{"example", "length", "file", "line", "text"}, kept) &&
		(kept != Label && kept != LabelName || m.Labels == nil) {
		return kept
	}
	name := "kept_" + kept
	for slices.ContainsFunc(m.Kept, func(c format.KeptColumn) bool { return c.Name == name }) {
		name = "kept_" + name
	}
	return name
}

// AttributesKey is like [Dataset.CacheKey], but also covers all that attributes read. Origins, names and the
// numbers of classes are outside the fingerprint. It reads no file.
func (d *Dataset) AttributesKey(s *Split) string {
	hash := xxh3.New()
	encoder := json.NewEncoder(hash)
	_ = encoder.Encode([]any{d.Labels, d.Kept, d.Inputs}) // these hold only strings and integers
	hashed := map[*uint32]bool{}
	for _, in := range s.indexes {
		if in.file == nil || in.file.Entry == nil {
			continue
		}
		_ = encoder.Encode(in.file.Entry)
		if len(in.classMap) > 0 && !hashed[&in.classMap[0]] {
			hashed[&in.classMap[0]] = true
			_, _ = hash.Write(arrays.Cast[byte](in.classMap))
		}
	}
	return fmt.Sprintf("%s %x", d.CacheKey(s), hash.Sum128().Bytes())
}

// LookUpAttribute gives the attribute with this name, or nil. [LabelName] is the label's attribute, renamed.
// A kept column is also found by the name that it has in a record.
func LookUpAttribute(attributes []Attribute, name string) *Attribute {
	if i := slices.IndexFunc(attributes, func(a Attribute) bool { return a.Name == name }); i >= 0 {
		return &attributes[i]
	}
	if own, ok := strings.CutPrefix(name, "kept_"); ok && slices.Contains(recordFields, own) {
		if a := LookUpAttribute(attributes, own); a != nil && a.isKept {
			return a
		}
	}
	if name != LabelName {
		return nil
	}
	label := LookUpAttribute(attributes, Label)
	if label == nil || !label.IsLabel || label.Categories == nil {
		return nil
	}
	names := *label
	names.Name, names.IsLabel = LabelName, false
	return &names
}

// FindAttribute is [LookUpAttribute] with an error that lists them all.
func FindAttribute(attributes []Attribute, name string) (*Attribute, error) {
	if a := LookUpAttribute(attributes, name); a != nil {
		return a, nil
	}
	var names []string
	for _, a := range attributes {
		names = append(names, a.Name)
	}
	return nil, fmt.Errorf("there is no column %.60q\nhint: the columns are %q; a build's --keep adds others, "+
		"and that of its --label is called \"label\"", name, names)
}

// Attribute reads one of the split's attributes for each of the examples. Runs of neighbours are the fastest.
func (r *Reader) Attribute(s *Split, a *Attribute, examples []int64, v *Values) error {
	v.Missing = v.Missing[:0]
	return a.read(r, s, examples, v)
}

func readNumbers(_ *Reader, _ *Split, examples []int64, v *Values) error {
	v.Integers = append(v.Integers[:0], examples...)
	return nil
}

func readLengths(r *Reader, s *Split, examples []int64, v *Values) error {
	v.Integers, v.extents = arrays.Resize(v.Integers, len(examples)), arrays.Resize(v.extents, len(examples))
	err := r.nearbyExtents(s, examples, v.extents)
	for i, extent := range v.extents {
		v.Integers[i] = int64(extent.Length)
	}
	return err
}

func readClasses(r *Reader, s *Split, examples []int64, v *Values) error {
	v.Codes = arrays.Resize(v.Codes, len(examples))
	return r.eachCluster(s, examples, format.FieldClass.Index(), eachValue, func(c *cluster) error {
		classes, classMap := c.readUnsigned(v.Codes), c.in.classMap
		for i, stored := range classes {
			class, ok := s.class(classMap, stored)
			if !ok {
				return badClass(c.mapping, c.examples[i])
			}
			classes[i] = class
		}
		return nil
	})
}

func readClassNumbers(r *Reader, s *Split, examples []int64, v *Values) error {
	err := readClasses(r, s, examples, v)
	v.Integers = arrays.Resize(v.Integers, len(examples))
	for i, class := range v.Codes {
		v.Integers[i] = int64(class)
	}
	return err
}

func readClassLists(r *Reader, s *Split, examples []int64, v *Values) error {
	v.Codes, v.Ends = v.Codes[:0], arrays.Resize(v.Ends, len(examples))
	clear(v.Ends)
	err := r.Classes(s, examples, func(row int, class uint32) {
		v.Codes = append(v.Codes, class)
		v.Ends[row] = len(v.Codes)
	})
	v.fillEnds()
	return err
}

func readRealLabels(r *Reader, s *Split, examples []int64, v *Values) error {
	v.Reals = arrays.Resize(v.Reals, len(examples))
	return r.eachCluster(s, examples, format.FieldValue.Index(), eachValue, func(c *cluster) error {
		gather[float32](c, v.Reals[c.from:])
		return nil
	})
}
