package server

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// newSharedFile makes memory that only this user's processes can open, through /proc. Its size is
// sealed, so that neither side can make the other fault.
func newSharedFile(size int64) (*os.File, error) {
	fd, err := unix.MemfdCreate("tokenfeed", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "tokenfeed")
	if err := errors.Join(file.Chmod(0o600), file.Truncate(size)); err != nil {
		return file, err
	}
	_, err = unix.FcntlInt(file.Fd(), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW|unix.F_SEAL_SEAL)
	return file, err
}
