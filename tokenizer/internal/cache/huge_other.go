//go:build !linux

package cache

func newTable() *[buckets]bucket { return new([buckets]bucket) }
