package server

import (
	"context"
	"errors"
	"strings"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tokenfeed/tokenfeed/loader"
	pb "github.com/tokenfeed/tokenfeed/proto/tokenfeed/v1"
)

type service struct {
	pb.UnimplementedLoaderServiceServer
	catalog  *Catalog
	buffers  *buffers
	stopping context.Context
	// Each holds a token for each call that is in progress, or is collating.
	calls, collating chan struct{}
	collators        sync.Pool
	showing          sync.Mutex
}

// failure keeps the message short enough for a client to accept it as a header.
func failure(code codes.Code, err error) error {
	const limit = 1500
	message := err.Error()
	if len(message) > limit {
		message = message[:limit/2] + " [...] " + message[len(message)-limit/2:]
	}
	return status.Error(code, strings.ToValidUTF8(message, "\uFFFD"))
}

// admit counts a call. Its context also ends when the server stops. The caller defers leave, which
// turns whatever error that caused into one that tells the client to come back.
func (s *service) admit(call context.Context) (ctx context.Context, leave func(*error), err error) {
	select {
	case s.calls <- struct{}{}:
	default:
		return nil, nil, status.Errorf(codes.ResourceExhausted, "the server already has its %d streams\nhint: give \"tokenfeed serve\" a larger --max-streams", cap(s.calls))
	}
	ctx, cancel := context.WithCancel(call)
	unwatch := context.AfterFunc(s.stopping, cancel)
	return ctx, func(err *error) {
		if *err != nil && s.stopping.Err() != nil {
			*err = status.Error(codes.Unavailable, "the server is stopping")
		}
		unwatch()
		cancel()
		<-s.calls
	}, nil
}

func (s *service) Fetch(ctx context.Context, request *pb.FetchRequest) (_ *pb.FetchResponse, err error) {
	ctx, leave, err := s.admit(ctx)
	if err != nil {
		return nil, err
	}
	defer leave(&err)
	rows, err := s.catalog.rows(ctx, request.GetSelection(), false)
	if err != nil {
		return nil, err
	}
	message, err := s.collate(ctx, 0, func(c *loader.Collator, buffer []byte) (loader.Message, error) {
		return c.Fetch(rows, request.GetRows(), buffer)
	})
	if err != nil {
		return nil, err
	}
	return &pb.FetchResponse{Payload: message.payload, Batches: message.batches}, nil
}

func (s *service) Stream(request *pb.StreamRequest, stream grpc.ServerStreamingServer[pb.StreamResponse]) (err error) {
	ctx, leave, err := s.admit(stream.Context())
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
	// Messages start small, so that the first batch comes at once.
	count, batchBytes := 1, 0
	var previous *lease
	for {
		size, overlap := s.buffers.share()
		if previous != nil && !overlap {
			select {
			case <-previous.returned:
			case <-ctx.Done():
			}
		}
		if batchBytes > 0 {
			count = max(1, min(count*4, size/batchBytes))
		}
		message, err := s.collate(ctx, count*batchBytes, func(c *loader.Collator, buffer []byte) (loader.Message, error) {
			return c.Stream(order, at, count, buffer)
		})
		if err != nil {
			return err
		}
		final := message.batches[len(message.batches)-1]
		at = loader.Cursor{Epoch: final.GetNextEpoch(), Position: final.GetNextPosition()}
		count, batchBytes, previous = len(message.batches), len(message.payload)/len(message.batches)+1, message.lease
		last := ends && at.Epoch >= endEpoch
		// Send waits while the client is behind, which is all the back-pressure there is.
		if err := stream.Send(&pb.StreamResponse{Payload: message.payload, Batches: message.batches, Last: last}); err != nil || last {
			return err
		}
	}
}

type collated struct {
	payload []byte
	batches []*pb.Batch
	lease   *lease
}

// collate runs write on a borrowed buffer of at least this size, and larger if one batch needs it.
func (s *service) collate(ctx context.Context, size int, write func(*loader.Collator, []byte) (loader.Message, error)) (collated, error) {
	for {
		if err := ctx.Err(); err != nil {
			return collated{}, status.FromContextError(err).Err()
		}
		lease, err := s.buffers.borrow(ctx, size)
		if err != nil {
			return collated{}, err
		}
		s.collating <- struct{}{}
		collator, _ := s.collators.Get().(*loader.Collator)
		if collator == nil {
			collator = new(loader.Collator)
		}
		message, err := write(collator, lease.data)
		result := collated{payload: message.Payload, lease: lease}
		if len(message.Batches) > 0 {
			result.batches = wireBatches(message.Batches)
		}
		s.collators.Put(collator)
		<-s.collating
		if result.batches != nil {
			return result, nil
		}
		s.buffers.Put(&lease.data)
		if err != nil {
			return collated{}, collateFailure(err)
		}
		size = message.Need
	}
}

func collateFailure(err error) error {
	if _, refused := errors.AsType[loader.RequestError](err); refused {
		return failure(codes.InvalidArgument, err)
	}
	return failure(codes.DataLoss, err)
}
