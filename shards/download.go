package shards

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"
)

const (
	requestChunks = hugePageSize >> chunkShift
	// One call has at most this many bytes on their way. A request counts as at least leastRequest.
	callBytes, leastRequest = 16 << 20, 128 << 10
	// maxFollowChunks bounds the read-ahead of a reader that goes in order.
	maxFollowChunks = callBytes >> chunkShift
	// claimPatience ends the wait for a process that claimed chunks and then stopped.
	claimPatience = 10 * time.Second
)

// Downloads that a batch waits for never queue behind those that run ahead. Each lane has room for
// more than one call, so that one stalled store does not hold up the rest.
var demandLane, aheadLane = semaphore.NewWeighted(3 * callBytes), semaphore.NewWeighted(2 * callBytes)

var requestBuffers = sync.Pool{New: func() any { return new([hugePageSize]byte) }}

// A span is the chunks of a mirror from first up to end.
type span struct {
	m          *mapping
	first, end int64
}

// appendAbsent adds the chunks that the bytes from start up to end still need.
func (m *mapping) appendAbsent(spans []span, start, end int64) []span {
	for chunk := start >> chunkShift; chunk<<chunkShift < end; chunk++ {
		if m.mirror.present[chunk] == 0 {
			spans = append(spans, span{m, chunk, chunk + 1})
		}
	}
	return spans
}

// joinSpans sorts spans, and joins those that touch.
func joinSpans(spans []span) []span {
	slices.SortFunc(spans, func(a, b span) int {
		return cmp.Or(cmp.Compare(a.m.file.id, b.m.file.id), cmp.Compare(a.first, b.first))
	})
	joined := spans[:0]
	for _, s := range spans {
		if last := len(joined) - 1; last >= 0 && joined[last].m == s.m && s.first <= joined[last].end {
			joined[last].end = max(joined[last].end, s.end)
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}

// downloadAbsent completes the mirrors under the pieces.
func (r *Reader) downloadAbsent(pieces []piece) error {
	var spans []span
	for _, p := range pieces {
		if p.m.mirror != nil {
			spans = p.m.appendAbsent(spans, p.start, p.end)
		}
	}
	if spans == nil {
		return nil
	}
	spans = joinSpans(spans)
	if r.preloading {
		return download(r.ctx, aheadLane, spans)
	}
	for i, s := range spans {
		r.downloads += s.end - s.first
		if r.access == InOrder {
			spans[i].end += s.follow()
		}
	}
	return download(r.ctx, demandLane, joinSpans(spans))
}

// follow counts the chunks worth reading past a span: as many as lie present just before it.
func (s span) follow() int64 {
	before := s.m.mirror.present[max(0, s.first-maxFollowChunks):s.first]
	return min(int64(len(before)-1-bytes.LastIndexByte(before, 0)), int64(len(s.m.mirror.present))-s.end)
}

// download returns once every chunk of the spans is present, or at the first failure.
func download(ctx context.Context, lane *semaphore.Weighted, spans []span) error {
	group, groupCtx := errgroup.WithContext(ctx)
	own := semaphore.NewWeighted(callBytes)
	for _, s := range spans {
		for first, end := s.first, s.first; end < s.end; first = end {
			end = min(first/requestChunks*requestChunks+requestChunks, s.end)
			request, weight := span{s.m, first, end}, max((end-first)<<chunkShift, leastRequest)
			if err := own.Acquire(groupCtx, weight); err != nil {
				return cmp.Or(group.Wait(), err)
			}
			group.Go(func() error {
				defer own.Release(weight)
				if err := lane.Acquire(groupCtx, weight); err != nil {
					return err
				}
				defer lane.Release(weight)
				return request.fetch(groupCtx)
			})
		}
	}
	return group.Wait()
}

// fetch downloads what no one else has. It touches no mapped memory, and so cannot fault.
func (s span) fetch(ctx context.Context) error {
	release, err := s.claim(ctx)
	if err != nil {
		return err
	}
	defer release()
	mr, f := s.m.mirror, s.m.file
	present := make([]byte, s.end-s.first, s.end-s.first+1)
	if _, err := mr.handle.ReadAt(present, mr.presentAt+s.first); err != nil {
		return s.m.suspect(&faultError{})
	}
	present = append(present, 1)
	for at := 0; ; {
		skip := bytes.IndexByte(present[at:], 0)
		if skip < 0 {
			return nil
		}
		first := s.first + int64(at+skip)
		for at += skip; present[at] == 0; {
			at++
		}
		size := min((s.first+int64(at))<<chunkShift, f.entry.Bytes) - first<<chunkShift
		err := withBuffer(size, func(data []byte) error {
			if err := f.folder.store.ReadAt(ctx, f.name, data, first<<chunkShift); err != nil {
				return fromStore(err)
			}
			return mr.write(first, data)
		})
		if err != nil {
			return err
		}
	}
}

func withBuffer(size int64, use func([]byte) error) error {
	if size <= hugePageSize/4 {
		return use(make([]byte, size))
	}
	buffer := requestBuffers.Get().(*[hugePageSize]byte)
	defer requestBuffers.Put(buffer)
	return use(buffer[:size])
}

// claim waits while another reader or process downloads some of the span. A claim only saves
// downloads, so where none can be had the caller goes on without.
func (s span) claim(ctx context.Context) (release func(), err error) {
	// The lock belongs to this opening of the file, and ends with it, or with the process.
	handle, err := os.OpenFile(s.m.mirror.handle.Name(), os.O_RDWR, 0)
	if err != nil {
		return func() {}, nil //nolint:nilerr // the mirror was evicted
	}
	release = func() { _ = handle.Close() }
	lock := unix.Flock_t{Type: unix.F_WRLCK, Start: s.first, Len: s.end - s.first}
	for start := time.Now(); time.Since(start) < claimPatience; {
		if err := unix.FcntlFlock(handle.Fd(), lockRange, &lock); !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EACCES) {
			break
		}
		select {
		case <-time.After(time.Millisecond + time.Since(start)/8):
		case <-ctx.Done():
			release()
			return nil, ctx.Err()
		}
	}
	return release, nil
}
