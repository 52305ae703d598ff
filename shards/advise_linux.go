package shards

import "golang.org/x/sys/unix"

const usageScope = unix.RUSAGE_THREAD

// awaitPages waits for the disk in a system call. Waiting in a page fault would hold one of Go's
// few processors, and stall health checks and other streams.
func awaitPages(data []byte, start, end int64) {
	_ = unix.Madvise(data[pageStart(start):end], unix.MADV_POPULATE_READ)
}

// adviseHuge asks for huge pages, which spare shuffled reads most of their TLB misses.
func adviseHuge(data []byte) { _ = unix.Madvise(data, unix.MADV_HUGEPAGE) }
