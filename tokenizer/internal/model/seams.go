package model

import (
	"unicode/utf8"

	"github.com/tokenfeed/tokenfeed/tokenizer/internal/bytelevel"
	"github.com/tokenfeed/tokenfeed/tokenizer/internal/pattern"
	"github.com/tokenfeed/tokenfeed/tokenizer/internal/ucd"
)

// seams knows places between characters that no token reaches across. No merge
// does either, so the two sides can be merged apart. It errs only by missing some.
type seams struct {
	// chars has a bit for the hash of each two characters that meet in a token.
	chars [1 << seamHashBits / 64]uint64
	// bytes has a bit for each two bytes that meet in a token where one
	// character ends and the next starts, if the token has only part of either.
	bytes [1 << 16 / 64]uint64
}

const seamHashBits = 20

func seamHash(left, right rune) uint32 {
	return uint32((uint64(left)<<21 | uint64(right)) * 0x9E3779B97F4A7C15 >> (64 - seamHashBits))
}

func bytePair(text []byte, i int) uint32 { return uint32(text[i-1])<<8 | uint32(text[i]) }

func findSeams(v *Vocabulary, byteLevel bool) *seams {
	s := &seams{}
	var text []byte
	for _, token := range v.tokens {
		if byteLevel {
			text, _ = bytelevel.Read(text[:0], token)
		} else {
			text = append(text[:0], token...)
		}
		for i := 1; i < len(text); i++ {
			if !utf8.RuneStart(text[i]) || text[i-1]|text[i] < utf8.RuneSelf {
				continue
			}
			left, _ := utf8.DecodeLastRune(text[:i])
			right, _ := utf8.DecodeRune(text[i:])
			set, bit := s.chars[:], seamHash(left, right)
			if left == utf8.RuneError || right == utf8.RuneError {
				set, bit = s.bytes[:], bytePair(text, i)
			}
			set[bit/64] |= 1 << (bit % 64)
		}
	}
	return s
}

// cut fills dst with the parts of word from start, and returns where to go on.
func (s *seams) cut(dst []pattern.Span, word []byte, start int) ([]pattern.Span, int) {
	left, i := ucd.Decode(word, start)
	for i < len(word) {
		right, next := ucd.Decode(word, i)
		hash, pair := seamHash(left, right), bytePair(word, i)
		if left|right >= utf8.RuneSelf && (s.chars[hash/64]>>(hash%64)|s.bytes[pair/64]>>(pair%64))&1 == 0 {
			if dst, start = append(dst, pattern.Span{Start: uint32(start), End: uint32(i)}), i; len(dst) == cap(dst) {
				return dst, start
			}
		}
		left, i = right, next
	}
	return append(dst, pattern.Span{Start: uint32(start), End: uint32(i)}), i
}
