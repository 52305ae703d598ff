package cache

import (
	"errors"
	"os"
	"syscall"
)

// HoldList keeps eviction from a list for as long as this opening of it is mapped. Unlinking a mapped list would
// free no space, and the next rank would make a copy of its own.
func HoldList(file *os.File) { _ = syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) }

func isListHeld(path string) bool {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	return errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

// markHeldLists marks the lists that are in use, and returns by how much they pass half of the room. That excess
// is not made up for, or a run with large lists could keep no downloads.
func markHeldLists(items []Item, room int64) (excess int64) {
	var held int64
	for i := range items {
		if item := &items[i]; item.Kind == KindList && isListHeld(item.Path) {
			item.InUse = true
			held += item.Bytes
		}
	}
	return max(held-room/2, 0)
}
