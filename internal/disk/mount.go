package disk

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"
)

// These are variables so that a test can stand in for a cluster.
var (
	// Host names this machine.
	Host = func() string {
		name, _ := os.Hostname()
		return name
	}
	// IsShared reports whether other hosts may reach a path: it is on no file system that is known to be local.
	IsShared = func(path string) bool { return !isLocal(path) }
	// Flock is flock(2).
	Flock = func(file *os.File, how int) error {
		err := syscall.Flock(int(file.Fd()), how)
		for errors.Is(err, syscall.EINTR) {
			err = syscall.Flock(int(file.Fd()), how)
		}
		return err
	}
)

var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(id)
})

// mountOf is the same only for processes that are sure to see one another's flocks on a file. Two hosts may have
// one name, and two containers on a host may each mount the file system for itself.
func mountOf(file *os.File) string {
	var info syscall.Stat_t
	_ = syscall.Fstat(int(file.Fd()), &info)
	return fmt.Sprintf("%s %s %d", Host(), bootID(), info.Dev)
}

// IsOutage reports whether err is one that a network file system gives while it has lost its server.
func IsOutage(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	return slices.Contains([]syscall.Errno{
		syscall.EIO, syscall.ESTALE, syscall.ETIMEDOUT, syscall.ENOTCONN, syscall.ECONNABORTED, syscall.ESHUTDOWN,
		syscall.EHOSTDOWN, syscall.EHOSTUNREACH,
	}, errno)
}
