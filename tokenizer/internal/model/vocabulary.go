package model

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/buger/jsonparser"

	"github.com/tokenfeed/tokenfeed/tokenizer/internal/spec"
	"github.com/tokenfeed/tokenfeed/tokenizer/internal/trie"
)

// Ids are short enough that two of them and a rank make one machine word.
const (
	idBits = 21
	maxID  = 1<<idBits - 2
)

// none stands for a token that the vocabulary lacks.
const none = ^uint32(0)

// A Vocabulary is a model's tokens, without the added ones.
type Vocabulary struct {
	ids     map[string]uint32
	tokens  []string
	count   int
	unknown uint32
	aliased bool // some id has several tokens
}

// Vocabulary lets a model that embeds v implement Model.
func (v *Vocabulary) Vocabulary() *Vocabulary { return v }

// ID returns the id of a token.
func (v *Vocabulary) ID(token string) (uint32, bool) {
	id, ok := v.ids[token]
	return id, ok
}

// Token returns the token with an id.
func (v *Vocabulary) Token(id uint32) (string, bool) {
	if int(id) >= len(v.tokens) {
		return "", false
	}
	if v.tokens[id] == "" {
		return "", v.find(nil, nil) == id
	}
	return v.tokens[id], true
}

// Size is the largest id plus one.
func (v *Vocabulary) Size() int { return len(v.tokens) }

// Count is the number of tokens, at which added tokens start.
func (v *Vocabulary) Count() int { return v.count }

// Unknown returns the id that the model gives to text it cannot spell.
func (v *Vocabulary) Unknown() (uint32, bool) { return v.unknown, v.unknown != none }

// find returns the id of a token, or none.
func (v *Vocabulary) find(token []byte, banned IDSet) uint32 {
	if id, ok := v.ids[string(token)]; ok && !banned.Has(id) {
		return id
	}
	return none
}

func (v *Vocabulary) appendUnknown(dst []uint32, word []byte) ([]uint32, error) {
	if v.unknown == none {
		return dst, fmt.Errorf("the tokenizer cannot spell %.40q, and its vocabulary has no unknown token\n"+
			"hint: add the model's unknown token to the vocab in tokenizer.json, or leave this text out", word)
	}
	return append(dst, v.unknown), nil
}

func newVocabulary(vocabJSON []byte) *Vocabulary {
	const bytesPerToken = 24 // a guess, which only saves growing the map
	return &Vocabulary{ids: make(map[string]uint32, len(vocabJSON)/bytesPerToken), unknown: none}
}

func (v *Vocabulary) add(token string, id uint64) error {
	if id > maxID {
		return fmt.Errorf("the id %d of %q is above the limit of %d", id, token, maxID)
	}
	for int(id) >= len(v.tokens) {
		v.tokens = append(v.tokens, "")
	}
	v.aliased = v.aliased || v.tokens[id] != ""
	v.ids[token], v.tokens[id] = uint32(id), token
	return nil
}

// parseVocabulary reads a vocab that maps tokens to ids.
func parseVocabulary(o *options) (*Vocabulary, error) {
	v := newVocabulary(o.vocab)
	err := jsonparser.ObjectEach(o.vocab, func(token, value []byte, kind jsonparser.ValueType, _ int) error {
		id, err := strconv.ParseUint(string(value), 10, 64)
		if err != nil || kind != jsonparser.Number {
			return errors.New(strconv.Quote(string(token)) + " has no whole number for its id")
		}
		return v.add(string(token), id)
	})
	if err != nil {
		return nil, spec.Damaged("the model's vocab is malformed: %w", err)
	}
	v.count = len(v.ids)
	if o.UnknownToken != nil {
		v.unknown = v.find([]byte(*o.UnknownToken), nil)
	}
	return v, nil
}

func (v *Vocabulary) trie() trie.Trie {
	entries := make([]trie.Entry, 0, len(v.ids))
	for token, id := range v.ids {
		entries = append(entries, trie.Entry{Key: token, Value: id})
	}
	return trie.New(entries)
}

// byteTokens are the ids of <0x00> to <0xFF>, or nil without byte fallback.
type byteTokens []uint32

func (v *Vocabulary) byteTokens(o *options) (ids byteTokens) {
	for b := 0; o.ByteFallback && b < 256; b++ {
		ids = append(ids, v.find(fmt.Appendf(nil, "<0x%02X>", b), nil))
	}
	return ids
}

// spell appends a token for each byte of text, or none if any is missing.
func (ids byteTokens) spell(dst []uint32, text []byte) ([]uint32, bool) {
	start := len(dst)
	for _, b := range text {
		if ids == nil || ids[b] == none {
			return dst[:start], false
		}
		dst = append(dst, ids[b])
	}
	return dst, true
}
