package server

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"slices"
	"sync/atomic"

	"github.com/edsrzf/mmap-go"

	pb "github.com/tokenfeed/tokenfeed/proto/tokenfeed/v1"
)

const (
	// A message takes one slot, or several that adjoin. Memory is used only once it is written.
	ringSlots      = 4
	leastRingBytes = 30 << 20
	ringHeader     = 4096
	// ringMessageBytes is larger than a socket's, since only the count of messages costs anything.
	ringMessageBytes = 2 << 20
	// A stream gets a ring once its messages are this large, so that short ones set up nothing.
	ringThreshold = 64 << 10
	maxRings      = 16
)

// A ring is memory that a stream shares with a client of the same user on the same host. It has no
// name, so nothing is left of it when both have ended.
//
// The client writes a byte to a pipe when it has mapped the ring, and another whenever it is done
// with a message. Until the first comes, and so for any other client, payloads use the socket.
type ring struct {
	memory, acksIn, acksOut *os.File
	data                    mmap.MMap
	slotBytes               int
	offer                   *pb.Ring
	attached                atomic.Bool
	acks                    chan struct{}
	// held has the slots of each message that the client may be reading, oldest first.
	held []span
}

// A span is the slots from first up to end.
type span struct{ first, end int }

func (r *ring) offset(s span) int { return ringHeader + s.first*r.slotBytes }

func (r *ring) size() int { return ringSlots * r.slotBytes }

// newRing makes a ring of at least this size.
func newRing(size int) (_ *ring, err error) {
	const unit = ringSlots * ringHeader // so that every slot starts on a page
	size = (max(size, leastRingBytes) + unit - 1) / unit * unit
	r := &ring{slotBytes: size / ringSlots, acks: make(chan struct{}, ringSlots)}
	defer func() {
		if err != nil {
			r.close()
		}
	}()
	size += ringHeader
	if r.memory, err = newSharedFile(int64(size)); err != nil {
		return nil, err
	}
	if r.data, err = mmap.MapRegion(r.memory, size, mmap.RDWR, 0, 0); err != nil {
		return nil, err
	}
	if r.acksIn, r.acksOut, err = os.Pipe(); err != nil {
		return nil, err
	}
	// The same numbers may name another file in another container.
	mark := []byte(rand.Text())
	copy(r.data, mark)
	r.offer = &pb.Ring{Pid: int64(os.Getpid()), MemoryFd: int64(r.memory.Fd()), AckFd: int64(r.acksOut.Fd()), Mark: mark}
	go r.readAcks()
	return r, nil
}

func (r *ring) readAcks() {
	for acks := make([]byte, ringSlots+1); ; {
		n, err := r.acksIn.Read(acks)
		if err != nil {
			return
		}
		if !r.attached.Swap(true) {
			n--
		}
		for range n {
			select {
			case r.acks <- struct{}{}:
			default: // more acks than messages
			}
		}
	}
}

// reserve waits for room for a message of this size, at most the ring's. The caller then holds it
// if it sends what it wrote there.
func (r *ring) reserve(ctx context.Context, size int) (span, []byte, error) {
	slots := max(1, (size+r.slotBytes-1)/r.slotBytes)
	room := span{0, slots}
	if n := len(r.held); n > 0 && r.held[n-1].end+slots <= ringSlots {
		room = span{r.held[n-1].end, r.held[n-1].end + slots}
	}
	for slices.ContainsFunc(r.held, func(s span) bool { return s.first < room.end && room.first < s.end }) {
		select {
		case <-r.acks:
			r.held = slices.Delete(r.held, 0, 1)
		case <-ctx.Done():
			return span{}, nil, ctx.Err()
		}
	}
	return room, r.data[r.offset(room):][:slots*r.slotBytes], nil
}

func (r *ring) hold(s span) { r.held = append(r.held, s) }

// close leaves the client's mapping as it is, so slots that it has yet to read stay whole. The memory
// closes first: a client that opens the pipe and then still finds the memory has the right pipe.
func (r *ring) close() {
	if r.data != nil {
		_ = r.data.Unmap()
	}
	_ = errors.Join(r.memory.Close(), r.acksIn.Close(), r.acksOut.Close())
}
