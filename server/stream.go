package server

import (
	"context"
	"net"
	"runtime"

	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"

	"github.com/tokenfeed/tokenfeed/loader"
	pb "github.com/tokenfeed/tokenfeed/proto/tokenfeed/v1"
)

func (s *service) Stream(request *pb.StreamRequest, call grpc.ServerStreamingServer[pb.StreamResponse]) error {
	_, err := handle(call.Context(), s, methodStream, request, func(ctx context.Context, rows *opened, _ *pb.StreamRequest) (*struct{}, error) {
		order, at, err := findRun(ctx, rows.Rows, &pb.RunRequest{
			ScheduleJson: request.GetScheduleJson(), Cursor: request.GetCursor(), ChangesJson: request.GetChangesJson(),
		})
		if err != nil {
			return nil, err
		}
		st := &stream{service: s, rows: rows, order: order, at: at, count: 1, mayShare: request.GetSharedMemory() && isNear(ctx)}
		st.compact, st.countsLabels = request.GetCompact(), request.GetCountLabels()
		return nil, st.run(ctx, call.Send)
	})
	return err
}

// isNear reports whether the caller may be on this host.
func isNear(ctx context.Context) bool {
	caller, _ := peer.FromContext(ctx)
	far, isTCP := caller.Addr.(*net.TCPAddr)
	return !isTCP || far.IP.IsLoopback() || far.IP.Equal(caller.LocalAddr.(*net.TCPAddr).IP)
}

// A stream makes one call's messages.
type stream struct {
	*service
	rows  *opened
	order *loader.Order
	at    loader.Cursor
	// The last message had count batches of batchBytes each. Messages start small, so that the
	// first batch comes at once, and then grow.
	count, batchBytes int
	previous          *lease
	mayShare          bool
	ring              *ring
	// These are as the client asked.
	compact, countsLabels bool
}

func (st *stream) run(ctx context.Context, send func(*pb.StreamResponse) error) error {
	st.streams.Add(1)
	defer st.streams.Add(-1)
	st.logPlace(ctx, "stream started")
	defer st.logPlace(ctx, "stream ended")
	defer st.closeRing()
	endEpoch, ends := st.order.EndEpoch(st.at)
	for {
		response, err := st.next(ctx)
		if err != nil {
			return err
		}
		response.Last = ends && st.at.Epoch >= endEpoch
		if !response.Last {
			response.Ring = st.offerRing()
		}
		// Sending waits while the client is behind, as does a full ring. That is all the back-pressure.
		if err := send(response); err != nil || response.Last {
			return err
		}
	}
}

func (st *stream) logPlace(ctx context.Context, event string) {
	st.log.Info(event, "peer", peerOf(ctx), "dataset", st.rows.name, "rank", *st.order.Schedule.Rank, "epoch", st.at.Epoch, "position", st.at.Position)
}

func (st *stream) next(ctx context.Context) (response *pb.StreamResponse, err error) {
	size := 0
	if st.ring != nil && st.ring.attached.Load() {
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
func (st *stream) write(ctx context.Context, size int) (write writeFunc, need int) {
	count := 1
	if st.batchBytes > 0 {
		count = max(1, min(st.count*4, size/st.batchBytes))
	}
	return func(c *loader.Collator, buffer []byte) (loader.Message, error) {
		c.Compact, c.CountsLabels = st.compact, st.countsLabels
		return c.Stream(ctx, st.order, st.at, count, buffer)
	}, count * st.batchBytes
}

func (st *stream) throughSocket(ctx context.Context) (_ *pb.StreamResponse, size int, err error) {
	share, overlap := st.buffers.share(int(st.streams.Load()))
	if st.previous != nil && !overlap {
		select {
		case <-st.previous.returned:
		case <-ctx.Done():
		}
		// A stream and its connection's writer would otherwise keep waking each other ahead of the rest.
		runtime.Gosched()
	}
	write, need := st.write(ctx, share)
	message, lease, err := st.collateBorrowed(ctx, st.rows, need, write)
	st.previous = lease
	return &pb.StreamResponse{Payload: message.payload, Batches: message.batches}, len(message.payload), err
}

// throughRing returns no response if the next batch is too large for the ring.
func (st *stream) throughRing(ctx context.Context) (_ *pb.StreamResponse, size int, err error) {
	write, need := st.write(ctx, ringMessageBytes)
	// batchBytes is rounded up, which must not cost a slot.
	for need--; need <= st.ring.size(); {
		room, buffer, err := st.ring.reserve(ctx, need)
		if err != nil {
			return nil, 0, err
		}
		endTurn, err := st.takeTurn(ctx, st.rows)
		if err != nil {
			return nil, 0, err
		}
		message, err := st.collate(st.rows, buffer, write)
		if endTurn(); err != nil {
			return nil, 0, err
		}
		if size = len(message.payload); message.batches != nil {
			st.ring.hold(room)
			st.metrics.ringBytes.Add(float64(size))
			return &pb.StreamResponse{Batches: message.batches, RingOffset: int64(st.ring.offset(room)), RingLength: int64(size)}, size, nil
		}
		need = message.need
	}
	return nil, 0, nil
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
	// With room for two batches, the next is written while the client reads one.
	ring, err := newRing(min(2*st.batchBytes, st.buffers.budget))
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
