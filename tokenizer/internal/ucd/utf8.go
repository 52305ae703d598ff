package ucd

import (
	"encoding/binary"
	"unicode/utf8"
)

// Decode returns the character at text[i], and where it ends. It is faster
// than utf8.DecodeRune because text must be valid.
func Decode(text []byte, i int) (r rune, end int) {
	if r = rune(text[i]); r < utf8.RuneSelf {
		return r, i + 1
	}
	return decodeWide(text, i)
}

func decodeWide(text []byte, i int) (rune, int) {
	r := rune(text[i])<<6 ^ rune(text[i+1])
	if text[i] < 0xE0 {
		return r ^ 0x3080, i + 2
	}
	r = r<<6 ^ rune(text[i+2])
	if text[i] < 0xF0 {
		return r ^ 0xE2080, i + 3
	}
	return r<<6 ^ rune(text[i+3]) ^ 0x3C82080, i + 4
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
