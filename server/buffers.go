package server

import (
	"context"
	"math/bits"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	minBuffer = 32 << 10
	// messageBytes is the size at which a message costs least for each byte.
	messageBytes = 1 << 20
	// With more than a crowd of streams, messages are smaller: that costs less memory and no speed.
	crowd               = 32
	crowdedMessageBytes = 544 << 10
	maxWait             = 20 * time.Second
)

// buffers lends the memory in which batches wait for the network, within one budget.
type buffers struct {
	budget, processors int
	room               *semaphore.Weighted
	pools              sync.Map // of *sync.Pool, by size

	mu     sync.Mutex
	used   int
	leases map[*byte]*lease
}

// A lease lasts until gRPC has sent the buffer, or is found to have dropped it.
type lease struct {
	data     []byte
	returned chan struct{}
	// abandon ends the lease, but leaves the buffer to the garbage collector.
	abandon func()
	unwatch func() bool
}

func newBuffers(budget int) *buffers {
	return &buffers{budget: budget, processors: runtime.GOMAXPROCS(0), room: semaphore.NewWeighted(int64(budget)), leases: map[*byte]*lease{}}
}

// share is the size of message that one stream should use now. Paused clients hold what they were
// last given, so each newcomer gets less, and the budget lasts for many. A stream may prepare a
// message while its last is being sent only if overlap is set, which pays while processors idle.
func (b *buffers) share(streams int) (size int, overlap bool) {
	if size = messageBytes; streams > crowd {
		size = crowdedMessageBytes
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return min(size, (b.budget-b.used)/128), b.used < b.budget/4 && streams <= b.processors
}

func (b *buffers) inUse() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used
}

// borrow waits for a buffer of at least this size.
func (b *buffers) borrow(ctx context.Context, size int) (*lease, error) {
	if size > b.budget {
		return nil, status.Errorf(codes.InvalidArgument, "one batch takes %d MB, and the server holds at most %d MB of batches\n"+
			"hint: lower batch_size or max_length, or run \"tokenfeed serve\" with a larger --buffer-mb", size>>20+1, b.budget>>20)
	}
	// Sizes are rounded up to four steps in each doubling, so that buffers can be reused.
	size = max(size, minBuffer)
	step := 1 << (bits.Len(uint(size)) - 3)
	size = min((size+step-1)/step*step, b.budget)
	if !b.room.TryAcquire(int64(size)) {
		waiting, cancel := context.WithTimeout(ctx, maxWait)
		defer cancel()
		if b.room.Acquire(waiting, int64(size)) != nil {
			return nil, status.Errorf(codes.ResourceExhausted, "the server's %d MB for batches are all held by other streams\nhint: give \"tokenfeed serve\" a larger --buffer-mb", b.budget>>20)
		}
	}
	l := &lease{data: *b.Get(size), returned: make(chan struct{})}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.used += size
	b.leases[&l.data[0]] = l
	l.abandon = func() { b.end(&l.data[0], l) }
	l.unwatch = context.AfterFunc(connectionOf(ctx), l.abandon)
	callOf(ctx).latest = l
	return l, nil
}

// end gives the budget back. If only is set, a later lease of the same buffer is left alone.
func (b *buffers) end(start *byte, only *lease) *lease {
	b.mu.Lock()
	defer b.mu.Unlock()
	l := b.leases[start]
	if l == nil || only != nil && l != only {
		return nil
	}
	delete(b.leases, start)
	b.used -= len(l.data)
	b.room.Release(int64(len(l.data)))
	l.unwatch()
	close(l.returned)
	return l
}

func (b *buffers) pool(size int) *sync.Pool {
	pool, ok := b.pools.Load(size)
	if !ok {
		pool, _ = b.pools.LoadOrStore(size, &sync.Pool{New: func() any { return new(make([]byte, size)) }})
	}
	return pool.(*sync.Pool)
}

// Get and Put make buffers a pool in gRPC's eyes.
func (b *buffers) Get(size int) *[]byte { return b.pool(size).Get().(*[]byte) }

// Put ends the lease of a buffer that nobody reads any more.
func (b *buffers) Put(data *[]byte) {
	if l := b.end(unsafe.SliceData(*data), nil); l != nil {
		b.pool(len(l.data)).Put(new(l.data))
	}
}
