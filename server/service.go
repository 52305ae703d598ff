package server

import (
	"context"
	"encoding/json"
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

func (s *service) Describe(ctx context.Context, request *pb.DescribeRequest) (_ *pb.DescribeResponse, err error) {
	ctx, leave, err := s.admit(ctx)
	if err != nil {
		return nil, err
	}
	defer leave(&err)
	rows, err := s.catalog.rows(ctx, request.GetSelection(), true)
	if err != nil {
		return nil, err
	}
	d := rows.Dataset
	options, _ := json.Marshal(rows.Options)
	response := &pb.DescribeResponse{
		Identity: rows.Identity, OptionsJson: string(options), Rows: rows.Count(), Examples: rows.Examples, Tokens: rows.Tokens,
		Task: d.Task, LargestId: int64(d.LargestID), LongestRow: rows.Longest(),
	}
	if d.Labels != nil {
		response.LabelType, response.LabelCount = d.Labels.Type, int64(d.Labels.Count)
		if request.GetLabelNames() {
			response.LabelNames = d.Labels.AllNames()
		}
	}
	if request.GetFiles() {
		if response.TokenizerFiles, err = d.TokenizerFiles(); err != nil {
			return nil, failure(codes.DataLoss, err)
		}
		response.RecipeJson = string(d.Recipe)
	}
	if run := request.GetRun(); run != nil {
		response.Run, err = describeRun(rows, run)
	}
	return response, err
}

func cursorOf(at *pb.Cursor) loader.Cursor {
	return loader.Cursor{Epoch: at.GetEpoch(), Position: at.GetPosition()}
}

// findRun gives the order and the cursor that a request describes.
func findRun(rows *loader.Rows, request *pb.RunRequest) (*loader.Order, loader.Cursor, error) {
	at := cursorOf(request.GetCursor())
	order, err := rows.Order(request.GetScheduleJson())
	if err != nil {
		return nil, at, failure(codes.InvalidArgument, err)
	}
	if state := request.GetStateJson(); state != "" {
		if order, at, err = order.Restore(state); err != nil {
			return nil, at, failure(codes.FailedPrecondition, err)
		}
	}
	if at, err = order.Seek(at, request.GetSteps()); err != nil {
		return nil, at, failure(codes.InvalidArgument, err)
	}
	return order, at, nil
}

func describeRun(rows *loader.Rows, request *pb.RunRequest) (*pb.Run, error) {
	order, at, err := findRun(rows, request)
	if err != nil {
		return nil, err
	}
	schedule, _ := json.Marshal(order.Schedule)
	return &pb.Run{
		ScheduleJson: string(schedule), StateJson: order.State(at), Cursor: &pb.Cursor{Epoch: at.Epoch, Position: at.Position},
		EpochRows: order.EpochRows, EpochSteps: order.EpochSteps(),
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
	order, at, err := findRun(rows, &pb.RunRequest{ScheduleJson: request.GetScheduleJson(), Cursor: request.GetCursor()})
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
		if _, refused := errors.AsType[loader.RequestError](err); refused {
			return collated{}, failure(codes.InvalidArgument, err)
		} else if err != nil {
			return collated{}, failure(codes.DataLoss, err)
		}
		size = message.Need
	}
}
