package model

import (
	"unicode/utf8"

	"github.com/tokenfeed/tokenfeed/tokenizer/internal/bytelevel"
)

// Mark is what SentencePiece writes for a blank.
const Mark = "▁"

// A shorthand names the commonest symbols with one byte each, so that their ids
// and their first offers are found without hashing.
type shorthand struct {
	ids    [256]uint32
	offers [256][256]offer
}

func (m *BPE) newShorthand(symbol func(b byte) uint32) *shorthand {
	s := new(shorthand)
	for b := range s.ids {
		s.ids[b] = symbol(byte(b))
	}
	for left, leftID := range s.ids {
		for right, rightID := range s.ids {
			if leftID != none && rightID != none {
				s.offers[left][right] = m.merges.offer(leftID, rightID)
			}
		}
	}
	return s
}

// TakeBytes makes m take words as they are before the byte-level alphabet is
// applied, if it can. It must come before any worker.
func (m *BPE) TakeBytes() bool {
	if m.prefix+m.suffix != "" || m.fallback != nil || m.aliased {
		return false
	}
	m.takesBytes, m.seams = true, findSeams(m.vocabulary, true)
	m.shorthand = m.newShorthand(func(b byte) uint32 { return m.charIDs[bytelevel.Char(b)] })
	for b, id := range m.shorthand.ids {
		inUTF8 := b != 0xC0 && b != 0xC1 && b <= 0xF4
		m.missesBytes = m.missesBytes || inUTF8 && id == none
	}
	return true
}

// markCode stands for Mark among ASCII.
const markCode = utf8.RuneSelf

// asciiSymbol is the shorthand of a model with byte fallback.
func (m *BPE) asciiSymbol(b byte) uint32 {
	switch {
	case b == markCode:
		return m.find([]byte(Mark), nil)
	case b > markCode:
		return none
	case m.charIDs[b] == none:
		return m.fallback[b]
	}
	return m.charIDs[b]
}

// abbreviate returns a word of a few bytes in that shorthand, or nil.
func (w *bpeWorker) abbreviate(word []byte) []byte {
	if w.takesBytes || w.shorthand == nil || w.shorthand.ids[markCode] == none {
		return nil
	}
	short := w.short[:0]
	for i := 0; i < len(word); i++ {
		b := word[i]
		if b >= utf8.RuneSelf {
			if string(word[i:min(i+len(Mark), len(word))]) != Mark {
				return nil
			}
			b, i = markCode, i+len(Mark)-1
		}
		short = append(short, b)
	}
	return short
}
