// Package disktest stands in for a file system that hosts share.
package disktest

import (
	"os"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/tokenfeed/tokenfeed/internal/disk"
)

// EachMount runs a test for each way that flock behaves between hosts. The test calls on to say which host makes
// the calls that follow.
func EachMount(t *testing.T, test func(t *testing.T, on func(host string))) {
	host, isShared, flock := disk.Host, disk.IsShared, disk.Flock
	defer func() { disk.Host, disk.IsShared, disk.Flock = host, isShared, flock }()
	var current atomic.Value
	disk.Host = func() string { return current.Load().(string) }
	disk.IsShared = func(string) bool { return true }
	for name, mounted := range map[string]func(*os.File, int) error{
		"flock": flock,
		// This is Lustre's name for what NFS calls nolock: no host sees another's lock.
		"localflock": func(*os.File, int) error { return nil },
		"noflock":    func(*os.File, int) error { return syscall.ENOSYS },
		// Cray's DVS gives an error of the kernel's own, which has no name in programs.
		"dvs": func(*os.File, int) error { return syscall.Errno(524) },
	} {
		disk.Flock = mounted
		t.Run(name, func(t *testing.T) {
			test(t, func(host string) { current.Store(host) })
		})
	}
}
