//go:build !amd64

package records

func skipPlainBlocks([]byte) int { return 0 }
