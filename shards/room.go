package shards

import (
	"fmt"
	"math"
	"os"
	"strconv"
	"sync"
	"syscall"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// memoryLimit is the machine's memory, or less in a container or a Slurm job.
var memoryLimit = sync.OnceValue(func() int64 {
	limit := uint64(math.MaxInt64)
	for _, provider := range []memlimit.Provider{memlimit.FromSystem, memlimit.FromCgroup} {
		if bytes, err := provider(); err == nil {
			limit = min(limit, bytes)
		}
	}
	return int64(limit)
})

// bytesSetting reads a size from the environment.
func bytesSetting(variable string, usual int64) (int64, error) {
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

// openFileLimit is how many files the process may have open.
var openFileLimit = sync.OnceValue(func() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return 1024
	}
	return int(min(limit.Cur, 1<<20))
})
