package corpus

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/tokenfeed/tokenfeed/corpus/chat"
	"github.com/tokenfeed/tokenfeed/corpus/records"
	"github.com/tokenfeed/tokenfeed/shards"
	"github.com/tokenfeed/tokenfeed/tokenizer"
)

// maxRejectBytes is how much of a skipped record is copied to the list.
const maxRejectBytes = 64 << 10

// A converter turns chunks into batches. Each goroutine has its own.
type converter struct {
	plan    *plan
	encoder *tokenizer.Encoder
	chat    *chat.Encoder
	record  records.Record
	batch   *batch
	shares  []share
	// Scratch.
	text, pair  []byte
	ids, beside []int64
	prompt      []uint32
}

func newConverter(p *plan) *converter {
	c := &converter{plan: p}
	if p.dialogue != nil && p.dialogue.template != nil {
		c.chat = p.dialogue.template.NewEncoder()
	} else if p.stored == nil {
		c.encoder = p.vocabulary.NewEncoder(p.SpecialTokens == SpecialParsed)
	}
	return c
}

func (c *converter) convert(chunk records.Chunk, b *batch) {
	c.batch, c.shares, c.record.Blank = b, c.plan.sharesOf(b.source.Split), 0
	err := chunk.Scan(&c.record, func() bool {
		err := c.record.Err
		if err == nil {
			err = c.addExample()
		}
		if err == nil {
			return true
		}
		switch b.dropUnfinished(); {
		case errors.Is(err, errNoWords):
			c.record.Blank++
			return true
		case errors.Is(err, chat.ErrUnbounded): // skipping would spend the whole budget on every record
			b.err = fmt.Errorf("%s: %w", b.source.place(c.record.Line), err)
			return false
		}
		raw := c.record.Raw[:min(len(c.record.Raw), maxRejectBytes)]
		b.rejects = append(b.rejects, reject{before: len(b.examples), line: c.record.Line, raw: string(raw), err: err})
		return c.plan.OnError == SkipOnError
	})
	if err != nil {
		b.err = fmt.Errorf("%s: %w", b.source.Source, err)
	}
	b.tally.blank, b.tally.tokens = c.record.Blank, int64(len(b.tokens))
	if v := c.plan.vocabulary; v != nil {
		b.tally.unknown = v.countUnknown(b.tokens)
	}
	if chunk.Size() > inFlightBytes { // let the memory of a huge record go
		*c = converter{plan: c.plan, encoder: c.encoder, chat: c.chat}
	}
}

func (c *converter) addExample() (err error) {
	p, b := c.plan, c.batch
	e := entry{line: c.record.Line}
	if p.Label != "" {
		if err := p.labels.read(&c.record.Values[p.labels.field], b, &e); err != nil {
			return err
		}
	}
	// What is hashed to choose the split: never the label, so that duplicates stay on one side.
	var first, second []byte
	switch start := len(b.tokens); {
	case p.text != nil:
		first, second, err = c.addText(&e)
	case p.dialogue != nil:
		first, err = c.addDialogue(&e)
	case p.tagged != nil:
		err = c.addTaggedWords(&e)
		first = shards.Cast[byte](b.tokens[start:])
	default:
		err = c.addStoredTokens(&e)
		first = shards.Cast[byte](b.tokens[start:])
	}
	if err != nil {
		return err
	}
	if len(c.shares) > 0 {
		if p.splitBy >= 0 {
			group := &c.record.Values[p.splitBy]
			if first, second = bytes.TrimSpace(group.Bytes), shards.Cast[byte](group.Ints); isAbsent(group) {
				return fmt.Errorf("the group %q is %s\nhint: give every record a group", p.SplitBy, describe(group))
			}
		}
		hash := xxh3.HashSeed(first, p.Seed)
		if len(second) > 0 {
			hash = xxh3.HashSeed(second, hash)
		}
		e.share = shareOf(c.shares, hash)
	}
	if p.kept != nil {
		if err := c.addKept(); err != nil {
			return err
		}
	}
	e.tokensEnd, e.labelsEnd = len(b.tokens), len(b.labelEnds)
	b.examples = append(b.examples, e)
	return nil
}

func (c *converter) addText(e *entry) (text, pair []byte, err error) {
	p, b := c.plan, c.batch
	if text, err = p.text.render(c.record.Values, &c.text); err != nil {
		return nil, nil, err
	}
	if p.pair != nil {
		if pair, err = p.pair.render(c.record.Values, &c.pair); err != nil {
			return nil, nil, err
		}
	}
	v, start, specials := p.vocabulary, len(b.tokens), c.encoder.SpecialTexts()
	b.tokens = append(b.tokens, v.before...)
	if err := c.encode(text); err != nil {
		return nil, nil, err
	}
	if p.pair != nil {
		b.tokens = append(b.tokens, v.between...)
		e.boundary = int32(len(b.tokens) - start)
		if err := c.encode(pair); err != nil {
			return nil, nil, err
		}
		if p.Target != "" { // a target has the whole template, and is a label
			e.boundary, pair = e.boundary-int32(len(v.before)), nil
		}
	}
	c.closeText(start, specials)
	return text, pair, nil
}

// closeText ends the example that began at start, when the encoder had counted these special texts.
func (c *converter) closeText(start int, specials int64) {
	b, v := c.batch, c.plan.vocabulary
	// A text that brings its own EOS still ends with only one.
	if n := len(b.tokens); v.endsDocuments && c.plan.SpecialTokens == SpecialParsed && n > start+len(v.before) && b.tokens[n-1] == v.after[0] {
		b.tokens = b.tokens[:n-1]
	}
	b.tokens = append(b.tokens, v.after...)
	b.tally.specialTexts += c.encoder.SpecialTexts() - specials
}

func (c *converter) encode(text []byte) (err error) {
	if len(text) == 0 {
		c.batch.tally.emptyTexts++
	} else if bytes.IndexByte(text, "\uFFFD"[0]) >= 0 {
		c.batch.tally.replacements += int64(bytes.Count(text, []byte("\uFFFD")))
	}
	c.batch.tokens, err = c.encoder.Append(c.batch.tokens, text)
	return err
}
