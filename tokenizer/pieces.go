package tokenizer

import (
	"slices"
	"strconv"

	"github.com/tokenfeed/tokenfeed/tokenizer/internal/bytelevel"
	"github.com/tokenfeed/tokenfeed/tokenizer/internal/normalize"
	"github.com/tokenfeed/tokenfeed/tokenizer/internal/split"
)

// Piece returns a token with the bytes that it stands for in place of their
// spelling, so it may be part of a character. Marks such as "##" and "▁" stay.
// fallback is whether the token is one of <0x00> to <0xFF>.
func (t *Tokenizer) Piece(id uint32) (piece string, fallback bool) {
	token, _ := t.Token(id)
	if b, isByte := fallbackByte(token); isByte {
		return string([]byte{b}), true
	}
	if t.spellsBytes && t.added.byID[id] == nil {
		if text, ok := bytelevel.Read(nil, token); ok {
			return string(text), false
		}
	}
	return token, false
}

func fallbackByte(token string) (byte, bool) {
	if len(token) != len("<0x00>") || token[:3] != "<0x" || token[5] != '>' {
		return 0, false
	}
	b, err := strconv.ParseUint(token[3:5], 16, 8)
	return byte(b), err == nil
}

func spellsBytes(normalizers []normalize.Normalizer, steps []split.Step) bool {
	spells := func(n normalize.Normalizer) bool {
		_, is := n.(normalize.ByteLevel)
		return is
	}
	return slices.ContainsFunc(normalizers, spells) || slices.ContainsFunc(steps, func(s split.Step) bool { return spells(s.Rewrite) })
}
