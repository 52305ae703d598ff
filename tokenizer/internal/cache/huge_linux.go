package cache

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// newTable asks for huge pages. Look-ups land anywhere in the table, and with
// small pages most would miss the TLB. If the kernel declines, they only run slower.
func newTable() *[buckets]bucket {
	const hugePage, size = 2 << 20, int(unsafe.Sizeof(bucket{}))
	room := make([]bucket, buckets+hugePage/size) // what alignment leaves over is never used
	table := (*[buckets]bucket)(room[int(-uintptr(unsafe.Pointer(&room[0]))%hugePage)/size:])
	_ = unix.Madvise(unsafe.Slice((*byte)(unsafe.Pointer(table)), buckets*size), unix.MADV_HUGEPAGE)
	return table
}
