package tokenizer

import (
	"errors"

	"github.com/tokenfeed/tokenfeed/tokenizer/internal/pattern"
)

// A Span is a range of bytes in a text.
type Span = pattern.Span

// A Splitter finds the words that an Encoder would give to the model. It is for one goroutine.
type Splitter struct{ encoder *Encoder }

// NewSplitter returns a splitter that calls visit with normalized text and some
// of its words, both valid for the call. Added tokens are no words, and bytes
// are not yet in the byte-level alphabet.
func (t *Tokenizer) NewSplitter(visit func(text []byte, words []Span)) (*Splitter, error) {
	if t.plan.cached < 0 {
		return nil, errors.New("the tokenizer does not cut text into words")
	}
	e := t.plan.newEncoder()
	e.divert = visit
	return &Splitter{e}, nil
}

// Split visits the words of text, in order.
func (s *Splitter) Split(text []byte) error {
	_, err := s.encoder.Append(nil, text)
	return err
}
