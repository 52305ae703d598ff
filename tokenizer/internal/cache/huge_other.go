//go:build !linux

package cache

func newBuckets(n int) []bucket { return make([]bucket, n) }
