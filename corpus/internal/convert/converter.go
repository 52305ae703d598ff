package convert

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/tokenfeed/tokenfeed/corpus"
	"github.com/tokenfeed/tokenfeed/corpus/chat"
	"github.com/tokenfeed/tokenfeed/corpus/internal/labels"
	"github.com/tokenfeed/tokenfeed/corpus/internal/parse"
	"github.com/tokenfeed/tokenfeed/corpus/internal/pipeline"
	"github.com/tokenfeed/tokenfeed/corpus/records"
	"github.com/tokenfeed/tokenfeed/internal/arrays"
	"github.com/tokenfeed/tokenfeed/shards/format"
	"github.com/tokenfeed/tokenfeed/tokenizer"
)

// A converter turns chunks into batches. Each goroutine has its own.
type converter struct {
	schema  *Schema
	encoder *tokenizer.Encoder
	chat    *chat.Encoder
	record  records.Record
	batch   *Batch
	shares  []Share
	// Scratch.
	text, pair  []byte
	ids, beside []int64
	prompt      []uint32
	ends        []int // of the examples in a row of stored ids
	seen        map[uint64]bool
}

// NewWorker returns a converter for one goroutine.
func (s *Schema) NewWorker() pipeline.Worker[*Batch] {
	c := &converter{schema: s}
	if s.dialogue != nil && s.dialogue.template != nil {
		c.chat = s.dialogue.template.NewEncoder()
	}
	if s.stored == nil && (c.chat == nil || s.dialogue.mayBeTranscripts() || mayHoldSegments(s.Options)) {
		c.encoder = s.Vocabulary.NewEncoder(s.parsesSpecial())
	}
	return c.convert
}

// parsesSpecial reports whether special tokens that plain text spells get their ids.
func (s *Schema) parsesSpecial() bool {
	return s.SpecialTokens == corpus.SpecialParsed || s.SpecialTokens == "" && mayHoldSegments(s.Options)
}

func (c *converter) convert(source *pipeline.Source, chunk records.Chunk) (*Batch, error) {
	b := newBatch(source)
	c.batch, c.shares, c.record.Blank = b, c.schema.SharesOf(source.Split), 0
	var fatal error
	damage := chunk.Scan(&c.record, func() bool {
		err := c.record.Err
		if err == nil {
			err = c.addExample()
		}
		if err == nil {
			return true
		}
		b.dropUnfinished()
		switch {
		case errors.Is(err, errNoWords):
			c.record.Blank++
			return true
		case errors.Is(err, errSameReplies):
			return true
		case errors.Is(err, chat.ErrUnbounded): // skipping would spend the whole budget on every record
			fatal = source.ErrorAt(c.record.Line, err)
			return false
		}
		rejected := pipeline.RejectOf(&c.record, err)
		rejected.Before = len(b.Examples)
		b.Rejects = append(b.Rejects, rejected)
		return c.schema.OnError == corpus.SkipOnError
	})
	b.Tally.Blank, b.Tally.tokens, b.Tally.Lists = c.record.Blank, int64(len(b.Tokens)), b.Labels.Lists
	b.Edges = edgesOf(b, len(b.Examples))
	if v := c.schema.Vocabulary; v != nil {
		b.Tally.unknown = v.countUnknown(b.Tokens)
	}
	if chunk.Size() > pipeline.InFlightBytes { // let the memory of a huge record go
		*c = converter{schema: c.schema, encoder: c.encoder, chat: c.chat}
	}
	return b, cmp.Or(source.Wrap(damage), fatal)
}

func (c *converter) addExample() (err error) {
	s, b := c.schema, c.batch
	e := Entry{Line: c.record.Line}
	if s.Label != "" {
		kind, err := s.LabelReader.Read(c.record.Values, e.Line, &b.Labels)
		if err != nil && s.isUnpaired() {
			return fmt.Errorf("the label %q is %s, not true or false\n"+
				"hint: write true or 1 for a good reply, and false or 0 for a bad one",
				s.Label, records.Quote(c.record.Values[s.LabelReader.Field].Bytes))
		}
		if err != nil {
			return err
		}
		e.Labelled, e.Listed, e.Withheld = kind.IsLabelled(), kind == labels.Listed, kind == labels.Withheld
		if e.Listed && s.EffectiveTask() != format.TaskClassify {
			return fmt.Errorf("the label %q is a list, and such an example takes one\n"+
				"hint: name one column, or one item of a list, as in --label scores.0", s.Label)
		}
	}
	// What is hashed to choose the split: never the label, so that duplicates stay on one side.
	var first, second []byte
	start := len(b.Tokens)
	switch {
	case s.text != nil:
		first, second, err = c.addText(&e)
	case s.texts != nil:
		first, err = c.addTexts()
	case s.dialogue != nil:
		first, err = c.addDialogue(&e)
	case s.tagged != nil:
		err = c.addTaggedWords(&e)
		first = arrays.Cast[byte](b.Tokens[start:])
	default:
		return c.addStoredExamples(&e)
	}
	if err != nil {
		return err
	}
	return c.endExample(&e, len(b.Tokens), first, second)
}

func (c *converter) addStoredExamples(e *Entry) error {
	b, start := c.batch, len(c.batch.Tokens)
	err := c.addStoredTokens(e)
	for i, from := 0, start; err == nil && i < len(c.ends); i++ {
		to := start + c.ends[i]
		if !e.Paired {
			e.Boundary = int32(to - from)
		}
		// What fails here fails for the row's first example, so no row is added in part.
		err = c.endExample(e, to, arrays.Cast[byte](b.Tokens[from:to]), nil)
		from = to
	}
	return err
}

// endExample adds the example whose tokens end at end. first and second choose its split.
func (c *converter) endExample(e *Entry, end int, first, second []byte) error {
	s, b := c.schema, c.batch
	if len(c.shares) > 0 {
		if s.splitBy >= 0 {
			group := &c.record.Values[s.splitBy]
			first, second = bytes.TrimSpace(group.Bytes), arrays.Cast[byte](group.Ints)
			if parse.IsAbsent(group) {
				return fmt.Errorf("the group %q is %s\n"+
					"hint: give every record a group", s.SplitBy, parse.Describe(group))
			}
		}
		hash := xxh3.HashSeed(first, s.Seed)
		if len(second) > 0 {
			hash = xxh3.HashSeed(second, hash)
		}
		e.Share = shareOf(c.shares, hash)
	}
	if s.kept != nil {
		if err := c.addKept(); err != nil {
			return err
		}
	}
	e.TokensEnd, e.LabelsEnd, e.TextsEnd = end, b.Labels.Count(), int32(len(b.Texts))
	b.Examples = append(b.Examples, *e)
	return nil
}

func (c *converter) render(t *parse.Template, scratch *[]byte) ([]byte, error) {
	return t.Render(c.batch.Source.Split, c.record.Values, scratch)
}

func (c *converter) addText(e *Entry) (text, pair []byte, err error) {
	s, b := c.schema, c.batch
	if text, err = c.render(s.text, &c.text); err != nil {
		return nil, nil, err
	}
	if s.pair != nil {
		if pair, err = c.render(s.pair, &c.pair); err != nil {
			return nil, nil, err
		}
	}
	v, start, specials := s.Vocabulary, len(b.Tokens), c.encoder.SpecialTexts()
	b.Tokens = append(b.Tokens, v.before...)
	first := len(b.Tokens)
	if err := c.encodeOpened(text); err != nil {
		return nil, nil, err
	}
	if s.pair != nil {
		c.dropOwnClosing(first, v.after)
		if len(v.after) == 0 && s.Target == "" {
			c.dropOwnClosing(first, v.between)
		}
		b.Tokens = append(b.Tokens, v.between...)
		e.Boundary, first = int32(len(b.Tokens)-start), len(b.Tokens)
		if err := c.encodeOpened(pair); err != nil {
			return nil, nil, err
		}
		if s.Target != "" { // a target has the whole template, and is a label
			e.Boundary, pair = e.Boundary-int32(len(v.before)), nil
		}
	}
	c.closeText(first-len(v.before), specials)
	return text, pair, nil
}

// closeText ends the example whose last text follows the opening tokens at start. The encoder had
// counted these special texts when the example began.
func (c *converter) closeText(start int, specials int64) {
	b, v := c.batch, c.schema.Vocabulary
	c.dropOwnClosing(start+len(v.before), v.after)
	b.Tokens = append(b.Tokens, v.after...)
	b.Tally.SpecialTexts += c.encoder.SpecialTexts() - specials
}

// textMayHoldTemplate reports whether a text may spell tokens such as BOS and EOS, which it then has only once.
func (c *converter) textMayHoldTemplate() bool {
	return c.schema.SpecialTokens == corpus.SpecialParsed && !c.schema.Verbatim
}

// encodeOpened appends a text that the template has already opened.
func (c *converter) encodeOpened(text []byte) error {
	b, first := c.batch, len(c.batch.Tokens)
	err := c.encode(text)
	if err == nil && c.textMayHoldTemplate() {
		b.Tokens = slices.Delete(b.Tokens, first, first+chat.SharedLength(c.schema.Vocabulary.before, b.Tokens[first:]))
	}
	return err
}

// dropOwnClosing removes from the text that starts at first the closing tokens that are about to follow it.
func (c *converter) dropOwnClosing(first int, closing []uint32) {
	b := c.batch
	for i := len(closing) - 1; c.textMayHoldTemplate() && i >= 0; i-- {
		last := len(b.Tokens) - 1
		if last < first || b.Tokens[last] != closing[i] {
			return
		}
		b.Tokens = b.Tokens[:last]
	}
}

func (c *converter) encode(text []byte) (err error) {
	if len(text) == 0 {
		c.batch.Tally.EmptyTexts++
	} else if bytes.IndexByte(text, "\uFFFD"[0]) >= 0 {
		c.batch.Tally.Replacements += int64(bytes.Count(text, []byte("\uFFFD")))
	}
	c.batch.Tokens, err = c.encoder.Append(c.batch.Tokens, text)
	return err
}
