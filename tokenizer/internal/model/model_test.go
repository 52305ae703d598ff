package model

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tokenfeed/tokenfeed/tokenizer/internal/cache"
)

func Example() {
	m, _ := Parse([]byte(`{"vocab": {"l": 0, "o": 1, "w": 2, "lo": 3}, "merges": ["l o"]}`))
	fmt.Println(m.NewWorker(nil, cache.New()).Append(nil, []byte("low")))
	// Output: [3 2] <nil>
}

// mergeByDefinition is BPE as it is described, at any cost.
func mergeByDefinition(merges []merge, symbols []uint32) []uint32 {
	for symbols = slices.Clone(symbols); ; {
		best, at := -1, 0
		for i := range len(symbols) - 1 {
			for rank, m := range slices.Backward(merges) {
				if m.left == symbols[i] && m.right == symbols[i+1] {
					if best < 0 || rank < best {
						best, at = rank, i
					}
					break
				}
			}
		}
		if best < 0 {
			return symbols
		}
		symbols = slices.Replace(symbols, at, at+2, merges[best].result)
	}
}

// The merges repeat and come in any order, as no trainer would write them.
func TestAllWaysOfMergingAgree(t *testing.T) {
	rng, windowed := rand.New(rand.NewPCG(1, 2)), 0
	for range 1000 {
		const letters = 3
		var merges []merge
		for id := uint32(letters); len(merges) < 30; id++ {
			merges = append(merges, merge{rng.Uint32N(1 + rng.Uint32N(id)), rng.Uint32N(1 + rng.Uint32N(id)), id})
		}
		rng.Shuffle(rng.IntN(len(merges)), func(i, j int) { merges[i], merges[j] = merges[j], merges[i] })
		symbols := make([]uint32, 1+rng.IntN(2*fewSymbols))
		for i := range symbols {
			symbols[i] = rng.Uint32N(letters)
		}
		m, want := merger{table: newMergeTable(merges)}, mergeByDefinition(merges, symbols)
		if got := m.merge(nil, symbols); !slices.Equal(got, want) {
			t.Fatalf("%v merges %v into %v, want %v", merges, symbols, got, want)
		}
		if got, ok := m.mergeInWindows(nil, symbols, 8+rng.IntN(40)); ok {
			if windowed++; !slices.Equal(got, want) {
				t.Fatalf("in windows, %v merges %v into %v, want %v", merges, symbols, got, want)
			}
		}
	}
	if windowed < 100 || windowed == 1000 {
		t.Errorf("small windows did for %d words of 1000, so one outcome is untested", windowed)
	}
}

func TestScoresAreRoundedAsInRust(t *testing.T) {
	for number, want := range map[string]float64{
		"0": 0, "-2.5": -2.5, "-1e2": -100, "25E-1": 2.5, "-3.14159265358979323846264338": -3.141592653589793,
		"-13.602389335632324": -13602389335632324.0 / float64(1e15), "1e-400": 0,
	} {
		if got := parseScore([]byte(number)); got != want {
			t.Errorf("%s is read as %v", number, got)
		}
	}
}
