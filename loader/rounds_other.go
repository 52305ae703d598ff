//go:build !amd64

package loader

func (p *permutation) runRounds(lows, highs *[permutationChunk]uint64, count int, lowMask, highMask uint64) {
	p.runRoundsInGo(lows[:count], highs[:count], lowMask, highMask)
}
