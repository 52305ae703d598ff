// Package normalize rewrites text as the normalizers of a tokenizer.json do.
// All text must be valid UTF-8, and stays so.
package normalize

import (
	"fmt"

	"github.com/tokenfeed/tokenfeed/tokenizer/internal/pattern"
	"github.com/tokenfeed/tokenfeed/tokenizer/internal/spec"
	"github.com/tokenfeed/tokenfeed/tokenizer/internal/ucd"
)

// A Normalizer is safe for concurrent use, with one Scratch for each caller.
type Normalizer interface {
	// Apply returns text, which is not empty, rewritten. The result aliases
	// text or s, and is valid until s is used again.
	Apply(s *Scratch, text []byte) ([]byte, error)
}

// Scratch is the memory that one normalizer reuses from text to text.
type Scratch struct {
	// Room, unless it is 0, is the most bytes that a result may have.
	Room int

	out, run []byte
	chars    []rune
	matches  []pattern.Span
}

// Padding is the spare capacity that lets the readers of a text load whole
// machine words up to its end.
const Padding = 64

// buffer returns an empty output with room for size bytes and the padding.
func (s *Scratch) buffer(size int) []byte {
	if cap(s.out) < size+Padding {
		s.out = make([]byte, 0, size+size/8+Padding)
	}
	return s.out[:0]
}

// keep holds on to out, which may have grown, and returns it as a result.
func (s *Scratch) keep(out []byte) ([]byte, error) {
	if s.out = out; s.overflows(len(out)) {
		return nil, s.overflow()
	}
	return out, nil
}

func (s *Scratch) overflows(size int) bool { return s.Room > 0 && size > s.Room }

func (s *Scratch) overflow() error {
	return fmt.Errorf("the tokenizer's normalizers make this text longer than its limit of %d bytes\nhint: check them in tokenizer.json", s.Room)
}

// Spec is a normalizer as tokenizer.json writes it.
type Spec struct {
	Type        string
	Normalizers []Spec

	CleanText    *bool `json:"clean_text"`
	Chinese      *bool `json:"handle_chinese_chars"`
	StripAccents *bool `json:"strip_accents"`
	Lowercase    *bool

	StripLeft  bool `json:"strip_left"`
	StripRight bool `json:"strip_right"`
	Prepend    string
	Pattern    pattern.Spec
	Content    string
	Charsmap   []byte `json:"precompiled_charsmap"`
}

// Compile returns the normalizers that s, which may be nil, applies in turn.
func (s *Spec) Compile() ([]Normalizer, error) {
	if s == nil {
		return nil, nil
	}
	if s.Type != "Sequence" {
		one, err := s.compileOne()
		return []Normalizer{one}, err
	}
	var all []Normalizer
	for _, inner := range s.Normalizers {
		some, err := inner.Compile()
		if err != nil {
			return nil, err
		}
		all = append(all, some...)
	}
	return all, nil
}

func (s *Spec) compileOne() (Normalizer, error) {
	chars := ucd.Load()
	switch s.Type {
	case "BertNormalizer":
		lower := spec.On(s.Lowercase)
		strip := s.StripAccents == nil && lower || s.StripAccents != nil && *s.StripAccents
		return newBERT(spec.On(s.CleanText), spec.On(s.Chinese), strip, lower), nil
	case "Lowercase":
		return newBERT(false, false, false, true), nil
	case "NFC", "NFD", "NFKC", "NFKD":
		return newForm(s.Type), nil
	case "Strip":
		return strip{chars, s.StripLeft, s.StripRight}, nil
	case "StripAccents":
		return eachChar(withoutAccent), nil
	case "Nmt":
		return eachChar(nmt), nil
	case "Prepend":
		return Prefix{Text: s.Prepend}, nil
	case "ByteLevel":
		return ByteLevel{}, nil
	case "Replace":
		p, err := s.Pattern.Compile()
		return Replace{p, s.Content}, err
	case "Precompiled":
		return newCharsmap(s.Charsmap)
	}
	return nil, spec.Unknown("normalizer", s.Type)
}
