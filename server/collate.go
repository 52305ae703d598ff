package server

import (
	"context"
	"errors"
	"runtime"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tokenfeed/tokenfeed/loader"
	pb "github.com/tokenfeed/tokenfeed/proto/tokenfeed/v1"
)

// longestTurn is far more than a message takes from memory. A collator that has taken longer is
// waiting for a disk or a network, and lets the next one start.
const longestTurn = 250 * time.Millisecond

// newTurns bounds the collators at work on the same rows, and so their scratch memory. Some wait
// for the disk, so there are more of them than processors.
func newTurns() chan struct{} { return make(chan struct{}, max(16, 2*runtime.GOMAXPROCS(0))) }

// A writeFunc has a collator write a message into a buffer.
type writeFunc func(*loader.Collator, []byte) (loader.Message, error)

// collated is a message that no longer depends on its collator. It has no batches, but a need, if
// its buffer was too small.
type collated struct {
	payload []byte
	batches []*pb.Batch
	need    int
}

func (s *service) collate(ctx context.Context, rows *opened, buffer []byte, write writeFunc) (_ collated, err error) {
	defer contain(&err)
	select {
	case rows.turns <- struct{}{}:
	case <-ctx.Done():
		return collated{}, ctx.Err()
	}
	started, overdue := time.Now(), time.AfterFunc(longestTurn, func() { <-rows.turns })
	defer func() {
		if overdue.Stop() {
			<-rows.turns
		}
	}()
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
	s.metrics.made(rows.name, message, time.Since(started))
	return collated{payload: message.Payload, batches: wireBatches(message.Batches)}, nil
}

// collateBorrowed collates into a borrowed buffer of at least this size, and larger if one batch
// needs it. Sending the payload gives the buffer back.
func (s *service) collateBorrowed(ctx context.Context, rows *opened, size int, write writeFunc) (collated, *lease, error) {
	for ctx.Err() == nil {
		lease, err := s.buffers.borrow(ctx, size)
		if err != nil {
			return collated{}, nil, err
		}
		message, err := s.collate(ctx, rows, lease.data, write)
		if message.batches != nil {
			s.metrics.socketBytes.Add(float64(len(message.payload)))
			return message, lease, nil
		}
		if s.buffers.Put(&lease.data); err != nil {
			return collated{}, nil, err
		}
		size = message.need
	}
	return collated{}, nil, ctx.Err()
}

func collateFailure(err error) error {
	if _, refused := errors.AsType[loader.RequestError](err); refused {
		return failure(codes.InvalidArgument, err)
	}
	return failure(codes.DataLoss, err)
}
