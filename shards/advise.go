package shards

import (
	"os"

	"golang.org/x/sys/unix"
)

// Advice only changes speed, so its errors are ignored.

// adviseRandom stops the kernel from reading around each fault: the reader asks for just what it needs.
func adviseRandom(data []byte) { _ = unix.Madvise(data, unix.MADV_RANDOM) }

// adviseSoon starts reading data[start:end] from the disk, and does not wait.
func adviseSoon(data []byte, start, end int64) {
	// Linux reads at most a device's read-ahead size for one call, and this is the usual least.
	const step = 128 << 10
	for start = pageStart(start); start < end; start += step {
		_ = unix.Madvise(data[start:min(start+step, end)], unix.MADV_WILLNEED)
	}
}

func pageStart(offset int64) int64 { return offset &^ int64(os.Getpagesize()-1) }

// diskWaits grows whenever this thread, or on macOS this process, reads from a disk.
func diskWaits() int64 {
	var usage unix.Rusage
	_ = unix.Getrusage(usageScope, &usage)
	return usage.Majflt + usage.Inblock
}
