package report

import (
	"fmt"
	"slices"

	"github.com/tokenfeed/tokenfeed/internal/arrays"
	"github.com/tokenfeed/tokenfeed/loader"
	"github.com/tokenfeed/tokenfeed/shards"
	"github.com/tokenfeed/tokenfeed/shards/format"
	"github.com/tokenfeed/tokenfeed/tokenizer"
)

// A field is one column of one source's records: an attribute, or something that follows from the tokens.
type field struct {
	name       string
	kind       shards.Kind
	categories []string
	// numbered says that the codes of a category or a list are the values, as for classes and ids.
	numbered bool
	// narrow says that its reals are stored as float32.
	narrow bool
	// isNamedText says that it is one of --texts, and isList that a record has several.
	isNamedText, isList bool
	// attribute is what it reads, if any.
	attribute *shards.Attribute
	// onRequest says that a record has the field only if it is asked for.
	onRequest             bool
	usesTokens, isDecoded bool
	// read fills the group's values. It is nil if every value is missing.
	read func(g *group) error
}

// A group is some examples of one source, and what has been read of them.
type group struct {
	*loader.RecordSource
	source    int
	reader    *shards.Reader
	tokenizer *tokenizer.Tokenizer
	examples  []int64
	extents   []shards.Extent
	values    *shards.Values
	scratch   shards.Values

	// copies say where each example lies in ids, lossMask and tags.
	copies     []shards.Copy
	ids, tags  []uint32
	lossMask   []byte
	boundaries []uint32
	texts      shards.Texts
	// listEnds has where each example's texts end among the values of a named text.
	listEnds []int
}

// fieldsOf lists a source's fields in a record's order. canDecode says that there is a tokenizer.
func fieldsOf(s *loader.RecordSource, mixed, canDecode bool) []field {
	attributes := s.Split.Attributes()
	var fields []field
	if mixed {
		fields = append(fields, field{name: "source", read: (*group).readSource})
	}
	// These hold the places of attributes that come first in a record. They stay missing if the split lacks them.
	fields = append(fields, field{name: "example"}, field{name: "file", kind: shards.Category}, field{name: "line"})
	fields = append(fields, textFields(s, canDecode)...)
	fields = append(fields, field{
		name: loader.KeyInputIDs, kind: shards.CategoryList, numbered: true, onRequest: canDecode,
		usesTokens: true, read: (*group).readIDs,
	})
	if s.Split.Has(format.FieldTags) {
		tags := field{name: shards.Label, kind: shards.CategoryList, usesTokens: true, read: (*group).readTags}
		tags.categories = s.Dataset.Labels.Names
		fields = append(fields, labelFields(tags)...)
	}
	for _, a := range attributes {
		f := field{name: a.Name, kind: a.Kind, categories: a.Categories, onRequest: a.Name == "length"}
		f.attribute, f.narrow = &a, a.IsLabel && a.Kind == shards.Real
		f.read = func(g *group) error { return g.reader.Attribute(g.Split, &a, g.examples, g.values) }
		at := slices.IndexFunc(fields, func(other field) bool { return other.name == f.name })
		switch {
		case a.IsLabel && (a.Kind == shards.Category || a.Kind == shards.CategoryList):
			fields = append(fields, labelFields(f)...)
		case at < 0:
			fields = append(fields, f)
		case fields[at].read == nil:
			fields[at] = f
		default: // a kept column has the name of a field, such as "source" or "target"
			for slices.ContainsFunc(attributes, func(a shards.Attribute) bool { return a.Name == f.name }) {
				f.name = "kept_" + f.name
			}
			fields = append(fields, f)
		}
	}
	return fields
}

// labelFields gives classes as numbers, as batches and predictions have them, and then by any names.
func labelFields(classes field) []field {
	numbers, names := classes, classes
	numbers.numbered, names.name = true, shards.LabelName
	if len(classes.categories) == 0 {
		return []field{numbers}
	}
	return []field{numbers, names}
}

// A part gives the run of an example's ids that is one of its texts. What lies from start to first only
// decides how the text begins.
type part func(e example) (start, first, end int)

type example struct {
	length, boundary int
	ids              []uint32
	lossMask         []byte
}

// reply finds the first labelled token of a run.
func (e example) reply(start, end int) int {
	if at := slices.Index(e.lossMask[start:end], 1); at >= 0 {
		return start + at
	}
	return end
}

// textFields go by the names of the build's flags.
func textFields(s *loader.RecordSource, canDecode bool) (fields []field) {
	if !canDecode {
		return []field{{name: "text", kind: shards.Text}}
	}
	add := func(name string, find part) {
		read := func(g *group) error { return g.readTexts(find) }
		fields = append(fields, field{name: name, kind: shards.Text, usesTokens: true, isDecoded: true, read: read})
	}
	switch t := s.Template; {
	case s.Dataset.Texts != nil:
		return namedTextFields(s)
	case s.Dataset.Task == format.TaskUnpaired:
		add("text", func(e example) (int, int, int) { return 0, 0, e.boundary })
		add("completion", func(e example) (int, int, int) { return 0, e.boundary, e.length })
	case s.Dataset.Task == format.TaskPreference:
		add("text", func(e example) (int, int, int) { return 0, 0, e.reply(0, e.boundary) })
		add("chosen", func(e example) (int, int, int) { return 0, e.reply(0, e.boundary), e.boundary })
		add("rejected", func(e example) (int, int, int) { return e.boundary, e.reply(e.boundary, e.length), e.length })
	case s.Dataset.Task == format.TaskSeq2Seq:
		add("text", func(e example) (int, int, int) { return whole(t.Before, e.boundary-t.After) })
		add("target", func(e example) (int, int, int) { return whole(e.boundary+t.Before, e.length-t.After) })
	case s.Split.Has(format.FieldBoundary):
		add("text", func(e example) (int, int, int) { return whole(t.Before, e.boundary-t.Between) })
		add("pair", func(e example) (int, int, int) { return whole(e.boundary, e.length-t.After) })
	case s.Dataset.Task == format.TaskLM && t.After == 0 && !s.Split.Has(format.FieldLossMask):
		// The EOS that ends a document is no part of the template, since a cut drops it.
		add("text", func(e example) (int, int, int) {
			if eos := s.Dataset.Special.EOS; eos != nil && e.length > 0 && e.ids[e.length-1] == *eos {
				e.length--
			}
			return whole(t.Before, e.length)
		})
	default:
		add("text", func(e example) (int, int, int) { return whole(t.Before, e.length-t.After) })
	}
	return fields
}

func whole(start, end int) (int, int, int) { return start, start, end }

// maxReadTokens bounds an example whose tokens are read, since a page holds at least one record.
const maxReadTokens = 1 << 22

// readTokens follows the reading of the extents.
func (g *group) readTokens() error {
	g.copies = g.copies[:0]
	count := 0
	for i, extent := range g.extents {
		if extent.Length > maxReadTokens {
			return loader.RequestError{Cause: fmt.Errorf("example %d has %d tokens, and a record may have %d\n"+
				"hint: read other columns than its text, or leave it out with where(\"length <= %[3]d\")",
				g.examples[i], extent.Length, maxReadTokens)}
		}
		g.copies = append(g.copies, shards.Copy{Extent: extent, To: count})
		count += extent.Length
	}
	g.ids, g.boundaries = arrays.Resize(g.ids, count), arrays.Resize(g.boundaries, len(g.examples))
	clear(g.boundaries)
	err := g.reader.Tokens(g.Split, g.copies, arrays.Cast[byte](g.ids), 4)
	if err == nil && g.Split.Has(format.FieldBoundary) {
		err = g.reader.Values(g.Split, format.FieldBoundary, g.examples, arrays.Cast[byte](g.boundaries))
	}
	if err == nil && g.Dataset.Texts != nil {
		err = g.reader.Texts(g.Split, g.examples, g.extents, &g.texts)
	}
	if err == nil && g.Dataset.Task == format.TaskPreference {
		g.lossMask = arrays.Resize(g.lossMask, count)
		err = g.reader.LossMask(g.Split, g.copies, g.lossMask)
	}
	return err
}

func (g *group) readSource() error {
	g.values.Integers = slices.Repeat([]int64{int64(g.source)}, len(g.examples))
	return nil
}

func (g *group) readIDs() error {
	v := g.values
	v.Codes, v.Ends = append(v.Codes[:0], g.ids...), v.Ends[:0]
	for _, c := range g.copies {
		v.Ends = append(v.Ends, c.To+c.Length)
	}
	return nil
}

// readTags lists the classes of the tokens that have one, which is usually one for each word.
func (g *group) readTags() error {
	v := g.values
	g.tags, v.Codes, v.Ends = arrays.Resize(g.tags, len(g.ids)), v.Codes[:0], v.Ends[:0]
	err := g.reader.Tags(g.Split, g.copies, g.tags)
	for _, c := range g.copies {
		for _, tag := range g.tags[c.To:][:c.Length] {
			if tag != format.NoTag {
				v.Codes = append(v.Codes, tag)
			}
		}
		v.Ends = append(v.Ends, len(v.Codes))
	}
	return err
}

func (g *group) readTexts(find part) error {
	v := g.values
	v.Bytes, v.Ends = v.Bytes[:0], v.Ends[:0]
	for i, c := range g.copies {
		e := example{length: c.Length, boundary: min(int(g.boundaries[i]), c.Length), ids: g.ids[c.To:]}
		if len(g.lossMask) > 0 {
			e.lossMask = g.lossMask[c.To:]
		}
		start, first, end := find(e)
		switch {
		case first >= end: // stored ids may be fewer than the template's
		case first == start:
			v.Bytes = g.tokenizer.AppendDecoded(v.Bytes, e.ids[start:end])
		default:
			v.Bytes = append(v.Bytes, decodeFrom(g.tokenizer, e.ids[start:end], first-start)...)
		}
		v.Ends = append(v.Ends, len(v.Bytes))
	}
	return nil
}
