// Package convert turns records into examples: texts, pairs, conversations, tagged words and stored ids.
// A [Schema] says which fields to read for a command's options, and its workers make a [Batch] of each chunk.
package convert

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tokenfeed/tokenfeed/corpus"
	"github.com/tokenfeed/tokenfeed/corpus/internal/labels"
	"github.com/tokenfeed/tokenfeed/corpus/internal/parse"
	"github.com/tokenfeed/tokenfeed/corpus/internal/pipeline"
	"github.com/tokenfeed/tokenfeed/corpus/records"
	"github.com/tokenfeed/tokenfeed/shards/format"
)

// A Schema says which fields to read, and how they become an example. Goroutines share it.
type Schema struct {
	*corpus.Options
	Fields     parse.Fields
	Templates  parse.Templates
	Vocabulary *Vocabulary // nil for ids with no tokenizer
	// Verbatim gives a text the template's tokens even if it spells them itself, as tokenizers does.
	Verbatim  bool
	Inherited InheritedColumns

	// Examples come from text and pair, or from texts, stored, dialogue or tagged.
	texts       []namedText
	text, pair  *parse.Template
	stored      *storedTokens
	dialogue    *dialogue
	tagged      *taggedWords
	LabelReader *labels.Reader // nil if there are no labels or tags
	kept        []int          // fields
	Shares      []Share
	splitBy     int // a field, or -1
}

// NewSchema chooses the fields. It keeps o, and may fill in its ChatDate. If a chat template is
// used, earlierDate is asked for the date that the dataset in Out was built with, or "".
func NewSchema(o *corpus.Options, v *Vocabulary, earlierDate func() string) (s *Schema, err error) {
	s = &Schema{Options: o, Vocabulary: v, splitBy: -1}
	if s.Shares, err = ParseShares(o.Split); err != nil {
		return nil, err
	}
	if err := s.planFields(); err != nil {
		return nil, err
	}
	if s.dialogue != nil && v != nil && !o.Plain {
		s.dialogue.template, err = s.compileChatTemplate(earlierDate())
	}
	return s, err
}

func (s *Schema) planFields() (err error) {
	switch {
	case s.Tokens != "":
		s.stored = s.planStoredTokens()
	case s.Texts != nil:
		s.texts, err = s.planTexts()
	case s.IsDialogue():
		s.dialogue, err = s.planDialogue()
	case s.Tags != "":
		s.tagged, err = s.planTags()
	default:
		s.text, err = s.addText(cmp.Or(s.Text, "text"))
	}
	if second := cmp.Or(s.Pair, s.Target); second != "" && err == nil {
		s.pair, err = s.addText(second)
	}
	if err != nil {
		return err
	}
	if s.Target != "" {
		s.pair.TextOnly = false // an answer may well be a number
		s.Fields.RequireAll(s.pair)
	}
	for _, name := range s.Keep {
		s.kept = append(s.kept, s.Fields.Add(records.Field{Name: name, Sparse: true}))
	}
	if s.SplitBy != "" {
		s.splitBy = s.Fields.Add(records.Field{Name: s.SplitBy})
	}
	if s.Label != "" {
		recipe := &s.Recipe
		if s.isUnpaired() {
			recipe = new(s.Recipe)
			recipe.LabelNames = verdicts
		}
		s.LabelReader, err = labels.NewReader(recipe, &s.Fields)
	}
	return err
}

// isUnpaired says that each example is one reply, and whether it is good.
func (s *Schema) isUnpaired() bool { return s.ImpliedTask() == format.TaskUnpaired }

func (s *Schema) addText(spec string) (*parse.Template, error) {
	t, err := s.Fields.AddText(spec)
	s.Templates = append(s.Templates, t)
	return t, err
}

// fieldsOf lets files that are only for prediction lack what only training needs.
func (s *Schema) fieldsOf(split string) []records.Field {
	fields := slices.Clone(s.Fields)
	mayLackLabels := split != corpus.TrainSplit || s.Like != "" || s.DropsUnlabelled()
	for i := range fields {
		if f := &fields[i]; f.Label {
			f.Optional, f.Expected = f.Optional || mayLackLabels, f.Optional && !mayLackLabels
		}
	}
	for _, field := range s.kept {
		fields[field].Optional = split != corpus.TrainSplit || s.Inherited.Keep
	}
	if s.splitBy >= 0 {
		fields[s.splitBy].Optional = split != corpus.TrainSplit
	}
	return fields
}

// NewPipeline reads the schema's fields from the sources. given holds the options that are not inherited.
func (s *Schema) NewPipeline(sources []records.Source, given *corpus.Recipe) pipeline.Pipeline {
	p := pipeline.Pipeline{Sources: sources, Reading: s.Reading(), Threads: s.ThreadCount(), Fields: s.fieldsOf}
	p.Flags, p.Found = given.Given(), sources
	if s.LabelReader != nil {
		p.Opened = func(source *pipeline.Source, reader *records.Reader) error {
			return cmp.Or(s.checkLabelIsNoText(reader), s.LabelReader.TakeClasses(source, reader))
		}
	}
	return p
}

func (s *Schema) checkLabelIsNoText(reader *records.Reader) error {
	templates := []*parse.Template{s.text, s.pair}
	for _, text := range s.texts {
		templates = append(templates, text.template)
	}
	for _, t := range templates {
		if t != nil && len(t.Parts) == 1 && reader.SameColumn(t.Parts[0].Field, s.LabelReader.Field) {
			return fmt.Errorf("the text %q and the label %q are the same column\n"+
				"hint: columns are numbered from 1; check --text and --label", t.Parts[0].Name, s.Label)
		}
	}
	return nil
}

// SharesOf returns the shares that are taken from a split's inputs.
func (s *Schema) SharesOf(split string) []Share {
	if split == corpus.TrainSplit {
		return s.Shares
	}
	return nil
}

// InheritedColumns says which options come from another dataset. That has shown their columns to be well spelled,
// so the inputs may lack them.
type InheritedColumns struct {
	Keep bool `json:"keep,omitempty"`
	// Templates lists the splits that are appended to. Any other must have the columns of templates itself.
	Templates []string `json:"templates,omitempty"`
}
