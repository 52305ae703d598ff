package decode

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tokenfeed/tokenfeed/tokenizer/internal/bytelevel"
)

func byteLevel(tokens []string) []string {
	var text []byte
	for _, token := range tokens {
		var ok bool
		if text, ok = bytelevel.Read(text, token); !ok {
			text = append(text, token...)
		}
	}
	return []string{lossy(text)}
}

// lossy puts one U+FFFD for each character that is cut short, and one for each
// other stray byte, as Rust does. Go's functions count differently.
func lossy(text []byte) string {
	out := make([]byte, 0, len(text))
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if r == utf8.RuneError && size == 1 {
			for size < len(text) && !utf8.FullRune(text[:size+1]) {
				size++
			}
		}
		out, text = utf8.AppendRune(out, r), text[size:]
	}
	return string(out)
}

func byteFallback(tokens []string) []string {
	var out []string
	var run []byte
	flush := func() {
		if !utf8.Valid(run) {
			out = append(out, slices.Repeat([]string{"\uFFFD"}, len(run))...)
		} else if len(run) > 0 {
			out = append(out, string(run))
		}
		run = run[:0]
	}
	for _, token := range tokens {
		if len(token) == len("<0x00>") && strings.HasPrefix(token, "<0x") && token[5] == '>' {
			if b, err := strconv.ParseUint(token[3:5], 16, 8); err == nil {
				run = append(run, byte(b))
				continue
			}
		}
		flush()
		out = append(out, token)
	}
	flush()
	return out
}
