package server

import (
	"context"
	"errors"
	"runtime"
	"sync"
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

// takeTurn comes before borrowing, so that calls in line hold no buffer. A long turn is handed on
// only while half the budget is free, so that a stalled store leaves room for other datasets.
func (s *service) takeTurn(ctx context.Context, rows *opened) (end func(), err error) {
	select {
	case rows.turns <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	// A timer wakes a thread, which costs as much as a small batch, and is needless with turns to spare.
	if len(rows.turns) <= cap(rows.turns)/4 {
		return func() { <-rows.turns }, nil
	}
	handOn := sync.OnceFunc(func() { <-rows.turns })
	overdue := time.AfterFunc(longestTurn, func() {
		if s.buffers.inUse() < s.buffers.budget/2 {
			handOn()
		}
	})
	return func() {
		overdue.Stop()
		handOn()
	}, nil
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

func (s *service) collate(rows *opened, buffer []byte, write writeFunc) (_ collated, err error) {
	defer contain(&err)
	started := time.Now()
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
	endTurn, err := s.takeTurn(ctx, rows)
	if err != nil {
		return collated{}, nil, err
	}
	defer endTurn()
	for ctx.Err() == nil {
		lease, err := s.buffers.borrow(ctx, size)
		if err != nil {
			return collated{}, nil, err
		}
		message, err := s.collate(rows, lease.data, write)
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
