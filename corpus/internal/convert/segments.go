package convert

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tokenfeed/tokenfeed/corpus"
	"github.com/tokenfeed/tokenfeed/corpus/chat"
	"github.com/tokenfeed/tokenfeed/corpus/internal/parse"
	"github.com/tokenfeed/tokenfeed/corpus/records"
)

// Axolotl's input_output format has a column "segments" of texts, each with a label that says whether it is
// learnt. They are encoded one by one and joined, with no template. So they spell their own BOS and EOS.

// mayHoldSegments reports whether --messages names such a column.
func mayHoldSegments(o *corpus.Options) bool {
	return strings.EqualFold(o.Messages, "segments") && o.Completion+o.Chosen+o.Label == ""
}

type segment struct {
	text   []byte
	learnt bool
}

// readSegments returns nil if the value is something else, such as messages.
func readSegments(value records.Value) (segments []segment, err error) {
	if value.Kind == records.Text {
		value, _ = chat.ParseLiteral(value.Bytes)
	}
	if value.Kind != records.List {
		return nil, nil
	}
	hasRoles := false
	value.Items(func(item records.Value) {
		var s segment
		var hasText, hasLabel bool
		if item.Kind == records.Object {
			item.Members(func(key []byte, member records.Value) {
				switch string(key) {
				case "text":
					s.text = slices.Clone(member.Bytes)
					hasText = member.Kind == records.Text && utf8.Valid(s.text)
				case "label":
					s.learnt = slices.Contains([]string{"true", "1", "1.0"}, string(member.Bytes))
					hasLabel = s.learnt || isFalse(&member)
				case "role", "from":
					hasRoles = hasRoles || !parse.IsAbsent(&member)
				}
			})
		}
		segments = append(segments, s)
		if (!hasText || !hasLabel) && err == nil {
			err = fmt.Errorf("has an item, number %d, that is not a text in UTF-8 and its label\n"+
				`hint: write it as {"text": "Hi", "label": true}`, len(segments))
		}
	})
	if hasRoles {
		return nil, nil
	}
	return segments, err
}

// addSegments appends their tokens and loss mask. The key holds what is not learnt, or else all.
func (c *converter) addSegments(segments []segment) (key []byte, err error) {
	if err := c.refuseChatColumns("segments"); err != nil {
		return nil, err
	}
	b, start := c.batch, len(c.batch.Tokens)
	specials, all := c.encoder.SpecialTexts(), c.pair[:0]
	c.text = c.text[:0]
	for _, s := range segments {
		first, mark := len(b.Tokens), byte(1)
		if len(s.text) > 0 {
			if err := c.encode(s.text); err != nil {
				return nil, err
			}
		}
		all = append(all, s.text...)
		if !s.learnt {
			c.text, mark = append(c.text, s.text...), 0
		}
		for range b.Tokens[first:] {
			b.LossMask = append(b.LossMask, mark)
		}
	}
	c.pair = all
	if !slices.Contains(b.LossMask[start:], 1) {
		return nil, errors.New("no segment has a token to learn\nhint: mend or remove the record")
	}
	b.Tally.SpecialTexts += c.encoder.SpecialTexts() - specials
	if len(c.text) == 0 {
		return all, nil
	}
	return c.text, nil
}
