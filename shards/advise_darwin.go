package shards

import "golang.org/x/sys/unix"

const usageScope = unix.RUSAGE_SELF

// awaitPages does nothing: macOS has no call that waits for mapped pages.
func awaitPages([]byte, int64, int64) {}

func adviseHuge([]byte) {}
