package convert

import (
	"cmp"
	"slices"

	"github.com/tokenfeed/tokenfeed/corpus"
	"github.com/tokenfeed/tokenfeed/corpus/internal/parse"
	"github.com/tokenfeed/tokenfeed/corpus/records"
)

// A TextColumn is part of a record that cleaning looks at.
type TextColumn struct {
	Kind columnKind
	// Flag is the option that names it.
	Flag string
	// Field holds the column once it is cleaned, though a template made it of several.
	Field    int
	Template *parse.Template
	named    *namedText // for KindTexts
}

// A columnKind says what a column holds.
type columnKind int

const (
	KindText     columnKind = iota
	KindTexts               // text, or a list of texts
	KindTurns               // text, or messages
	KindMessages            // a list of messages
	KindWords               // a list of words
	KindFixed               // never changed, but it tells duplicates apart
)

// NewTextSchema reads only the texts of records, and needs no tokenizer.
func NewTextSchema(o *corpus.Options) (*Schema, error) {
	s, err := NewSchema(o, nil, nil)
	if err != nil || s.dialogue == nil {
		return s, err
	}
	// Conversations that differ only in these are no duplicates.
	optional := func(name string) int { return s.Fields.Add(records.Field{Name: name, Nested: true, Optional: true}) }
	s.dialogue.tools = optional(cmp.Or(o.Tools, toolsColumn))
	if s.dialogue.system == nil {
		field := optional(systemColumn)
		s.dialogue.system = s.Fields.BareTemplate(field)
	}
	return s, nil
}

// TextColumns lists the columns that cleaning looks at.
func (s *Schema) TextColumns() (columns []TextColumn) {
	add := func(kind columnKind, flag string, t *parse.Template) {
		if t != nil {
			columns = append(columns, TextColumn{Kind: kind, Flag: flag, Field: t.Parts[0].Field, Template: t})
		}
	}
	add(KindText, "text", s.text)
	if s.Target != "" {
		add(KindText, "target", s.pair)
	} else {
		add(KindText, "pair", s.pair)
	}
	for i, text := range s.texts {
		add(KindTexts, text.name, text.template)
		columns[len(columns)-1].named = &s.texts[i]
	}
	if s.tagged != nil {
		add(KindWords, "words", s.Fields.BareTemplate(s.tagged.words))
	}
	d := s.dialogue
	if d == nil {
		return columns
	}
	add(KindMessages, "messages", s.Fields.BareTemplate(d.messages))
	add(KindTurns, "prompt", d.prompt)
	for i, reply := range d.replies {
		add(KindTurns, []string{"completion", "chosen", "rejected"}[len(d.replies)-1+i], reply)
	}
	add(KindMessages, historyColumn, s.Fields.BareTemplate(d.history))
	add(KindFixed, variablesColumn, s.Fields.BareTemplate(d.variables))
	add(KindFixed, documentsColumn, s.Fields.BareTemplate(d.documents))
	add(KindFixed, "tools", s.Fields.BareTemplate(d.tools))
	for i := 0; d.system != nil && i < len(d.system.Parts); i++ {
		add(KindFixed, "system", s.Fields.BareTemplate(d.system.Parts[i].Field))
	}
	return columns
}

// AfterCleaning returns the schema of cleaned records, in which each column is one field.
// grouped says that they have one more value, by which they are split.
func (s *Schema) AfterCleaning(grouped bool) *Schema {
	after := *s
	rendered := func(t *parse.Template) *parse.Template {
		if t == nil {
			return nil
		}
		return s.Fields.BareTemplate(t.Parts[0].Field)
	}
	after.text, after.pair = rendered(s.text), rendered(s.pair)
	after.texts = slices.Clone(s.texts)
	for i, text := range s.texts {
		if len(text.template.Parts) > 1 {
			after.texts[i].template = rendered(text.template)
		}
	}
	if s.dialogue != nil {
		d := *s.dialogue
		d.names = nil // cleaning has renamed them
		d.prompt, d.replies = rendered(d.prompt), slices.Clone(d.replies)
		for i, reply := range d.replies {
			d.replies[i] = rendered(reply)
		}
		after.dialogue = &d
	}
	if grouped {
		after.splitBy = len(s.Fields)
	}
	return &after
}
