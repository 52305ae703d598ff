package loader

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestRoundsAgreeWithPlainGo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for width := range 63 {
		for count := 1; count <= permutationChunk; count++ {
			p := newPermutation(1<<width, key(random.Uint64()))
			lowMask, highMask := uint64(1)<<p.lowBits-1, uint64(1)<<p.highBits-1
			var lows, highs [permutationChunk]uint64
			for i := range lows {
				lows[i], highs[i] = random.Uint64()&lowMask, random.Uint64()&highMask
			}
			wantLows, wantHighs := slices.Clone(lows[:count]), slices.Clone(highs[:count])
			p.runRoundsInGo(wantLows, wantHighs, lowMask, highMask)
			p.runRounds(&lows, &highs, count, lowMask, highMask)
			if !slices.Equal(lows[:count], wantLows) || !slices.Equal(highs[:count], wantHighs) {
				t.Fatalf("%d numbers of %d bits differ", count, width)
			}
		}
	}
}
