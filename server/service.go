package server

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"sync"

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
	// Each holds a token for each call that is in progress, is collating, or has a ring.
	calls, collating, rings chan struct{}
	collators               sync.Pool
	showing                 sync.Mutex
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
		// A fault in one call must not end every other client's run.
		if cause := recover(); cause != nil {
			*err = failure(codes.DataLoss, fmt.Errorf("internal error: %v\n%s", cause, debug.Stack()))
		}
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
	message, _, err := s.collateBorrowed(ctx, 0, func(c *loader.Collator, buffer []byte) (loader.Message, error) {
		return c.Fetch(rows, request.GetRows(), buffer)
	})
	if err != nil {
		return nil, err
	}
	return &pb.FetchResponse{Payload: message.payload, Batches: message.batches}, nil
}

// A writeFunc has a collator write a message into a buffer.
type writeFunc func(*loader.Collator, []byte) (loader.Message, error)

// collated is a message that no longer depends on its collator. It has no batches, but a need, if
// its buffer was too small.
type collated struct {
	payload []byte
	batches []*pb.Batch
	need    int
}

func (s *service) collate(buffer []byte, write writeFunc) (collated, error) {
	s.collating <- struct{}{}
	defer func() { <-s.collating }()
	collator, _ := s.collators.Get().(*loader.Collator)
	if collator == nil {
		collator = new(loader.Collator)
	}
	defer func() {
		if !collator.Large() {
			s.collators.Put(collator)
		}
	}()
	message, err := write(collator, buffer)
	switch {
	case err != nil:
		return collated{}, collateFailure(err)
	case message.Need > 0:
		return collated{need: message.Need}, nil
	}
	return collated{payload: message.Payload, batches: wireBatches(message.Batches)}, nil
}

// collateBorrowed collates into a borrowed buffer of at least this size, and larger if one batch
// needs it. Sending the payload gives the buffer back.
func (s *service) collateBorrowed(ctx context.Context, size int, write writeFunc) (collated, *lease, error) {
	for {
		if err := ctx.Err(); err != nil {
			return collated{}, nil, status.FromContextError(err).Err()
		}
		lease, err := s.buffers.borrow(ctx, size)
		if err != nil {
			return collated{}, nil, err
		}
		message, err := s.collate(lease.data, write)
		if message.batches != nil {
			return message, lease, nil
		}
		if s.buffers.Put(&lease.data); err != nil {
			return collated{}, nil, err
		}
		size = message.need
	}
}

func collateFailure(err error) error {
	if _, refused := errors.AsType[loader.RequestError](err); refused {
		return failure(codes.InvalidArgument, err)
	}
	return failure(codes.DataLoss, err)
}
