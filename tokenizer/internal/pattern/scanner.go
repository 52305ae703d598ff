package pattern

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"

	"github.com/tokenfeed/tokenfeed/tokenizer/internal/ucd"
)

// A Scanner is a hand-written pattern whose matches are about a word long.
type Scanner struct {
	// Gaps is whether some text can lie outside every match.
	Gaps bool

	chars    *ucd.Table
	match    func(s *Scanner, text []byte, i int) (end int)
	letters  ucd.Flags // what a word is made of
	digits   int       // the most digits in a match
	byCase   bool      // upper case after lower case starts a word
	suffixes bool      // a contraction belongs to the word before it
}

// Find implements Pattern.
func (s *Scanner) Find(dst []Span, text []byte, i int) ([]Span, int, error) {
	fold := uint64(0x20 * ucd.Ones)
	if s.byCase {
		fold = 0x20
	}
	for i < len(text) && len(dst) < cap(dst) {
		// Most matches are a blank and a few ASCII letters.
		if start := i + btoi(text[i] == ' '); start+8 < len(text) {
			letters := ucd.Between(binary.LittleEndian.Uint64(text[start:])|fold, 'a', 'z')
			end := start + bits.TrailingZeros64(letters^ucd.Highs)/8
			if end > start {
				for end < len(text) && (text[end]|byte(fold>>8))-'a' < 26 {
					end++
				}
				if end == len(text) || text[end] < utf8.RuneSelf && !(s.byCase && (text[end] == '\'' || end == start+1)) {
					dst, i = append(dst, span(i, end)), end
					continue
				}
			}
		}
		if end := s.match(s, text, i); end > i {
			dst, i = append(dst, span(i, end)), end
		} else {
			_, i = ucd.Decode(text, i)
		}
	}
	return dst, i, nil
}

func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}
