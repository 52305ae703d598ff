// Package score measures how well a tokenizer suits a text. It opens no files.
package score

import (
	"bytes"
	"unicode"
	"unicode/utf8"

	"github.com/tokenfeed/tokenfeed/tokenizer"
)

// Size is how much text was scored.
type Size struct {
	Documents int64 `json:"documents"`
	Words     int64 `json:"words"`
	Bytes     int64 `json:"bytes"`
}

// A Score is for text alone, with no template. Rates are shares of the tokens.
type Score struct {
	Tokens int64 `json:"tokens"`
	// Fertility is tokens a word.
	Fertility        float64 `json:"fertility"`
	BytesPerToken    float64 `json:"bytes_per_token"`
	UnknownRate      float64 `json:"unknown_rate"`
	ByteFallbackRate float64 `json:"byte_fallback_rate"`
	// PartialRate counts the tokens that start or end inside a character.
	PartialRate    float64 `json:"partial_rate"`
	VocabSize      int     `json:"vocab_size"`
	DistinctTokens int     `json:"distinct_tokens"`
	VocabUse       float64 `json:"vocab_use"`
}

// A Tally counts the tokens that each of some tokenizers makes of the same texts. It is for one goroutine.
type Tally struct {
	Size
	counters []counter
	ids      []uint32
	spaced   []byte
}

type counter struct {
	tokenizer *tokenizer.Tokenizer
	encoder   *tokenizer.Encoder
	counts    []int64 // by id
}

// NewTally returns an empty tally. The text of a special token counts as text, as in a build.
func NewTally(tokenizers ...*tokenizer.Tokenizer) *Tally {
	t := new(Tally)
	for _, one := range tokenizers {
		t.counters = append(t.counters, counter{tokenizer: one, counts: make([]int64, one.Size())})
	}
	return t
}

// Text counts a document that has so many words.
func (t *Tally) Text(text []byte, words int) error {
	return t.count(text, 1, Size{1, int64(words), int64(len(text))})
}

// Word counts an entry of a frequency list as running text has it: after
// another word and a space, if its script has spaces.
func (t *Tally) Word(word []byte, count int64) error {
	if !tokenizer.FollowsSpace(word) {
		return t.count(word, count, Size{1, count, count * int64(len(word))})
	}
	// Some tokenizers put a space before every text, so one cannot just be added.
	t.spaced = append(append(t.spaced[:0], "a "...), word...)
	if err := t.count(t.spaced, count, Size{1, count, count * int64(len(word)+1)}); err != nil {
		return err
	}
	return t.count(t.spaced[:1], -count, Size{})
}

func (t *Tally) count(text []byte, weight int64, size Size) (err error) {
	for i := range t.counters {
		c := &t.counters[i]
		if c.encoder == nil {
			c.encoder = c.tokenizer.NewEncoder(false)
		}
		if t.ids, err = c.encoder.Append(t.ids[:0], text); err != nil {
			return err
		}
		for _, id := range t.ids {
			c.counts[id] += weight
		}
	}
	t.add(size)
	return nil
}

func (s *Size) add(other Size) {
	s.Documents += other.Documents
	s.Words += other.Words
	s.Bytes += other.Bytes
}

// Take moves the counts of another tally, of the same tokenizers, into t.
func (t *Tally) Take(other *Tally) {
	t.add(other.Size)
	other.Size = Size{}
	for i, c := range other.counters {
		for id, count := range c.counts {
			t.counters[i].counts[id] += count
		}
		clear(c.counts)
	}
}

// Scores has one for each tokenizer.
func (t *Tally) Scores() (scores []Score) {
	for _, c := range t.counters {
		s := Score{VocabSize: len(c.counts)}
		var unknown, fallback, partial int64
		if id := c.tokenizer.Special().Unknown; id != nil {
			unknown = c.counts[*id]
		}
		for id, count := range c.counts {
			if s.Tokens += count; count <= 0 {
				continue
			}
			s.DistinctTokens++
			piece, isByte := c.tokenizer.Piece(uint32(id))
			if isByte {
				fallback += count
			}
			if !utf8.ValidString(piece) {
				partial += count
			}
		}
		s.Fertility, s.BytesPerToken = ratio(s.Tokens, t.Words), ratio(t.Bytes, s.Tokens)
		s.UnknownRate, s.ByteFallbackRate, s.PartialRate = ratio(unknown, s.Tokens), ratio(fallback, s.Tokens), ratio(partial, s.Tokens)
		s.VocabUse = ratio(int64(s.DistinctTokens), int64(s.VocabSize))
		scores = append(scores, s)
	}
	return scores
}

// Parity is how many times the tokens of a reference its translation takes.
func Parity(translation, reference Score) float64 { return ratio(translation.Tokens, reference.Tokens) }

func ratio(a, b int64) float64 {
	if b == 0 {
		return 0
	}
	return float64(a) / float64(b)
}

// SpacedWords counts what lies between white space.
func SpacedWords(text []byte) (words int) {
	for range bytes.FieldsFuncSeq(text, unicode.IsSpace) {
		words++
	}
	return words
}
