package pattern

import (
	"bytes"
	"unicode/utf8"

	"github.com/tokenfeed/tokenfeed/tokenizer/internal/ucd"
)

// Words matches what lies between white space. It cuts it further around each
// character with a flag of Alone, and wherever the flags of Apart change.
type Words struct {
	chars        *ucd.Table
	alone, apart ucd.Flags
}

// NewWords returns the pattern with those flags.
func NewWords(alone, apart ucd.Flags) *Words { return &Words{ucd.Load(), alone, apart} }

// Find implements Pattern.
func (w *Words) Find(dst []Span, text []byte, i int) ([]Span, int, error) {
	for i < len(text) && len(dst) < cap(dst) {
		flags, end := w.chars.At(text, i)
		switch {
		case flags&ucd.Space != 0:
			i = end
			continue
		case flags&w.alone != 0:
		case flags&w.apart != 0:
			end = w.chars.While(text, end, w.apart)
		default:
			end = w.chars.Until(text, end, ucd.Space|w.alone|w.apart)
		}
		dst, i = append(dst, span(i, end)), end
	}
	return dst, i, nil
}

// Marked matches all of a text, in words that start at a blank or at Mark, the
// character that SentencePiece writes for one.
type Marked struct {
	Mark string
	// Joined are the characters after which no word starts. A blank counts as Mark.
	Joined ucd.Set
}

// Find implements Pattern.
func (m *Marked) Find(dst []Span, text []byte, start int) ([]Span, int, error) {
	for i := start + 1; i < len(text); i++ {
		if text[i] != ' ' && (text[i] != m.Mark[0] || !bytes.HasPrefix(text[i:], []byte(m.Mark))) {
			continue
		}
		if before, _ := utf8.DecodeLastRune(text[:i]); m.Joined.Has(before) {
			continue
		}
		if dst, start = append(dst, span(start, i)), i; len(dst) == cap(dst) {
			return dst, start, nil
		}
	}
	return append(dst, span(start, len(text))), len(text), nil
}

// Chunks matches all of a text, so many characters at a time.
func Chunks(length int) Pattern { return Run(ucd.Set{}.Not(), 1, length) }

// Scripts matches each run of one script. Characters of no script go with the
// run before them, and match nothing at the start of the text.
type Scripts struct{}

// Find implements Pattern.
func (Scripts) Find(dst []Span, text []byte, i int) ([]Span, int, error) {
	start, script := i, uint8(0)
	for i < len(text) {
		r, end := ucd.Decode(text, i)
		if next := ucd.Script(r); next != 0 && next != script {
			if script != 0 {
				if dst = append(dst, span(start, i)); len(dst) == cap(dst) {
					return dst, i, nil
				}
			}
			start, script = i, next
		}
		i = end
	}
	if script != 0 {
		dst = append(dst, span(start, i))
	}
	return dst, i, nil
}
