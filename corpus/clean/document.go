package clean

import (
	"bytes"
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/tokenfeed/tokenfeed/corpus/chat"
	"github.com/tokenfeed/tokenfeed/corpus/clean/steps"
	"github.com/tokenfeed/tokenfeed/corpus/internal/convert"
	"github.com/tokenfeed/tokenfeed/corpus/internal/parse"
	"github.com/tokenfeed/tokenfeed/corpus/internal/pipeline"
	"github.com/tokenfeed/tokenfeed/corpus/records"
)

// A document is a record as cleaning sees it.
type document struct {
	schema  *convert.Schema
	columns []convert.TextColumn
	values  []records.Value
	texts   []steps.Text

	rendered [][]byte // by column
	copies   []byte
	rebuilt  []byte
}

func newDocument(c *Runner) *document {
	return &document{columns: c.columns, schema: c.Schema, rendered: make([][]byte, len(c.columns))}
}

// render takes a source's record, and leaves each column in its one field.
func (d *document) render(source *pipeline.Source, values []records.Value) error {
	d.values = append(d.values[:0], values...)
	if err := d.schema.Normalize(d.values); err != nil {
		return err
	}
	for i, column := range d.columns {
		value, t := &d.values[column.Field], column.Template
		listed := value.Kind == records.List || value.Kind == records.Object
		switch {
		case column.Kind == convert.KindText, column.Kind == convert.KindTurns && (!listed || !t.IsBare()):
			text, err := t.Render(source.Split, d.values, &d.rendered[i])
			if err != nil {
				return err
			}
			for _, part := range t.Parts {
				d.values[part.Field] = records.Value{}
			}
			*value = records.Value{Kind: records.Text, Bytes: text}
		case column.Kind == convert.KindTexts:
			if err := d.renderTexts(source, i); err != nil {
				return err
			}
		case !utf8.Valid(value.Bytes):
			return parse.NotUTF8(t.Parts[0].Name, value.Bytes)
		case column.Kind == convert.KindMessages && !listed:
			parsed, _ := chat.ParseLiteral(value.Bytes)
			if parsed.Kind != records.List && parsed.Kind != records.Object {
				return d.schema.Fields.InField(column.Field, errNoMessages)
			}
			*value = parsed
		}
	}
	return nil
}

// renderTexts leaves one text, or a list of them as JSON.
func (d *document) renderTexts(source *pipeline.Source, nth int) error {
	column, list, last := d.columns[nth], append(d.rendered[nth][:0], '['), d.copies[:0]
	isList, err := column.EachText(source, d.values, &d.rebuilt, func(text []byte) {
		list, last = records.AppendJSONString(appendComma(list), text), append(last[:0], text...)
	})
	value := records.Value{Kind: records.List, Bytes: append(list, ']')}
	if !isList {
		value = records.Value{Kind: records.Text, Bytes: append(list[:0], last...)}
	}
	for _, part := range column.Template.Parts {
		d.values[part.Field] = records.Value{}
	}
	d.values[column.Field], d.rendered[nth], d.copies = value, value.Bytes, last
	return err
}

// findTexts lists the texts of the rendered values.
func (d *document) findTexts() error {
	d.texts, d.copies = d.texts[:0], d.copies[:0]
	for i, column := range d.columns {
		switch value := d.values[column.Field]; {
		case column.Kind == convert.KindWords:
			words, err := d.schema.Fields.Cells(d.values, column.Field)
			if err != nil {
				return err
			}
			for _, word := range words {
				d.texts = append(d.texts, steps.Text{Bytes: word, Column: i, Word: true})
			}
		case column.Kind == convert.KindFixed || value.Kind == records.Text:
			d.texts = append(d.texts,
				steps.Text{Bytes: value.Bytes, Column: i, Fixed: column.Kind == convert.KindFixed})
		case column.Kind == convert.KindTexts:
			value.Items(func(item records.Value) {
				d.copies = append(d.copies, item.Bytes...)
				d.texts = append(d.texts, steps.Text{Bytes: d.copies[len(d.copies)-len(item.Bytes):], Column: i})
			})
		default:
			d.rebuilt = rewriteMessages(d.rebuilt[:0], value, func(text []byte, fixed bool) []byte {
				d.copies = append(d.copies, text...)
				d.texts = append(d.texts,
					steps.Text{Bytes: d.copies[len(d.copies)-len(text):], Column: i, Fixed: fixed})
				return nil
			})
		}
	}
	return nil
}

// appendValues appends the record's values with other texts in place of its own.
func (d *document) appendValues(values []records.Value, texts []steps.Text) []records.Value {
	values = append(values, d.values...)
	d.rebuilt = d.rebuilt[:0]
	next := func([]byte, bool) (text []byte) {
		text, texts = texts[0].Bytes, texts[1:]
		return text
	}
	for _, column := range d.columns {
		switch value, start := &values[column.Field], len(d.rebuilt); {
		case column.Kind == convert.KindWords: // the only column of its records
			d.rebuilt = append(d.rebuilt, '[')
			for _, word := range texts {
				d.rebuilt = records.AppendJSONString(appendComma(d.rebuilt), word.Bytes)
			}
			d.rebuilt = append(d.rebuilt, ']')
			*value = records.Value{Kind: records.List, Bytes: d.rebuilt}
		case column.Kind == convert.KindFixed || value.Kind == records.Text:
			value.Bytes = next(nil, false)
		case column.Kind == convert.KindTexts:
			d.rebuilt = append(d.rebuilt, '[')
			value.Items(func(records.Value) {
				d.rebuilt = records.AppendJSONString(appendComma(d.rebuilt), next(nil, false))
			})
			d.rebuilt = append(d.rebuilt, ']')
			value.Bytes = d.rebuilt[start:]
		default:
			d.rebuilt = rewriteMessages(d.rebuilt, *value, next)
			value.Bytes = d.rebuilt[start:]
		}
	}
	return values
}

var errNoMessages = errors.New("is not a list of messages\n" +
	"hint: give messages such as [{\"role\": \"user\", \"content\": \"Hi\"}]")

// rewriteMessages appends messages as JSON, with what edit makes of each text.
// What the user and the assistant say may be cleaned. Roles, system messages,
// tool calls and their results are fixed: edit sees them, and they stay.
func rewriteMessages(dst []byte, value records.Value, edit func(text []byte, fixed bool) []byte) []byte {
	switch value.Kind {
	case records.List:
		dst = append(dst, '[')
		value.Items(func(item records.Value) { dst = rewriteMessages(appendComma(dst), item, edit) })
		return append(dst, ']')
	case records.Object:
		spoken, hasRole := true, false
		value.Members(func(key []byte, member records.Value) {
			switch string(key) {
			case "role", "from":
				if member.Kind != records.Null {
					spoken, hasRole = spoken && chat.IsSpeaker(string(member.Bytes)), true
				}
			case "type":
				spoken = spoken && !chat.IsToolPart(string(member.Bytes))
			}
		})
		dst = append(dst, '{')
		value.Members(func(key []byte, member records.Value) {
			dst = append(records.AppendJSONString(appendComma(dst), key), ':')
			said := spoken && slices.Contains(spokenKeys[:], string(key)) || !hasRole && chat.IsSpeaker(string(key))
			switch {
			case said && member.Kind == records.Text:
				dst = records.AppendJSONString(dst, edit(member.Bytes, false))
			case said && member.Kind == records.List:
				dst = rewriteMessages(dst, member, edit)
			default:
				dst = appendJSON(dst, member)
				if member.Kind != records.Null {
					edit(member.Bytes, true)
				}
			}
		})
		return append(dst, '}')
	}
	edit(value.Bytes, true)
	return appendJSON(dst, value)
}

var spokenKeys = [...]string{"content", "value", "text", "reasoning_content", "thinking", "reasoning"}

// appendComma goes before each member of a list or an object.
func appendComma(json []byte) []byte {
	if bytes.HasSuffix(json, []byte("[")) || bytes.HasSuffix(json, []byte("{")) {
		return json
	}
	return append(json, ',')
}

func appendJSON(dst []byte, value records.Value) []byte {
	switch value.Kind {
	case records.Text:
		return records.AppendJSONString(dst, value.Bytes)
	case records.Null, records.Missing:
		return append(dst, "null"...)
	}
	return append(dst, value.Bytes...)
}
