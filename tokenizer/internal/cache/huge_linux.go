package cache

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// newBuckets asks for huge pages. Look-ups land anywhere in the table, and with
// small pages most would miss the TLB. If the kernel declines, they only run slower.
func newBuckets(n int) []bucket {
	const hugePage, size = 2 << 20, int(unsafe.Sizeof(bucket{}))
	buckets := make([]bucket, n+hugePage/size) // what alignment leaves over is never touched
	skip := int(-uintptr(unsafe.Pointer(&buckets[0]))%hugePage) / size
	buckets = buckets[skip : skip+n]
	_ = unix.Madvise(unsafe.Slice((*byte)(unsafe.Pointer(&buckets[0])), n*size), unix.MADV_HUGEPAGE)
	return buckets
}
