package ucd

import (
	"encoding/binary"
	"unicode/utf8"
)

// Decode returns the character at text[i], and where it ends. It is faster
// than utf8.DecodeRune because text must be valid.
func Decode(text []byte, i int) (rune, int) {
	lead := rune(text[i])
	switch {
	case lead < utf8.RuneSelf:
		return lead, i + 1
	case lead < 0xE0:
		return lead<<6 ^ rune(text[i+1]) ^ 0x3080, i + 2
	case lead < 0xF0:
		return rune(Three(text, i)), i + 3
	}
	return lead<<18 ^ rune(text[i+1])<<12 ^ rune(text[i+2])<<6 ^ rune(text[i+3]) ^ 0x3C82080, i + 4
}

// HasThree reports whether the character at text[i] has three bytes, as nearly
// all of Chinese, Japanese and Korean do.
func HasThree(text []byte, i int) bool { return text[i]>>4 == 0xE }

// Three decodes such a character. Unlike Decode, it is small enough to be inlined.
func Three(text []byte, i int) uint16 {
	char := text[i : i+3]
	return uint16(char[0])<<12 ^ uint16(char[1])<<6 ^ uint16(char[2]) ^ 0x2080
}

// Ones and Highs hold the lowest and the highest bit of each of eight bytes,
// for testing that many characters at once.
const (
	Ones  = 0x0101010101010101
	Highs = 0x8080808080808080
)

// Between sets the high bit of each byte of eight that is from first to last,
// which are ASCII, and clears all other bits.
func Between(eight, first, last uint64) uint64 {
	low := eight &^ Highs
	return (low + (0x80-first)*Ones) &^ (low + (0x7F-last)*Ones) &^ eight & Highs
}

// SkipASCII returns the end of the run of ASCII that starts at i.
func SkipASCII(text []byte, i int) int {
	for i+8 <= len(text) && binary.LittleEndian.Uint64(text[i:])&Highs == 0 {
		i += 8
	}
	for i < len(text) && text[i] < utf8.RuneSelf {
		i++
	}
	return i
}
