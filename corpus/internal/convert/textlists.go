package convert

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"sync/atomic"

	"github.com/tokenfeed/tokenfeed/corpus/internal/parse"
	"github.com/tokenfeed/tokenfeed/corpus/internal/pipeline"
	"github.com/tokenfeed/tokenfeed/corpus/records"
)

// cellKinds notes what the text cells of a column have been. One that looks like a list may be a list that was saved
// as text, or a text such as a line of code. Only the whole column tells.
type cellKinds struct {
	// isPlain is for a cell that does not look like a list. One that does is read as a list, unless its format
	// has lists of its own.
	isPlain, isReadAsList, isReadAsText atomic.Bool
}

// note only reads the flag once it is set, so that goroutines do not contend for it.
func note(flag *atomic.Bool) {
	if !flag.Load() {
		flag.Store(true)
	}
}

// CheckLists refuses a column of which it is not clear whether it has lists.
func (s *Schema) CheckLists() error {
	for _, text := range s.texts {
		column := text.template.Parts[0].Name
		switch isPlain := text.cells.isPlain.Load(); {
		case isPlain && text.cells.isReadAsList.Load():
			return fmt.Errorf("some cells of %q spell a list of texts, and others are plain text\n"+
				"hint: name it as '{%[1]s}' if all are text; otherwise save the data as JSON Lines", column)
		case !isPlain && text.cells.isReadAsText.Load():
			return fmt.Errorf("%q has texts that spell lists, in a format that has lists of its own\n"+
				"hint: save them as lists, or give the CSV file that they came from; name it as '{%[1]s}' if they are text",
				column)
		}
	}
	return nil
}

// each visits the text that the template makes of a record, or if its one column holds a list, that of each item.
// own is the text without the template's words, where that is known. Both are valid until visit returns.
func (n *namedText) each(
	source *pipeline.Source, values []records.Value, scratch *[]byte, visit func(text, own []byte) error,
) (isList bool, err error) {
	t := n.template
	part := &t.Parts[0]
	value := &values[part.Field]
	render := func() error {
		text, err := t.Render(source.Split, values, scratch)
		if err != nil {
			return err
		}
		hasText := func(p parse.TemplatePart) bool { return !parse.IsBlank(&values[p.Field]) }
		switch {
		case !slices.ContainsFunc(t.Parts, hasText):
			return fmt.Errorf("the text %q is empty\nhint: mend or remove the record", part.Name)
		case len(t.Parts) == 1:
			return visit(text, value.Bytes)
		}
		return visit(text, text)
	}
	if len(t.Parts) > 1 {
		return false, render()
	}
	list, err := n.listIn(source, value)
	if err != nil {
		return false, fmt.Errorf("%q %w", part.Name, err)
	}
	if list.Kind != records.List {
		return false, render()
	}
	whole, items := *value, 0
	list.Items(func(item records.Value) {
		items++
		switch {
		case err != nil:
		case item.Kind != records.Text:
			err = fmt.Errorf("item %d of %q is %s, not text\nhint: give a list of texts, or name one item, "+
				"as in \"%[2]s.0\" or \"%[2]s.0.text\"", items, part.Name, item.Kind)
		default:
			*value = item
			err = render()
		}
	})
	*value = whole
	if items == 0 {
		return true, fmt.Errorf("the list %q is empty\nhint: mend or remove the record", part.Name)
	}
	return true, err
}

// listIn gives the list that a value is or spells. Any other value comes back as it is.
func (n *namedText) listIn(source *pipeline.Source, value *records.Value) (records.Value, error) {
	if value.Kind == records.Ints && len(value.Ints) == 0 {
		return records.Value{Kind: records.List, Bytes: []byte("[]")}, nil
	}
	isInBraces := n.template.IsBare() && !n.template.TextOnly
	cell := bytes.TrimSpace(value.Bytes)
	if value.Kind != records.Text || isInBraces || len(cell) == 0 {
		return *value, nil
	}
	var list records.Value
	var err error
	if cell[0] == '[' && spelledTexts.Match(cell[:min(len(cell), 16)]) {
		list, err = records.ReadList(cell)
	}
	switch {
	case err == nil && list.Kind != records.List:
		note(&n.cells.isPlain)
	case source.Typed:
		note(&n.cells.isReadAsText)
	default:
		note(&n.cells.isReadAsList)
		return list, err
	}
	return *value, nil
}

// spelledTexts matches the start of a list of texts, or of none, and not that of a text such as "[1] See above".
var spelledTexts = regexp.MustCompile(`^\[\s*(["']|\]$)`)

// EachText visits the one text of a [KindTexts] column, or each of its list. The words of a template with one
// column are left out, so that cleaning neither changes a prompt nor counts it.
func (c *TextColumn) EachText(
	source *pipeline.Source, values []records.Value, scratch *[]byte, visit func(text []byte),
) (isList bool, err error) {
	return c.named.each(source, values, scratch, func(_, own []byte) error {
		visit(own)
		return nil
	})
}
