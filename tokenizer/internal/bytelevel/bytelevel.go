// Package bytelevel is GPT-2's alphabet, which spells each byte as one
// printable character: a space is "Ġ".
package bytelevel

import "unicode/utf8"

// Bytes that do not print take the characters from U+0100 on, in order.
const (
	lowStart   = 0x100           // 0x00 to 0x20
	highStart  = lowStart + 0x21 // 0x7F to 0xA0
	softHyphen = highStart + 0x22
)

// Char returns the character that stands for b.
func Char(b byte) rune {
	switch r := rune(b); {
	case r <= 0x20:
		return lowStart + r
	case 0x7F <= r && r <= 0xA0:
		return highStart + r - 0x7F
	case r == 0xAD:
		return softHyphen
	default:
		return r
	}
}

// Spell appends text in the alphabet.
func Spell(dst, text []byte) []byte {
	for _, b := range text {
		dst = utf8.AppendRune(dst, Char(b))
	}
	return dst
}

// Read appends the bytes that token spells. If it holds a character outside
// the alphabet, Read appends nothing and returns false.
func Read(dst []byte, token string) ([]byte, bool) {
	start := len(dst)
	for _, r := range token {
		b := byte(r)
		switch {
		case r == softHyphen:
			b = 0xAD
		case r >= highStart:
			b = byte(r - highStart + 0x7F)
		}
		if Char(b) != r {
			return dst[:start], false
		}
		dst = append(dst, b)
	}
	return dst, true
}
