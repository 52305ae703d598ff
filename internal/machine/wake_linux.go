package machine

import "golang.org/x/sys/unix"

// WakeWhenOrphaned has the kernel resume this process, should it be stopped, when its parent ends. A signal that
// kills would not do, since it is also sent when only the thread that started this process ends.
func WakeWhenOrphaned() { _ = unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGCONT), 0, 0, 0) }
