package loader

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestEachSourceIsDrawnInOrderAndNeverFarFromItsWeight(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for trial := range 60 {
		counts := make([]int64, 1+random.IntN(100))
		for i := range counts {
			counts[i] = 1 + random.Int64N(1+random.Int64N(200))
		}
		l := newMixtureLayout(make([]source, len(counts)), [][]int64{counts})
		// Each level of the tree is less than one row off.
		slack := float64(bits.Len(uint(len(counts) - 1)))
		seen := make([]int64, len(counts))
		for position := range l.rows {
			source, drawn := l.phases[0].draw(position, key(trial))
			if drawn != seen[source] {
				t.Fatalf("position %d is draw %d of source %d, want %d", position, drawn, source, seen[source])
			}
			seen[source]++
			if ideal := float64(position+1) * float64(counts[source]) / float64(l.rows); math.Abs(float64(seen[source])-ideal) > slack {
				t.Fatalf("source %d of %d has %d rows at %d, and its weight says %.1f", source, len(counts), seen[source], position, ideal)
			}
		}
		if !slices.Equal(seen, counts) {
			t.Fatalf("drew %v, want %v", seen, counts)
		}
	}
}

func TestAHugeMixtureDoesNotOverflow(t *testing.T) {
	counts := []int64{maxMixtureRows/2 - 7, maxMixtureRows / 2, 7}
	l := newMixtureLayout(make([]source, 3), [][]int64{counts})
	if source, drawn := l.phases[0].draw(l.rows-1, 5); drawn != counts[source]-1 {
		t.Fatalf("the last position is draw %d of source %d", drawn, source)
	}
}
