package pattern

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/tokenfeed/tokenfeed/tokenizer/internal/ucd"
)

type words struct {
	chars        *ucd.Table
	classes      *classifier
	alone, apart ucd.Flags
}

// Words matches what lies between white space. It cuts that further around each
// character with a flag of alone, and wherever the flag apart changes.
func Words(alone, apart ucd.Flags) Pattern {
	return &words{ucd.Load(), newClassifier(func(_ byte, flags ucd.Flags) [8]bool {
		return [8]bool{flags&ucd.Space != 0, flags&alone != 0, flags&apart != 0}
	}), alone, apart}
}

func (p *words) Find(dst []Span, text []byte, i int) ([]Span, int, error) {
	var w window
	for i < len(text) && hasRoom(dst) {
		if worthwhile(text, i) {
			from := i
			p.classes.read(&w, text[i:])
			if dst, i = appendWords(dst, &w, i, len(text)); i == len(text) || i > from && w.size == windowSize {
				continue
			}
		}
		flags, end := p.chars.At(text, i)
		switch {
		case flags&ucd.Space != 0:
			i = end
			continue
		case flags&p.alone != 0:
		case flags&p.apart != 0:
			end = p.chars.While(text, end, p.apart)
		default:
			end = p.chars.Until(text, end, ucd.Space|p.alone|p.apart)
		}
		dst, i = append(dst, span(i, end)), end
	}
	return dst, i, nil
}

// appendWords appends the words that end in the window at i, and returns where to go on.
func appendWords(dst []Span, w *window, i, textEnd int) ([]Span, int) {
	spaces, alone, apart := w.masks[0], w.masks[1], w.masks[2]
	solid := w.all &^ spaces
	cuts := alone | after(alone) | (apart ^ after(apart))
	starts, ends := firsts(solid)|solid&cuts, after(solid)&(spaces|cuts)&w.all
	out := dst[len(dst) : len(dst)+bits.OnesCount64(ends)]
	for n := range out {
		out[n] = span(i+bits.TrailingZeros64(starts), i+bits.TrailingZeros64(ends))
		starts, ends = starts&(starts-1), ends&(ends-1)
	}
	dst = dst[:len(dst)+len(out)]
	next := i + min(bits.TrailingZeros64(starts), w.size)
	if next < textEnd && i+w.size == textEnd {
		return append(dst, span(next, textEnd)), textEnd
	}
	return dst, next
}

// Marked matches all of a text, in words that start at a blank or at this mark,
// the character that SentencePiece writes for one.
type Marked string

// Find implements Pattern.
func (mark Marked) Find(dst []Span, text []byte, start int) ([]Span, int, error) {
	for i, first := start+1, mark[0]; i < len(text); i++ {
		if text[i] == ' ' || text[i] == first && bytes.HasPrefix(text[i:], []byte(mark)) {
			if dst, start = append(dst, span(start, i)), i; len(dst) == cap(dst) {
				return dst, start, nil
			}
		}
	}
	return append(dst, span(start, len(text))), len(text), nil
}

// Cuts matches all of a text. At Pair(left, right) it holds 1 if it cuts between
// those bytes, which must not be within a character, and otherwise 0.
type Cuts [1 << 16]uint8

// Pair is the index of two bytes in Cuts.
func Pair(left, right byte) uint16 { return uint16(left) | uint16(right)<<8 }

// Find implements Pattern.
func (c *Cuts) Find(dst []Span, text []byte, start int) ([]Span, int, error) {
	for i := start + 1; i < len(text); i += windowSize {
		if !hasRoom(dst) {
			return dst, start, nil
		}
		dst, start = appendBetween(dst, start, i, c.mask(text[i-1:min(i+windowSize, len(text))]))
	}
	return append(dst, span(start, len(text))), len(text), nil
}

// mask has a bit for each byte of text that a cut follows.
func (c *Cuts) mask(text []byte) (mask uint64) {
	end := len(text)
	for ; end > 4; end -= 4 {
		five := (*[5]byte)(text[end-5 : end])
		mask = mask*2 + uint64(c[binary.LittleEndian.Uint16(five[3:])])
		mask = mask*2 + uint64(c[binary.LittleEndian.Uint16(five[2:])])
		mask = mask*2 + uint64(c[binary.LittleEndian.Uint16(five[1:])])
		mask = mask*2 + uint64(c[binary.LittleEndian.Uint16(five[:])])
	}
	for ; end > 1; end-- {
		mask = mask*2 + uint64(c[Pair(text[end-2], text[end-1])])
	}
	return mask
}

// Chunks matches all of a text, so many characters at a time.
func Chunks(length int) Pattern { return Run(ucd.Set{}.Not(), 1, length) }

// Scripts matches each run of one script. Characters of no script go with the
// run before them, and match nothing at the start of the text.
type Scripts struct{}

// Find implements Pattern.
func (Scripts) Find(dst []Span, text []byte, i int) ([]Span, int, error) {
	start, script := i, uint8(0)
	for i < len(text) {
		r, end := ucd.Decode(text, i)
		if next := ucd.Script(r); next != 0 && next != script {
			if script != 0 {
				if dst = append(dst, span(start, i)); len(dst) == cap(dst) {
					return dst, i, nil
				}
			}
			start, script = i, next
		}
		i = end
	}
	if script != 0 {
		dst = append(dst, span(start, i))
	}
	return dst, i, nil
}
