package shards

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// A stamp is what the file system says of a file's state.
type stamp struct {
	size, modified, changed int64
	inode                   uint64
}

// sameContent leaves out the change time, which a new owner, mode or hard link also moves.
func (s stamp) sameContent(other stamp) bool {
	return s.size == other.size && s.modified == other.modified && s.inode == other.inode
}

func stampOfPath(path string) (stamp, error) {
	return takeStamp(path, func(info *unix.Stat_t) error { return unix.Stat(path, info) })
}

func stampOfFile(f *os.File) (stamp, error) {
	return takeStamp(f.Name(), func(info *unix.Stat_t) error { return unix.Fstat(int(f.Fd()), info) })
}

func takeStamp(path string, stat func(*unix.Stat_t) error) (stamp, error) {
	var info unix.Stat_t
	err := stat(&info)
	for err == unix.EINTR { //nolint:errorlint // a bare errno
		err = stat(&info)
	}
	if err != nil {
		return stamp{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	return stamp{size: info.Size, modified: info.Mtim.Nano(), changed: info.Ctim.Nano(), inode: info.Ino}, nil
}
