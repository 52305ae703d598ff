package cache

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tokenfeed/tokenfeed/tokenizer/internal/pattern"
)

// spelling has an id for every step bytes of a word, and counts its calls.
type spelling struct{ step, calls int }

func (s *spelling) Append(dst []uint32, word []byte) ([]uint32, error) {
	s.calls++
	for part := range slices.Chunk(word, s.step) {
		id := uint32(len(part))
		for _, b := range part {
			id = id*31 + uint32(b)
		}
		dst = append(dst, id)
	}
	return dst, nil
}

func Example() {
	source := &spelling{step: 1}
	ids, _ := New().Append(nil, []byte("abab"), []pattern.Span{{Start: 0, End: 2}, {Start: 2, End: 4}}, source)
	fmt.Println(ids, source.calls)
	// Output: [128 129 128 129] 1
}

// There are more words than the table holds, and the overflow fills many times.
func TestCacheNeverChangesIDs(t *testing.T) {
	rng, c := rand.New(rand.NewPCG(1, 2)), New()
	whole, parts := &spelling{step: 3}, &spelling{step: 2}
	for range 3000 {
		var text []byte
		var words []pattern.Span
		var want []uint32
		for range 300 {
			n := rng.IntN(1 << rng.IntN(24))
			word := fmt.Appendf(nil, "%x%s", n, strings.Repeat("\x00", rng.IntN(1<<rng.IntN(9))))
			words = append(words, pattern.Span{Start: uint32(len(text)), End: uint32(len(text) + len(word))})
			text = append(text, word...)
			want, _ = (&spelling{step: 3}).Append(want, word)
		}
		if got, _ := c.Append(nil, slices.Clip(text), words, whole); !slices.Equal(got, want) {
			t.Fatalf("wrong ids for %q", text)
		}
		first := text[:words[0].End]
		got, _ := c.AppendPart(nil, first, parts)
		if want, _ = parts.Append(nil, first); !slices.Equal(got, want) {
			t.Fatalf("wrong ids for the part %q", first)
		}
	}
	if whole.calls > 3000*300*3/4 {
		t.Errorf("%d words missed the cache", whole.calls)
	}
}
