package cache

import (
	"os"
	"syscall"

	"github.com/tokenfeed/tokenfeed/internal/disk"
)

// HoldList keeps eviction from a list for as long as this opening of it is mapped. Unlinking a mapped list would
// free no space, and the next rank would make a copy of its own.
func HoldList(file *os.File) { _ = disk.Flock(file, syscall.LOCK_SH|syscall.LOCK_NB) }

// markHeldLists marks the lists that are in use, and returns by how much they pass half of the room. That excess
// is not made up for, or a run with large lists could keep no downloads.
func markHeldLists(items []Item, room int64) (excess int64) {
	var held int64
	for i := range items {
		if item := &items[i]; item.Kind == KindList && disk.IsFlocked(item.Path) {
			item.InUse = true
			held += item.Bytes
		}
	}
	return max(held-room/2, 0)
}
