// Package pattern finds the matches of a tokenizer's patterns. Well-known
// expressions have hand-written scanners, and any other is translated from
// Oniguruma's syntax for regexp2.
//
// All text must be valid UTF-8, and shorter than 4 GiB. Scanners may read, but
// never use, the bytes between a text's length and its capacity.
package pattern

import (
	"bytes"
	"unicode/utf8"

	"github.com/tokenfeed/tokenfeed/tokenizer/internal/spec"
	"github.com/tokenfeed/tokenfeed/tokenizer/internal/ucd"
)

// A Span is a range of bytes in a text.
type Span struct{ Start, End uint32 }

func span(start, end int) Span { return Span{uint32(start), uint32(end)} }

// Batch is a good capacity for the spans given to Find.
const Batch = 512

// A Pattern is safe for concurrent use.
type Pattern interface {
	// Find appends the matches in text, from the byte at from, to dst, which
	// must be empty and have room for Batch. It may stop early, and returns
	// where to go on: len(text) at the end.
	Find(dst []Span, text []byte, from int) (matches []Span, next int, err error)
}

// Spec is a pattern as tokenizer.json writes it.
type Spec struct{ String, Regex *string }

// Compile returns the fastest pattern that means what s does.
func (s Spec) Compile() (Pattern, error) {
	switch {
	case s.String != nil && *s.String != "":
		return Literal(*s.String), nil
	case s.String != nil:
		return compileRegex("")
	case s.Regex == nil:
		return nil, spec.Damaged("a pattern has neither a String nor a Regex")
	}
	if known := wellKnown(*s.Regex); known != nil {
		return known, nil
	}
	return compileRegex(*s.Regex)
}

// Size is the bytes of the expression that the engine would be given for s, if any.
func (s Spec) Size() int {
	if s.Regex == nil || wellKnown(*s.Regex) != nil {
		return 0
	}
	translated, _ := translate(*s.Regex) // Compile reports the error
	return len(translated.expr)
}

// A Literal matches itself. It is never empty.
type Literal string

// Find implements Pattern.
func (l Literal) Find(dst []Span, text []byte, from int) ([]Span, int, error) {
	for len(dst) < cap(dst) {
		i := bytes.Index(text[from:], []byte(l))
		if i < 0 {
			return dst, len(text), nil
		}
		from += i + len(l)
		dst = append(dst, span(from-len(l), from))
	}
	return dst, from, nil
}

type run struct {
	set         ucd.Set
	opens       [256]bool // the bytes that a character of set can start with
	least, most int
}

// Run matches from least to most characters of set, and as many as it can.
// least is at least 1.
func Run(set ucd.Set, least, most int) Pattern {
	p := &run{set: set, least: least, most: most}
	for first, last := range set.Ranges() {
		for b := leadByte(first); b <= leadByte(last); b++ {
			p.opens[b] = b < utf8.RuneSelf || utf8.RuneStart(byte(b))
		}
	}
	return p
}

func leadByte(r rune) int {
	if !utf8.ValidRune(r) {
		return 0xED // of the surrogates and their neighbours
	}
	return int(string(r)[0])
}

func (p *run) Find(dst []Span, text []byte, i int) ([]Span, int, error) {
	for len(dst) < cap(dst) {
		for i < len(text) && !p.opens[text[i]] {
			i++
		}
		if i == len(text) {
			break
		}
		start, count := i, 0
		for ; i < len(text) && count < p.most && p.opens[text[i]]; count++ {
			r, end := ucd.Decode(text, i)
			if r >= utf8.RuneSelf && !p.set.Has(r) {
				break
			}
			i = end
		}
		if count >= p.least {
			dst = append(dst, span(start, i))
		} else if count == 0 {
			i++
		}
	}
	return dst, i, nil
}
