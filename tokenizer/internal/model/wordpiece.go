package model

import (
	"unicode/utf8"

	"github.com/tokenfeed/tokenfeed/tokenizer/internal/cache"
	"github.com/tokenfeed/tokenfeed/tokenizer/internal/spec"
	"github.com/tokenfeed/tokenfeed/tokenizer/internal/trie"
)

// wordPiece takes the longest token again and again. It needs no scratch
// memory, so a copy with the banned ids is its worker.
type wordPiece struct {
	*vocabulary
	tokens    trie.Trie
	inner     trie.Node // the tokens that continue a word
	continues bool      // there are some
	maxChars  int
	banned    IDSet
}

// vocabulary is the name that models embed a Vocabulary under, so that the
// field does not hide the method.
type vocabulary = Vocabulary

func parseWordPiece(o *options) (Model, error) {
	if o.Prefix == nil || o.MaxChars == nil {
		return nil, spec.Damaged("the WordPiece model lacks continuing_subword_prefix or max_input_chars_per_word")
	}
	v, err := parseVocabulary(o)
	if err != nil {
		return nil, err
	}
	m := &wordPiece{vocabulary: v, tokens: v.trie(), inner: trie.Root, continues: true, maxChars: *o.MaxChars}
	for i := 0; i < len(*o.Prefix) && m.continues; i++ {
		m.inner, m.continues = m.tokens.Child(m.inner, (*o.Prefix)[i])
	}
	return m, nil
}

func (m wordPiece) NewWorker(banned IDSet, _ *cache.Cache) Worker {
	m.banned = banned
	return &m
}

func (m *wordPiece) Append(dst []uint32, word []byte) ([]uint32, error) {
	if len(word) > m.maxChars && utf8.RuneCount(word) > m.maxChars {
		return m.appendUnknown(dst, word)
	}
	start, root := len(dst), trie.Root
	for rest := word; len(rest) > 0; root = m.inner {
		longest, length := none, 0
		var ok bool
		for i, node := 0, root; i < len(rest); i++ {
			if node, ok = m.tokens.Child(node, rest[i]); !ok {
				break
			}
			if id, ok := m.tokens.Value(node); ok && !m.banned.Has(id) {
				longest, length = id, i+1
			}
		}
		if length == 0 || length < len(rest) && !m.continues {
			return m.appendUnknown(dst[:start], word)
		}
		dst, rest = append(dst, longest), rest[length:]
	}
	return dst, nil
}
