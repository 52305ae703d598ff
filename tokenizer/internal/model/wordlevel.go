package model

import "github.com/tokenfeed/tokenfeed/tokenizer/internal/cache"

// wordLevel looks a word up whole. A copy with the banned ids is its worker.
type wordLevel struct {
	*vocabulary
	banned IDSet
}

func parseWordLevel(o *options) (Model, error) {
	v, err := parseVocabulary(o)
	return wordLevel{vocabulary: v}, err
}

func (m wordLevel) NewWorker(banned IDSet, _ *cache.Cache) Worker {
	return wordLevel{m.vocabulary, banned}
}

func (m wordLevel) Append(dst []uint32, word []byte) ([]uint32, error) {
	if id := m.find(word, m.banned); id != none {
		return append(dst, id), nil
	}
	return m.appendUnknown(dst, word)
}
