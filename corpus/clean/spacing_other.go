//go:build !amd64

package clean

func skipPlainBlocks([]byte) int { return 0 }
