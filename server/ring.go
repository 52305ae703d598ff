package server

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"sync/atomic"

	"github.com/edsrzf/mmap-go"

	pb "github.com/tokenfeed/tokenfeed/proto/tokenfeed/v1"
)

const (
	ringSlots  = 4
	slotBytes  = 4 << 20
	ringHeader = 4096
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
// with a slot. Until the first comes, and so for any other client, payloads use the socket.
type ring struct {
	memory, acksIn, acksOut *os.File
	data                    mmap.MMap
	offer                   *pb.Ring
	attached                atomic.Bool
	free                    chan struct{} // a token for each slot that may be written
	next                    int
}

func newRing() (_ *ring, err error) {
	r := &ring{free: make(chan struct{}, ringSlots)}
	defer func() {
		if err != nil {
			r.close()
		}
	}()
	const size = ringHeader + ringSlots*slotBytes
	if r.memory, err = newSharedFile(size); err != nil {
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
	for range ringSlots {
		r.free <- struct{}{}
	}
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
			case r.free <- struct{}{}:
			default: // more acks than slots
			}
		}
	}
}

// slot waits until the client is done with the next slot, and returns it and its place in the ring.
// The caller then calls either used or unused.
func (r *ring) slot(ctx context.Context) (data []byte, offset int, err error) {
	select {
	case <-r.free:
		offset = ringHeader + r.next*slotBytes
		return r.data[offset : offset+slotBytes], offset, nil
	case <-ctx.Done():
		return nil, 0, ctx.Err()
	}
}

func (r *ring) used() { r.next = (r.next + 1) % ringSlots }

func (r *ring) unused() {
	select {
	case r.free <- struct{}{}:
	default:
	}
}

// close leaves the client's mapping as it is, so slots that it has yet to read stay whole.
func (r *ring) close() {
	if r.data != nil {
		_ = r.data.Unmap()
	}
	_ = errors.Join(r.memory.Close(), r.acksIn.Close(), r.acksOut.Close())
}
