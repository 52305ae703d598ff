package clean

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
)

// nextWord returns the first word from text[i] on, or an empty span at the end.
//
// A word is a run of letters and digits of one script, and an apostrophe,
// hyphen, underscore or point may stand inside it. In the scripts of single, a
// word is one letter.
func (t *classTable) nextWord(text []byte, i int, single class) (start, end int) {
	// Most words are ASCII, and short enough to be measured with no loop.
	for i+24 < len(text) {
		window := (*[25]byte)(text[i:])
		word := binary.LittleEndian.Uint64(window[:])
		gap := bits.TrailingZeros64(alphanumerics(word)|word&highBits) / 8
		if gap == 8 {
			i += 8
			continue
		}
		low := bits.TrailingZeros64(alphanumerics(binary.LittleEndian.Uint64(window[gap:]))^highBits) / 8
		high := bits.TrailingZeros64(alphanumerics(binary.LittleEndian.Uint64(window[gap+8:]))^highBits) / 8
		n := gap + low + high*(low>>3)
		if after := window[n]; after == ' ' || after < utf8.RuneSelf && t[after]&wordPart == 0 && (t[after]&joiner == 0 || window[n+1] <= ' ') {
			return i + gap, i + n
		}
		i += gap
		break
	}
	return t.nextAnyWord(text, i, single)
}

func (t *classTable) nextAnyWord(text []byte, i int, single class) (start, end int) {
	var first class
	for size := 0; ; i += size {
		if i == len(text) {
			return i, i
		}
		if first, size = t.at(text, i); first&wordPart != 0 {
			start, i = i, i+size
			break
		}
	}
	kind := first & unspaced
	for i < len(text) {
		if kind == 0 {
			for i < len(text) && text[i] < utf8.RuneSelf && t[text[i]]&wordPart != 0 {
				i++
			}
			if i == len(text) || text[i] == ' ' {
				break
			}
		}
		c, size := t.at(text, i)
		if c&mark == 0 && (c&wordPart == 0 || c&unspaced != kind || kind&single != 0) {
			if kind != 0 || i+size == len(text) || c&joiner == 0 {
				break
			}
			if next, _ := t.at(text, i+size); next&wordPart == 0 || next&unspaced != 0 || next&hangul != 0 && text[i] != '-' {
				break
			}
		}
		i += size
	}
	return start, i
}

// isPlaceholder reports whether a word stands in angle brackets, as <URL> does.
func isPlaceholder(text []byte, start, end int) bool {
	return start > 0 && end < len(text) && text[start-1] == '<' && text[end] == '>'
}

// removeWord also takes one of the spaces beside it, so that it leaves no gap.
func (r *rewriter) removeWord(start, end, first int) {
	r.replaceByShort(start, end, short{})
	before, after := byte('\n'), byte('\n')
	if len(r.out) > first {
		before = r.out[len(r.out)-1]
	}
	if end < len(r.text) {
		after = r.text[end]
	}
	switch after {
	case ' ':
		if before <= ' ' || before == '(' || before == '[' {
			r.copied++
		}
	case '\r', '\n', '.', ',', ';', ':', '!', '?', ')', ']':
		if before == ' ' {
			r.out = r.out[:len(r.out)-1]
		}
	}
}

// startWordEditor replaces each word of a script that has spaces by a function of it.
func startWordEditor(change func(word string) string) func() worker {
	const longestWord = 100 // stemmers take time by the square of the length
	return func() worker {
		t, changed := classes(), newMemo(change)
		var spans [32][2]int
		return worker{edit: func(r *rewriter) {
			for text, at := r.text, 0; at < len(text); {
				n := 0
				for n < len(spans) && at < len(text) {
					start, end := t.nextWord(text, at, 0)
					if at = end; start == end || end-start > longestWord || isPlaceholder(text, start, end) {
						continue
					}
					if c, _ := t.at(text, start); c&script == 0 {
						spans[n] = [2]int{start, end}
						n++
					}
				}
				changed.applyAll(r, spans[:n])
			}
		}}
	}
}
