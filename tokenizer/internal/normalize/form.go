package normalize

import (
	"strings"
	"unicode/utf8"

	"github.com/tokenfeed/tokenfeed/tokenizer/internal/ucd"
)

// form is one of the four Unicode normal forms.
type form struct {
	chars               *ucd.Table
	compatible, compose bool
	unsettled           ucd.Flags // text with none of these is in the form already
}

func newForm(name string) *form {
	f := &form{chars: ucd.Load(), compatible: strings.Contains(name, "K"), compose: strings.HasSuffix(name, "C")}
	f.unsettled = ucd.Reorders | ucd.Decomposes
	if f.compose {
		f.unsettled = ucd.Reorders | ucd.Recomposes
	}
	if f.compatible {
		f.unsettled |= ucd.Compatible
	}
	return f
}

func (f *form) skipSettled(text []byte, i int) int {
	for i < len(text) {
		if text[i] < utf8.RuneSelf {
			i = ucd.SkipASCII(text, i)
		} else if ucd.HasThree(text, i) && f.chars.Of(rune(ucd.Three(text, i)))&f.unsettled == 0 {
			i += 3
		} else if flags, next := f.chars.At(text, i); flags&f.unsettled == 0 {
			i = next
		} else {
			break
		}
	}
	return i
}

// Apply rewrites only each unsettled run and the character before it.
func (f *form) Apply(s *Scratch, text []byte) ([]byte, error) {
	var out []byte
	copied := 0
	for i := f.skipSettled(text, 0); i < len(text); i = f.skipSettled(text, i) {
		if out == nil {
			out = s.buffer(len(text))
		}
		_, before := utf8.DecodeLastRune(text[:i])
		start, end := i-before, f.chars.While(text, i, f.unsettled)
		s.chars = f.chars.Decompose(s.chars[:0], text[start:end], f.compatible)
		if f.compose {
			s.chars = f.chars.Compose(s.chars)
		}
		out = append(out, text[copied:start]...)
		for _, r := range s.chars {
			out = utf8.AppendRune(out, r)
		}
		i, copied = end, end
	}
	if out == nil {
		return text, nil
	}
	return s.keep(append(out, text[copied:]...))
}
