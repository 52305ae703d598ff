package server

import (
	"cmp"
	"errors"
	"net"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// pollTime is longer than a trainer takes between two fetches that follow each other, as those of one
// optimizer step do.
const pollTime = 300 * time.Microsecond

// A polledSocket is read by a thread of its own, which polls for a moment before it blocks. Through
// Go's network poller a round trip wakes five threads, and that takes several times as long as a small fetch.
type polledSocket struct {
	file *os.File
	// pollers counts the threads that want to poll, over all sockets. Only the first may, so that a DataLoader's
	// workers keep their processors.
	pollers *atomic.Int32
}

// takeOver takes a socket out of Go's network poller: it keeps a duplicate, and closes the connection.
func takeOver(connection *net.UnixConn, pollers *atomic.Int32) (*polledSocket, error) {
	defer connection.Close()
	raw, err := connection.SyscallConn()
	if err != nil {
		return nil, err
	}
	var fd int
	var copyErr error
	err = raw.Control(func(own uintptr) { fd, copyErr = unix.FcntlInt(own, unix.F_DUPFD_CLOEXEC, 0) })
	if err = cmp.Or(err, copyErr); err != nil {
		return nil, err
	}
	// A file that blocks stays out of the network poller.
	if err := unix.SetNonblock(fd, false); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	// A large answer then waits less often for its reader. The system may allow less.
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUF, 4<<20)
	return &polledSocket{os.NewFile(uintptr(fd), "fetch"), pollers}, nil
}

func (s *polledSocket) Read(into []byte) (int, error) {
	if s.pollers.Add(1) == 1 && runtime.GOMAXPROCS(0) > 1 {
		watched := []unix.PollFd{{Fd: int32(s.file.Fd()), Events: unix.POLLIN}}
		for start := time.Now(); time.Since(start) < pollTime; {
			if ready, _ := unix.Poll(watched, 0); ready > 0 {
				break
			}
		}
	}
	s.pollers.Add(-1)
	return s.file.Read(into)
}

// interrupt ends any read or write in progress, which closing a file that blocks would not.
func (s *polledSocket) interrupt() {
	if raw, err := s.file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_RDWR) })
	}
}
