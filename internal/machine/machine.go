// Package machine says how much memory, how many open files and how many processors this process may use.
// It also keeps a stopped process from outliving its parent.
package machine

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"strconv"
	"sync"
	"syscall"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"golang.org/x/sync/errgroup"
)

// MemoryLimit is the machine's memory, or less in a container or a Slurm job.
var MemoryLimit = sync.OnceValue(func() int64 {
	limit := uint64(math.MaxInt64)
	for _, provider := range []memlimit.Provider{memlimit.FromSystem, memlimit.FromCgroup} {
		if bytes, err := provider(); err == nil {
			limit = min(limit, bytes)
		}
	}
	return int64(limit)
})

// BytesSetting reads a size from the environment.
func BytesSetting(variable string, usual int64) (int64, error) {
	text := os.Getenv(variable)
	if text == "" {
		return usual, nil
	}
	size, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0, fmt.Errorf("%s is %q\nhint: give a whole number of bytes", variable, text)
	}
	return int64(size), nil
}

// OpenFileLimit is how many files the process may have open.
var OpenFileLimit = sync.OnceValue(func() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return 1024
	}
	return int(min(limit.Cur, 1<<20))
})

// InParallel shares the numbers below count among the processors, if they are enough to pay for that.
func InParallel(count int, work func(first, end int) error) error {
	const leastEach, mostWorkers = 32, 16
	workers := min(runtime.GOMAXPROCS(0), count/leastEach, mostWorkers)
	if workers < 2 {
		return work(0, count)
	}
	var group errgroup.Group
	for i := 1; i < workers; i++ {
		group.Go(func() error { return work(i*count/workers, (i+1)*count/workers) })
	}
	err := work(0, count/workers)
	if otherErr := group.Wait(); err == nil {
		err = otherErr
	}
	return err
}

// HugePageSize is the size of a huge page on Linux, and a good size for one read or write anywhere.
const HugePageSize = 2 << 20
