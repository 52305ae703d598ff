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
		l := newMixturePicker(make([]source, len(counts)), [][]int64{counts}, 1)
		// Each level of the tree is less than one row off.
		slack := float64(bits.Len(uint(len(counts) - 1)))
		seen := make([]int64, len(counts))
		var all, one drawer
		positions := make([]int64, l.rows)
		for i := range positions {
			positions[i] = int64(i)
		}
		l.drawAll(&all, positions, key(trial))
		for position, source := range all.sourceOf {
			l.drawAll(&one, positions[position:][:1], key(trial))
			if drawn := all.drawn[position]; drawn != seen[source] || one.sourceOf[0] != source || one.drawn[0] != drawn {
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
	l := newMixturePicker(make([]source, 3), [][]int64{counts}, 1)
	var d drawer
	l.drawAll(&d, []int64{l.rows - 1}, 5)
	if source, drawn := d.sourceOf[0], d.drawn[0]; drawn != counts[source]-1 {
		t.Fatalf("the last position is draw %d of source %d", drawn, source)
	}
}
