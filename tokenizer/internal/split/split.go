// Package split cuts text into words as the pre-tokenizers of a tokenizer.json
// do. Each becomes a few steps that only cut or only rewrite, and the cuts go
// first, so that the rewriting is needed only for a word that is not cached.
package split

import (
	"math"
	"unicode/utf8"

	"github.com/tokenfeed/tokenfeed/tokenizer/internal/normalize"
	"github.com/tokenfeed/tokenfeed/tokenizer/internal/pattern"
	"github.com/tokenfeed/tokenfeed/tokenizer/internal/spec"
	"github.com/tokenfeed/tokenfeed/tokenizer/internal/ucd"
)

// A Step is either a cut or a rewrite, of each piece that the step before left.
type Step struct {
	Cut     *Cut
	Rewrite normalize.Normalizer
	// OnlyFirst keeps a rewrite to the piece that starts the document.
	OnlyFirst bool
}

// Spec is a pre-tokenizer as tokenizer.json writes it.
type Spec struct {
	Type          string
	Pretokenizers []Spec

	Pattern  pattern.Spec
	Behavior string
	Invert   bool

	AddPrefixSpace *bool `json:"add_prefix_space"`
	UseRegex       *bool `json:"use_regex"`
	Replacement    string
	PrependScheme  string `json:"prepend_scheme"`
	Split          *bool

	IndividualDigits bool `json:"individual_digits"`
	Delimiter        string
	Length           *int
}

// Compile returns the steps of s, which may be nil.
func (s *Spec) Compile() ([]Step, error) {
	if s == nil {
		return nil, nil
	}
	switch s.Type {
	case "Sequence":
		var steps []Step
		for _, inner := range s.Pretokenizers {
			some, err := inner.Compile()
			if err != nil {
				return nil, err
			}
			steps = append(steps, some...)
		}
		return steps, nil
	case "ByteLevel":
		return s.byteLevel(), nil
	case "Metaspace":
		return s.metaspace()
	}
	cut, err := s.cut()
	return []Step{{Cut: cut}}, err
}

func (s *Spec) cut() (*Cut, error) {
	switch s.Type {
	case "BertPreTokenizer":
		return Words(pattern.Words(ucd.Punct, 0)), nil
	case "Whitespace":
		return Words(pattern.Words(0, ucd.Word)), nil
	case "WhitespaceSplit":
		return Words(pattern.Words(0, 0)), nil
	case "UnicodeScripts":
		return &Cut{pattern: pattern.Scripts{}, behavior: onlyMatches}, nil
	case "Punctuation":
		if s.Behavior == "" {
			s.Behavior = "Isolated"
		}
		return newCut(pattern.Run(ucd.Punctuation, 1, 1), s.Behavior, false)
	case "Digits":
		if s.IndividualDigits {
			return newCut(pattern.Run(ucd.Numerals, 1, 1), "Isolated", false)
		}
		return newCut(pattern.Run(ucd.Numerals, 1, math.MaxInt), "Isolated", false)
	case "CharDelimiterSplit":
		if utf8.RuneCountInString(s.Delimiter) != 1 {
			return nil, spec.Damaged("the delimiter %q of CharDelimiterSplit is not one character", s.Delimiter)
		}
		return newCut(pattern.Literal(s.Delimiter), "Removed", false)
	case "FixedLength":
		length := 5
		if s.Length != nil {
			length = *s.Length
		}
		if length < 1 {
			return nil, spec.Damaged("FixedLength has the length %d", length)
		}
		return &Cut{pattern: pattern.Chunks(length), behavior: onlyMatches}, nil
	case "Split":
		p, err := s.Pattern.Compile()
		if err != nil {
			return nil, err
		}
		return newCut(p, s.Behavior, s.Invert)
	}
	return nil, spec.Unknown("pre-tokenizer", s.Type)
}

func (s *Spec) byteLevel() []Step {
	var steps []Step
	if spec.On(s.AddPrefixSpace) {
		steps = append(steps, Step{Rewrite: normalize.Prefix{Text: " ", Unless: []string{" "}}})
	}
	if spec.On(s.UseRegex) {
		steps = append(steps, Step{Cut: Words(pattern.GPT2())})
	}
	return append(steps, Step{Rewrite: normalize.ByteLevel{}})
}

func (s *Spec) metaspace() ([]Step, error) {
	if utf8.RuneCountInString(s.Replacement) != 1 {
		return nil, spec.Damaged("the replacement %q of Metaspace is not one character", s.Replacement)
	}
	var steps []Step
	switch s.PrependScheme {
	case "", "always", "first":
		if spec.On(s.AddPrefixSpace) {
			prefix := normalize.Prefix{Text: " ", Unless: []string{" ", s.Replacement}}
			steps = append(steps, Step{Rewrite: prefix, OnlyFirst: s.PrependScheme == "first"})
		}
	case "never":
	default:
		return nil, spec.Unknown("prepend_scheme", s.PrependScheme)
	}
	if spec.On(s.Split) {
		steps = append(steps, Step{Cut: Words(pattern.Marked(s.Replacement))})
	}
	return append(steps, Step{Rewrite: normalize.Replace{Pattern: pattern.Literal(" "), Content: s.Replacement}}), nil
}
