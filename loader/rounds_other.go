//go:build !amd64

package loader

const hasVectorRounds = false

func vectorRounds(_, _ *[permutationChunk]uint64, _ int, _ *[8]uint64, _, _ uint64) {}
