package parse

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tokenfeed/tokenfeed/corpus/records"
)

// A Template makes a text of a record's fields. A bare field is the template "{field}".
// Of several fields, any that is null, or that a record of JSON lacks, is empty text, as it would be in a CSV file.
type Template struct {
	Parts []TemplatePart
	tail  string
	// TextOnly refuses a number. In a column that is named alone, that is likelier an id or a label than a text.
	TextOnly bool
}

// A TemplatePart is one field of a template.
type TemplatePart struct {
	lead  string // the literal text before the field
	Name  string
	Field int
	// presence is what the records so far have had in the field. It is nil unless the field is optional.
	presence *presence
}

// newTemplate reads a field's name or a template. Its fields are not yet numbered.
func newTemplate(spec string) (*Template, error) {
	if !strings.ContainsAny(spec, "{}") {
		return &Template{Parts: []TemplatePart{{Name: spec}}}, nil
	}
	bad := fmt.Errorf("the template %q is not well formed\n"+
		"hint: write each column as {name}, and a brace as {{ or }}", spec)
	t := new(Template)
	for rest := Unescape(spec); rest != ""; {
		switch {
		case strings.HasPrefix(rest, "{{"), strings.HasPrefix(rest, "}}"):
			t.tail = t.tail + rest[:1]
			rest = rest[2:]
		case rest[0] == '{':
			name, after, closed := strings.Cut(rest[1:], "}")
			if !closed || name == "" || strings.Contains(name, "{") {
				return nil, bad
			}
			t.Parts = append(t.Parts, TemplatePart{lead: t.tail, Name: name})
			t.tail, rest = "", after
		case rest[0] == '}':
			return nil, bad
		default:
			t.tail = t.tail + rest[:1]
			rest = rest[1:]
		}
	}
	if len(t.Parts) == 0 || !utf8.ValidString(spec) {
		return nil, bad
	}
	return t, nil
}

// IsBare reports whether the template is just one field.
func (t *Template) IsBare() bool {
	return len(t.Parts) == 1 && t.Parts[0].lead == "" && t.tail == ""
}

// Lead is the literal text before the first field.
func (t *Template) Lead() string { return t.Parts[0].lead }

// Render returns valid UTF-8, which lies in the record or in scratch. split is that of the record's input.
func (t *Template) Render(split string, values []records.Value, scratch *[]byte) ([]byte, error) {
	bare, absent := t.IsBare(), 0
	text := (*scratch)[:0]
	for i := range t.Parts {
		part := &t.Parts[i]
		value := &values[part.Field]
		part.observe(split, value)
		switch {
		case value.Kind == records.Text && !utf8.Valid(value.Bytes):
			return nil, NotUTF8(part.Name, value.Bytes)
		case value.Kind == records.Text && bare:
			return value.Bytes, nil
		case IsAbsent(value) && part.presence == nil:
			return nil, fmt.Errorf("the text %q is %s\nhint: mend or remove the record", part.Name, Describe(value))
		case IsAbsent(value):
			absent++
			if absent == len(t.Parts) {
				return nil, t.errAllAbsent()
			}
			text = append(text, part.lead...)
			continue
		case value.Kind == records.Object:
			return nil, fmt.Errorf("%q is %s, not text\n"+
				"hint: a path such as \"%[1]s.text\" reaches inside it", part.Name, value.Kind)
		case value.Kind == records.List || value.Kind == records.Ints:
			return nil, fmt.Errorf("%q is %s, not text\n"+
				"hint: in JSON, --records with the path to it makes a record of each item, and \"%[1]s.0\" "+
				"reads only the first; "+
				"--messages takes conversations, and --tokens ids", part.Name, value.Kind)
		case value.Kind != records.Text && t.TextOnly:
			return nil, fmt.Errorf("%q is %s, not text\n"+
				"hint: name a column of text, or write '{%[1]s}' to take such values as they are spelled",
				part.Name, value.Kind)
		}
		text = append(append(text, part.lead...), value.Bytes...)
	}
	*scratch = append(text, t.tail...)
	return *scratch, nil
}

func (t *Template) errAllAbsent() error {
	var names []string
	for _, part := range t.Parts {
		names = append(names, part.Name)
	}
	return fmt.Errorf("the record has nothing in any of %s\nhint: check their spelling, or remove the record",
		records.QuoteAll(names))
}

// Unescape resolves the escapes that shells make hard to type. Other backslashes stay.
func Unescape(text string) string {
	var out strings.Builder
	for text != "" {
		if len(text) > 1 && text[0] == '\\' && strings.IndexByte(`tnrxu\`, text[1]) >= 0 {
			if r, _, rest, err := strconv.UnquoteChar(text, 0); err == nil {
				out.WriteRune(r)
				text = rest
				continue
			}
		}
		out.WriteByte(text[0])
		text = text[1:]
	}
	return out.String()
}
