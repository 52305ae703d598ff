package tokenizer

import (
	"iter"
	"unsafe"

	"github.com/tokenfeed/tokenfeed/tokenizer/internal/ucd"
)

// Controls finds special tokens in text, for a caller that trusts some and not
// others. It is safe for concurrent use.
type Controls struct {
	tokenizer *Tokenizer
	matcher   *matcher // nil if there are none
	chars     *ucd.Table
}

// A Control is a special token that is spelled from Start to End. With the white
// space that it swallows, it reaches from From to To.
type Control struct {
	ID                   uint32
	From, Start, End, To int
}

// NewControls returns a finder of the tokens as they are spelled before any normalizing.
func (t *Tokenizer) NewControls() *Controls {
	raw := addedTokens{byID: map[uint32]*addedToken{}}
	for id, token := range t.added.byID {
		if spelled := *token; !token.Normalized || t.controls.Has(id) {
			spelled.Normalized, spelled.text = false, token.Content
			raw.byID[id] = &spelled
		}
	}
	return &Controls{tokenizer: t, matcher: raw.newMatcher(false), chars: ucd.Load()}
}

// In yields the special tokens of a text, in order.
func (c *Controls) In(source string) iter.Seq[Control] {
	return func(yield func(Control) bool) {
		text := unsafe.Slice(unsafe.StringData(source), len(source)) // only read
		for next := 0; c.matcher != nil; {
			token, start := c.matcher.find(text, next)
			if token == nil {
				return
			}
			next = start + len(token.text)
			if !c.tokenizer.controls.Has(token.id) || token.SingleWord && touchesWord(c.chars, text, start, next) {
				continue
			}
			found := Control{token.id, start, start, next, next}
			if token.LStrip {
				found.From = len(c.chars.TrimEnd(text[:start], ucd.Space))
			}
			if token.RStrip {
				found.To = c.chars.While(text, next, ucd.Space)
			}
			if !yield(found) {
				return
			}
		}
	}
}
