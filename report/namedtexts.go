package report

import (
	"slices"
	"strings"

	"github.com/tokenfeed/tokenfeed/loader"
	"github.com/tokenfeed/tokenfeed/shards"
	"github.com/tokenfeed/tokenfeed/shards/format"
)

// ownNames are those of the fields that any record may have.
var ownNames = []string{
	"source", "example", "file", "line", "length", shards.Label, shards.LabelName, loader.KeyInputIDs,
	"step", "batch", "rank", "row", "substitute",
}

// namedTextFields has one for each of --texts. One whose name is taken, such as "source", gets "text_" before it.
func namedTextFields(s *loader.RecordSource) (fields []field) {
	for column, text := range s.Dataset.Texts {
		f := field{name: text.Name, kind: shards.Text, usesTokens: true, isDecoded: true}
		f.isNamedText, f.isList = true, text.List
		isOtherText := func(other format.TextColumn) bool { return other.Name == f.name && other != text }
		for slices.Contains(ownNames, f.name) || slices.ContainsFunc(s.Dataset.Texts, isOtherText) {
			f.name = "text_" + f.name
		}
		f.read = func(g *group) error { return g.readNamedTexts(column) }
		fields = append(fields, f)
	}
	return fields
}

// readNamedTexts decodes a column's texts, and notes in listEnds where each example's end.
func (g *group) readNamedTexts(column int) error {
	v, t := g.values, g.Template
	v.Bytes, v.Ends, g.listEnds = v.Bytes[:0], v.Ends[:0], g.listEnds[:0]
	for i, c := range g.copies {
		for _, text := range g.texts.Of(i) {
			if text.Column != column {
				continue
			}
			if ids := g.ids[c.To+int(text.Start-c.Start):][:text.Length]; len(ids) > t.Before+t.After {
				v.Bytes = g.tokenizer.AppendDecoded(v.Bytes, ids[t.Before:len(ids)-t.After])
			}
			v.Ends = append(v.Ends, len(v.Bytes))
		}
		g.listEnds = append(g.listEnds, len(v.Ends))
	}
	return nil
}

func describeTexts(columns []format.TextColumn) string {
	var names []string
	for _, column := range columns {
		if column.List {
			column.Name += " (lists)"
		}
		names = append(names, column.Name)
	}
	return strings.Join(names, ", ")
}
