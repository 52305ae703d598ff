package server

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/tokenfeed/tokenfeed/loader"
	pb "github.com/tokenfeed/tokenfeed/proto/tokenfeed/v1"
)

func (s *service) Stream(request *pb.StreamRequest, call grpc.ServerStreamingServer[pb.StreamResponse]) (err error) {
	ctx, leave, err := s.admit(call.Context())
	if err != nil {
		return err
	}
	defer leave(&err)
	rows, err := s.catalog.rows(ctx, request.GetSelection(), true)
	if err != nil {
		return err
	}
	order, at, err := findRun(ctx, rows, &pb.RunRequest{ScheduleJson: request.GetScheduleJson(), Cursor: request.GetCursor()})
	if err != nil {
		return err
	}
	endEpoch, ends := order.EndEpoch(at)
	st := &stream{service: s, order: order, at: at, count: 1, mayShare: request.GetSharedMemory()}
	defer st.closeRing()
	for {
		response, err := st.next(ctx)
		if err != nil {
			return err
		}
		response.Last = ends && st.at.Epoch >= endEpoch
		if !response.Last {
			response.Ring = st.offerRing()
		}
		// Send waits while the client is behind, as does a full ring. That is all the back-pressure.
		if err := call.Send(response); err != nil || response.Last {
			return err
		}
	}
}

// A stream makes one call's messages.
type stream struct {
	*service
	order *loader.Order
	at    loader.Cursor
	// The last message had count batches of batchBytes each. Messages start small, so that the
	// first batch comes at once, and then grow.
	count, batchBytes int
	previous          *lease
	mayShare          bool
	ring              *ring
}

func (st *stream) next(ctx context.Context) (response *pb.StreamResponse, err error) {
	size := 0
	if st.ring != nil && st.ring.attached.Load() && st.batchBytes <= slotBytes {
		response, size, err = st.throughRing(ctx)
	}
	if response == nil && err == nil {
		response, size, err = st.throughSocket(ctx)
	}
	if err != nil {
		return nil, err
	}
	batches := response.GetBatches()
	final := batches[len(batches)-1]
	st.at = loader.Cursor{Epoch: final.GetNextEpoch(), Position: final.GetNextPosition()}
	st.count, st.batchBytes = len(batches), size/len(batches)+1
	return response, nil
}

// write returns what writes a message of about this size, and the bytes that it should need.
func (st *stream) write(size int) (write writeFunc, need int) {
	count := 1
	if st.batchBytes > 0 {
		count = max(1, min(st.count*4, size/st.batchBytes))
	}
	return func(c *loader.Collator, buffer []byte) (loader.Message, error) {
		return c.Stream(st.order, st.at, count, buffer)
	}, count * st.batchBytes
}

func (st *stream) throughSocket(ctx context.Context) (_ *pb.StreamResponse, size int, err error) {
	share, overlap := st.buffers.share()
	if st.previous != nil && !overlap {
		select {
		case <-st.previous.returned:
		case <-ctx.Done():
		}
	}
	write, need := st.write(share)
	message, lease, err := st.collateBorrowed(ctx, need, write)
	st.previous = lease
	return &pb.StreamResponse{Payload: message.payload, Batches: message.batches}, len(message.payload), err
}

// throughRing returns no response if the next batch is too large for a slot.
func (st *stream) throughRing(ctx context.Context) (_ *pb.StreamResponse, size int, err error) {
	slot, offset, err := st.ring.slot(ctx)
	if err != nil {
		return nil, 0, status.FromContextError(err).Err()
	}
	write, _ := st.write(ringMessageBytes)
	message, err := st.collate(slot, write)
	if message.batches == nil {
		st.ring.unused()
		return nil, 0, err
	}
	st.ring.used()
	size = len(message.payload)
	return &pb.StreamResponse{Batches: message.batches, RingOffset: int64(offset), RingLength: int64(size)}, size, nil
}

// offerRing returns a ring once, when one would pay and there is room for it.
func (st *stream) offerRing() *pb.Ring {
	if !st.mayShare || st.count*st.batchBytes < ringThreshold {
		return nil
	}
	select {
	case st.rings <- struct{}{}:
	default:
		return nil
	}
	st.mayShare = false
	ring, err := newRing()
	if err != nil {
		<-st.rings
		return nil
	}
	st.ring = ring
	return ring.offer
}

func (st *stream) closeRing() {
	if st.ring != nil {
		st.ring.close()
		<-st.rings
	}
}
