package loader

import "golang.org/x/sys/cpu"

var hasVectorRounds = cpu.X86.HasAVX512F && cpu.X86.HasAVX512DQ

// vectorRounds is [permutation.plainRounds] for eight numbers at a time. It also works on the
// entries from count up to the next multiple of eight.
//
//go:noescape
func vectorRounds(lows, highs *[permutationChunk]uint64, count int, rounds *[8]uint64, lowMask, highMask uint64)
