package disk

import (
	"io/fs"
	"syscall"
	"time"
)

// AccessTime is when a file was last read, or marked so.
func AccessTime(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Atimespec.Unix())
}
