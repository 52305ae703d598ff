package normalize

import (
	"slices"
	"unicode/utf8"

	"github.com/tokenfeed/tokenfeed/tokenizer/internal/bytelevel"
	"github.com/tokenfeed/tokenfeed/tokenizer/internal/pattern"
	"github.com/tokenfeed/tokenfeed/tokenizer/internal/ucd"
)

// Prefix puts Text before a text that starts with none of Unless.
type Prefix struct {
	Text   string
	Unless []string
}

// Apply implements Normalizer.
func (p Prefix) Apply(s *Scratch, text []byte) ([]byte, error) {
	for _, start := range p.Unless {
		if len(text) >= len(start) && string(text[:len(start)]) == start {
			return text, nil
		}
	}
	return s.keep(append(append(s.buffer(len(p.Text)+len(text)), p.Text...), text...))
}

// Replace puts Content in the place of each match.
type Replace struct {
	Pattern pattern.Pattern
	Content string
}

// Apply implements Normalizer.
func (r Replace) Apply(s *Scratch, text []byte) ([]byte, error) {
	out, copied, changed := s.out[:0], 0, false
	for from := 0; from < len(text); {
		var err error
		if s.matches, from, err = r.Pattern.Find(slices.Grow(s.matches[:0], pattern.Batch), text, from); err != nil {
			return nil, err
		}
		if !changed && len(s.matches) > 0 {
			out, changed = s.buffer(len(text)), true
		}
		for _, m := range s.matches {
			if out = append(append(out, text[copied:m.Start]...), r.Content...); s.overflows(len(out)) {
				return nil, s.overflow()
			}
			copied = int(m.End)
		}
	}
	if !changed {
		return text, nil
	}
	return s.keep(append(out, text[copied:]...))
}

// ByteLevel spells each byte as a character of GPT-2's alphabet.
type ByteLevel struct{}

// Apply implements Normalizer.
func (ByteLevel) Apply(s *Scratch, text []byte) ([]byte, error) {
	return s.keep(bytelevel.Spell(s.buffer(len(text)), text))
}

type strip struct {
	chars       *ucd.Table
	left, right bool
}

func (n strip) Apply(_ *Scratch, text []byte) ([]byte, error) {
	if n.left {
		text = text[n.chars.While(text, 0, ucd.Space):]
	}
	if n.right {
		text = n.chars.TrimEnd(text, ucd.Space)
	}
	return text, nil
}

// eachChar maps characters that are not printable ASCII, or removes them.
type eachChar func(rune) rune

const removed = -1

func (change eachChar) Apply(s *Scratch, text []byte) ([]byte, error) {
	out := s.buffer(len(text))
	for i := 0; i < len(text); {
		var r rune
		if r, i = ucd.Decode(text, i); ' ' <= r && r <= '~' {
			out = append(out, byte(r))
		} else if r = change(r); r != removed {
			out = utf8.AppendRune(out, r)
		}
	}
	return s.keep(out)
}

func withoutAccent(r rune) rune {
	if ucd.Accents.Has(r) {
		return removed
	}
	return r
}

func nmt(r rune) rune {
	switch r {
	case '\t', '\n', '\f', '\r', 0x1680, 0x200B, 0x200C, 0x200D, 0x200E, 0x200F, 0x2028, 0x2029, 0x2581, 0xFEFF, 0xFFFD:
		return ' '
	case 0x7F, 0x8F, 0x9F:
		return removed
	}
	if 0 < r && r < ' ' {
		return removed
	}
	return r
}
