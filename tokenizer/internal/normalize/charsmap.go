package normalize

import (
	"encoding/binary"
	"strings"
	"unicode/utf8"

	"github.com/clipperhouse/uax29/v2/graphemes"

	"github.com/tokenfeed/tokenfeed/tokenizer/internal/spec"
	"github.com/tokenfeed/tokenfeed/tokenizer/internal/ucd"
)

// charsmap is SentencePiece's Precompiled normalizer, as tokenizers applies
// it: a grapheme shorter than shortGrapheme that starts with a key is replaced
// whole, by the value of its shortest such key. In any other, each character
// is looked up by itself.
//
// The stored form is a 32-bit size, a Darts double array of that many bytes,
// and the values, each ended by a zero byte.
type charsmap struct {
	chars      *ucd.Table
	units      []uint32
	values     string
	keepsASCII bool // no printable ASCII character is a key
	// isKey has a bit for each character below U+10000 that is a key.
	isKey [1 << 16 / 64]uint64
}

const shortGrapheme = 6

func newCharsmap(stored []byte) (Normalizer, error) {
	var size int
	if len(stored) >= 4 {
		size, stored = int(binary.LittleEndian.Uint32(stored)&^3), stored[4:]
	}
	if size <= 0 || size > len(stored) || !utf8.Valid(stored[size:]) {
		return nil, spec.Damaged("the Precompiled normalizer has a malformed precompiled_charsmap")
	}
	c := &charsmap{chars: ucd.Load(), units: make([]uint32, size/4), values: string(stored[size:]), keepsASCII: true}
	for i := range c.units {
		c.units[i] = binary.LittleEndian.Uint32(stored[4*i:])
	}
	var char [utf8.UTFMax]byte
	for r := range rune(1 << 16) {
		if _, found, _ := c.lookup(utf8.AppendRune(char[:0], r)); found {
			c.isKey[r/64] |= 1 << (r % 64)
			c.keepsASCII = c.keepsASCII && (r < ' ' || r > '~')
		}
	}
	return c, nil
}

// lookup returns the value of the shortest key that text starts with. If
// there is none, partial is whether some key starts with text.
func (c *charsmap) lookup(text []byte) (value string, found, partial bool) {
	const hasValue, isValue = 1 << 8, 1 << 31
	offset := func(unit uint32) uint32 { return unit >> 10 << (unit & (1 << 9) >> 6) }
	node := offset(c.units[0])
	for _, b := range text {
		node ^= uint32(b)
		if b == 0 || int(node) >= len(c.units) || c.units[node]&(isValue|0xFF) != uint32(b) {
			return "", false, false
		}
		unit := c.units[node]
		if node ^= offset(unit); unit&hasValue != 0 && int(node) < len(c.units) {
			rest := c.values[min(int(c.units[node]&^isValue), len(c.values)):]
			value, _, _ = strings.Cut(rest, "\x00")
			return value, value == "" || utf8.RuneStart(value[0]), false
		}
	}
	return "", false, true
}

func (c *charsmap) Apply(s *Scratch, text []byte) ([]byte, error) {
	out, copied := s.buffer(len(text)), 0
	boundary := 0 // the last known start of a grapheme
	for i := 0; i < len(text); {
		if c.keepsASCII && text[i] < utf8.RuneSelf {
			// The last of a run may start a longer grapheme.
			if end := skipPrintable(text, i); end == len(text) {
				break
			} else if end-i > 1 {
				i, boundary = end-1, end-1
			}
		}
		i = c.skipWide(text, i)
		value, found, end := c.next(text, i, &boundary)
		if found {
			out, copied = append(append(out, text[copied:i]...), value...), end
		}
		i = end
	}
	if copied == 0 {
		return text, nil
	}
	return s.keep(append(out, text[copied:]...))
}

// next looks up the grapheme or the character at i, and returns where that ends.
// boundary is the start of a grapheme, which it moves along as far as it must.
func (c *charsmap) next(text []byte, i int, boundary *int) (value string, found bool, end int) {
	_, end = ucd.Decode(text, i)
	value, found, partial := c.lookup(text[i:end])
	if !found && !partial || !c.mayJoin(text, i, end) {
		return value, found, end
	}
	for *boundary < i {
		*boundary += graphemeLength(text[*boundary:])
	}
	if *boundary == i {
		if *boundary += graphemeLength(text[i:]); *boundary-i < shortGrapheme {
			if whole, ok, _ := c.lookup(text[i:*boundary]); ok {
				return whole, true, *boundary
			}
		}
	}
	return value, found, end
}

// skipWide passes the characters of three bytes that are not keys, as long as
// the next is too wide to make a short grapheme with them.
func (c *charsmap) skipWide(text []byte, i int) int {
	for ; i+3 < len(text) && ucd.HasThree(text, i) && text[i+3] >= 0xE0; i += 3 {
		if r := ucd.Three(text, i); c.isKey[r/64]>>(r%64)&1 != 0 {
			break
		}
	}
	return i
}

// mayJoin is false if the character text[start:end] surely does not make a
// short grapheme with the next one.
func (c *charsmap) mayJoin(text []byte, start, end int) bool {
	if end == len(text) {
		return false
	}
	first, _ := ucd.Decode(text, start)
	second, after := ucd.Decode(text, end)
	return after-start < shortGrapheme && (first == '\r' || !c.standsAlone(first) || !c.standsAlone(second))
}

func (c *charsmap) standsAlone(r rune) bool {
	switch r {
	case 0x0D4E, 0x0E33, 0x0EB3, 0xFF9E, 0xFF9F: // letters that join as marks do
		return false
	}
	return r < utf8.RuneSelf || r <= 0xFFFF && c.chars.Of(r)&(ucd.Letter|ucd.Number|ucd.Symbol|ucd.Space) != 0
}

func graphemeLength(text []byte) int {
	length, _, _ := graphemes.SplitFunc(text, true)
	return length
}

func skipPrintable(text []byte, i int) int {
	for i+8 <= len(text) && ucd.Between(binary.LittleEndian.Uint64(text[i:]), ' ', '~') == ucd.Highs {
		i += 8
	}
	for i < len(text) && text[i]-' ' <= '~'-' ' {
		i++
	}
	return i
}
