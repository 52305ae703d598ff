package server

import (
	"context"
	"encoding/json"

	"google.golang.org/grpc/codes"

	"github.com/tokenfeed/tokenfeed/loader"
	pb "github.com/tokenfeed/tokenfeed/proto/tokenfeed/v1"
	"github.com/tokenfeed/tokenfeed/shards"
)

// protocol tells a client which fields this server knows, since protobuf passes over the others.
const protocol = 5

func (s *service) Describe(ctx context.Context, request *pb.DescribeRequest) (*pb.DescribeResponse, error) {
	return handle(ctx, s, methodDescribe, request, s.describe)
}

func (s *service) describe(ctx context.Context, rows *opened, request *pb.DescribeRequest) (_ *pb.DescribeResponse, err error) {
	d := rows.Dataset
	options, _ := json.Marshal(rows.Options)
	response := &pb.DescribeResponse{
		Identity: rows.identity, Revisions: rows.revisions, OptionsJson: string(options),
		Rows: rows.Count(), Examples: rows.Examples, Tokens: rows.Tokens - rows.Filtered.Tokens,
		Protocol: protocol, Task: d.Task, LargestId: int64(d.LargestID), LongestRow: rows.Longest(),
		DroppedByLength: rows.Filtered.ByLength, DroppedUnlabelled: rows.Filtered.Unlabelled, LossMask: rows.HasLossMask(),
		PhaseEnds: rows.PhaseEnds(), Texts: rows.TextNames(), TextColumns: d.TextColumnNames(), KeptKeys: rows.KeptKeys(),
	}
	for _, use := range rows.SourceUses() {
		response.SourceUses = append(response.SourceUses, &pb.SourceUse{Drawn: use.Drawn, Rows: use.Rows, Dataset: int64(use.Dataset)})
	}
	if d.Labels != nil {
		response.LabelType, response.LabelCount = d.Labels.Type, int64(d.Labels.Count)
		if request.GetLabelNames() {
			response.LabelNames = d.Labels.AllNames()
		}
	}
	if request.GetFiles() {
		if response.TokenizerFiles, err = d.TokenizerFiles(ctx); err != nil {
			return nil, failure(codes.DataLoss, err)
		}
		response.RecipeJson = string(d.Recipe)
		if s.describeBuild != nil {
			if response.Build, err = s.describeBuild(d.Task, d.Recipe); err != nil {
				return nil, failure(codes.DataLoss, err)
			}
		}
	}
	if request.GetCountCut() || rows.HasLossMask() {
		if response.CutExamples, err = rows.CountCut(ctx); err != nil {
			return nil, failure(codes.DataLoss, err)
		}
	}
	if step := request.GetNarrowJson(); step != "" {
		if response.NarrowedJson, err = rows.Narrow(ctx, step); err != nil {
			return nil, failure(codes.InvalidArgument, err)
		}
	}
	if request.GetDigest() || d.Bytes <= shards.MaxHashedBytes {
		if response.Digest, err = d.Digest(ctx); err != nil {
			return nil, failure(codes.DataLoss, err)
		}
	}
	if run := request.GetRun(); run != nil {
		order, at, err := findRun(ctx, rows.Rows, run)
		if err != nil {
			return nil, err
		}
		response.Run = describeRun(order, at)
		if run.GetCountLabels() {
			if response.Run.StepLabels, err = s.countLabels(ctx, order, at); err != nil {
				return nil, collateFailure(err)
			}
		}
	}
	return response, nil
}

// countLabels works outside the budget for buffers, as a page of records does.
func (s *service) countLabels(ctx context.Context, order *loader.Order, at loader.Cursor) (int64, error) {
	if err := s.reading.Acquire(ctx, 1); err != nil {
		return 0, err
	}
	defer s.reading.Release(1)
	return order.StepLabels(ctx, at)
}

func cursorOf(at *pb.Cursor) loader.Cursor {
	return loader.Cursor{Epoch: at.GetEpoch(), Position: at.GetPosition()}
}

func wireCursor(at loader.Cursor) *pb.Cursor {
	return &pb.Cursor{Epoch: at.Epoch, Position: at.Position}
}

// findRun gives the order and the cursor that a request describes.
func findRun(ctx context.Context, rows *loader.Rows, request *pb.RunRequest) (*loader.Order, loader.Cursor, error) {
	at := cursorOf(request.GetCursor())
	order, err := rows.Order(ctx, request.GetScheduleJson())
	if err != nil {
		return nil, at, failure(codes.InvalidArgument, err)
	}
	if state := request.GetStateJson(); state != "" {
		if order, at, err = order.Resume(ctx, state); err != nil {
			return nil, at, failure(codes.FailedPrecondition, err)
		}
		order, err = order.ChangeAgain(ctx, at, cursorOf(request.GetCursor()), request.GetChangesJson())
	} else {
		order, err = order.WithChanges(ctx, request.GetChangesJson())
	}
	if err != nil {
		return nil, at, failure(codes.InvalidArgument, err)
	}
	from := at
	if at, err = order.Seek(from, request.GetSteps()); err == nil && request.GetStartsIteration() {
		order, err = order.StartIteration(from, at)
	}
	if err != nil {
		return nil, at, failure(codes.InvalidArgument, err)
	}
	return order, at, nil
}

func describeRun(order *loader.Order, at loader.Cursor) *pb.Run {
	schedule, _ := json.Marshal(order.Schedule)
	firstEpoch, steps := order.Iteration(at)
	return &pb.Run{
		StepPositions: order.StepPositions(), StepsLeft: order.StepsLeft(at), FirstEpoch: firstEpoch, IterationSteps: steps,
		ScheduleJson: string(schedule), StateJson: order.Unchanged().State(at), ChangesJson: order.Changes(),
		Cursor:    wireCursor(at),
		EpochRows: order.EpochRows, EpochSteps: order.EpochSteps(), Notices: order.Notices,
	}
}
