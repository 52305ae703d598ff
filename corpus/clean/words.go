package clean

import (
	"bytes"
	"unicode"
	"unicode/utf8"
)

// nextWord returns the first word from text[i] on, or an empty span at the end.
//
// A word is a run of letters and digits of one script, and an apostrophe,
// hyphen, underscore or point may stand inside it. In the scripts of single, a
// word is one letter.
func (t *classTable) nextWord(text []byte, i int, single class) (start, end int) {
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
			if kind != 0 || i+size == len(text) || !isJoiner(text[i:i+size]) {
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

func isJoiner(character []byte) bool {
	switch string(character) {
	case "'", "’", "-", "_", ".":
		return true
	}
	return false
}

// isPlaceholder reports whether a word stands in angle brackets, as <URL> does.
func isPlaceholder(text []byte, start, end int) bool {
	return start > 0 && end < len(text) && text[start-1] == '<' && text[end] == '>'
}

// fold returns the word as lists have it: in lower case, with plain apostrophes. It may lie in scratch.
func fold(word []byte, scratch *[]byte) []byte {
	plain := 0
	for plain < len(word) && word[plain]-'A' >= 26 && word[plain] < utf8.RuneSelf {
		plain++
	}
	if plain == len(word) {
		return word
	}
	t, out := classes(), append((*scratch)[:0], word[:plain]...)
	for i := plain; i < len(word); {
		r, size := decode(word[i:])
		switch {
		case r == '’':
			out = append(out, '\'')
		case r == 'ς':
			out = append(out, "σ"...)
		case t.of(r)&cased != 0:
			out = utf8.AppendRune(out, unicode.ToLower(r))
		default:
			out = append(out, word[i:i+size]...)
		}
		i += size
	}
	*scratch = out
	return out
}

// removeWord also takes one of the spaces beside it, so that it leaves no gap.
func (r *rewriter) removeWord(start, end, first int) {
	r.replace(start, end, "")
	written, rest := r.out[first:], r.text[end:]
	opens := len(written) == 0 || bytes.IndexByte([]byte(" \n\t(["), written[len(written)-1]) >= 0
	if len(rest) > 0 && rest[0] == ' ' && opens {
		r.copied++
	} else if bytes.HasSuffix(written, []byte(" ")) && (len(rest) == 0 || bytes.IndexByte([]byte("\r\n.,;:!?)]"), rest[0]) >= 0) {
		r.out = r.out[:len(r.out)-1]
	}
}

// startWordEditor replaces each word of a script that has spaces by a function of it.
func startWordEditor(change func(word string) string) func() worker {
	const longestWord = 100 // stemmers take time by the square of the length
	return func() worker {
		t, changed := classes(), newMemo(change)
		return worker{edit: func(r *rewriter) {
			for start, end := t.nextWord(r.text, 0, 0); start < end; start, end = t.nextWord(r.text, end, 0) {
				if c, _ := t.at(r.text, start); c&script == 0 && end-start <= longestWord && !isPlaceholder(r.text, start, end) {
					changed.apply(r, start, end)
				}
			}
		}}
	}
}
