package normalize

import (
	"encoding/binary"
	"unicode/utf8"

	"github.com/tokenfeed/tokenfeed/tokenizer/internal/ucd"
)

// bert cleans, pads Chinese characters with blanks, strips accents and lowers
// the case, in that order but in one pass.
type bert struct {
	chars   *ucd.Table
	chinese bool
	// Each is the flags of the characters that one step acts on, or 0 if it is off.
	removes, blanks, strips, lowers ucd.Flags
}

func newBERT(clean, chinese, stripAccents, lower bool) *bert {
	b := &bert{chars: ucd.Load(), chinese: chinese}
	if clean {
		b.removes, b.blanks = ucd.Control, ucd.Space
	}
	if stripAccents {
		b.strips = ucd.Decomposes | ucd.Reorders | ucd.Nonspacing
	}
	if lower {
		b.lowers = ucd.Lowers
	}
	return b
}

func (b *bert) Apply(s *Scratch, text []byte) ([]byte, error) {
	out := s.buffer(len(text))
	var caseBits uint64
	if b.lowers != 0 {
		caseBits = 0x20 * ucd.Ones
	}
	for i := 0; i < len(text); {
		for ; i+8 <= len(text); i += 8 {
			eight := binary.LittleEndian.Uint64(text[i:])
			if ucd.Between(eight, ' ', '~') != ucd.Highs {
				break
			}
			out = binary.LittleEndian.AppendUint64(out, eight|ucd.Between(eight, 'A', 'Z')>>2&caseBits)
		}
		for stop := min(i+8, len(text)); i < stop; {
			r, next := ucd.Decode(text, i)
			switch flags := b.chars.Of(r); {
			case flags&b.removes != 0:
			case flags&b.blanks != 0:
				out = append(out, ' ')
			case r < utf8.RuneSelf:
				if flags&b.lowers != 0 {
					r |= 0x20
				}
				out = append(out, byte(r))
			case flags&b.strips != 0:
				out, next = b.appendStripped(out, s, text, i)
			case b.chinese && isChinese(r):
				out = append(utf8.AppendRune(append(out, ' '), r), ' ')
			case flags&b.lowers != 0:
				out = b.chars.AppendLower(out, r)
			default:
				out = utf8.AppendRune(out, r)
			}
			i = next
		}
	}
	return s.keep(out)
}

// appendStripped takes the run of accents and accented characters at i as a
// whole, since decomposing it can change their order.
func (b *bert) appendStripped(out []byte, s *Scratch, text []byte, i int) ([]byte, int) {
	s.run = s.run[:0]
	for i < len(text) {
		r, next := ucd.Decode(text, i)
		flags := b.chars.Of(r)
		if flags&(b.strips|b.removes) == 0 {
			break
		}
		switch i = next; {
		case flags&b.removes != 0:
		case flags&b.blanks != 0:
			s.run = append(s.run, ' ')
		case b.chinese && isChinese(r):
			s.run = append(utf8.AppendRune(append(s.run, ' '), r), ' ')
		default:
			s.run = utf8.AppendRune(s.run, r)
		}
	}
	s.chars = b.chars.Decompose(s.chars[:0], s.run, false)
	for _, r := range s.chars {
		switch flags := b.chars.Of(r); {
		case flags&ucd.Nonspacing != 0:
		case flags&b.lowers != 0:
			out = b.chars.AppendLower(out, r)
		default:
			out = utf8.AppendRune(out, r)
		}
	}
	return out, i
}

func isChinese(r rune) bool {
	if r < 0x20000 {
		return 0x4E00 <= r && r <= 0x9FFF || 0x3400 <= r && r <= 0x4DBF || 0xF900 <= r && r <= 0xFAFF
	}
	return r <= 0x2A6DF || 0x2A700 <= r && r <= 0x2B81F || 0x2B920 <= r && r <= 0x2CEAF || 0x2F800 <= r && r <= 0x2FA1F
}
