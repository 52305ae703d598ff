package loader

import "golang.org/x/sys/cpu"

// runRounds may also change the numbers that follow the first count.
func (p *permutation) runRounds(lows, highs *[permutationChunk]uint64, count int, lowMask, highMask uint64) {
	// One vector's rounds wait for each other, so a few numbers are done sooner one by one.
	if count < 4 || !cpu.X86.HasAVX512DQ {
		p.runRoundsInGo(lows[:count], highs[:count], lowMask, highMask)
		return
	}
	runRoundsAVX512(&p.rounds, lows, highs, count, lowMask, highMask)
}

// runRoundsAVX512 takes eight numbers at a time.
//
//go:noescape
func runRoundsAVX512(rounds *[8]uint64, lows, highs *[permutationChunk]uint64, count int, lowMask, highMask uint64)
