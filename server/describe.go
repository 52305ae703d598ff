package server

import (
	"cmp"
	"context"
	"encoding/json"

	"google.golang.org/grpc/codes"

	"github.com/tokenfeed/tokenfeed/loader"
	pb "github.com/tokenfeed/tokenfeed/proto/tokenfeed/v1"
	"github.com/tokenfeed/tokenfeed/report"
)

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
		DroppedByLength: rows.Filtered.ByLength, DroppedUnlabelled: rows.Filtered.Unlabelled, CutExamples: rows.Filtered.Cut,
	}
	for _, use := range rows.SourceUses() {
		response.SourceUses = append(response.SourceUses, &pb.SourceUse{Drawn: use.Drawn, Rows: use.Rows})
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
		response.Run, err = describeRun(ctx, rows, run)
	}
	return response, err
}

func cursorOf(at *pb.Cursor) loader.Cursor {
	return loader.Cursor{Epoch: at.GetEpoch(), Position: at.GetPosition()}
}

// findRun gives the order and the cursor that a request describes.
func findRun(ctx context.Context, rows *loader.Rows, request *pb.RunRequest) (*loader.Order, loader.Cursor, error) {
	at := cursorOf(request.GetCursor())
	order, err := rows.Order(ctx, request.GetScheduleJson())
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

func describeRun(ctx context.Context, rows *loader.Rows, request *pb.RunRequest) (*pb.Run, error) {
	order, at, err := findRun(ctx, rows, request)
	if err != nil {
		return nil, err
	}
	schedule, _ := json.Marshal(order.Schedule)
	return &pb.Run{
		ScheduleJson: string(schedule), StateJson: order.State(at), Cursor: &pb.Cursor{Epoch: at.Epoch, Position: at.Position},
		EpochRows: order.EpochRows, EpochSteps: order.EpochSteps(),
	}, nil
}

func (s *service) Show(ctx context.Context, request *pb.ShowRequest) (_ *pb.ShowResponse, err error) {
	ctx, leave, err := s.admit(ctx)
	if err != nil {
		return nil, err
	}
	defer leave(&err)
	rows, err := s.catalog.rows(ctx, request.GetSelection(), true)
	if err != nil {
		return nil, err
	}
	run := cmp.Or(request.GetRun(), &pb.RunRequest{})
	run.ScheduleJson = report.WithBatchSize(run.GetScheduleJson())
	order, at, err := findRun(ctx, rows, run)
	if err != nil {
		return nil, err
	}
	// Loading a tokenizer takes tens of megabytes outside the budget, so calls take turns.
	s.showing.Lock()
	defer s.showing.Unlock()
	step, err := report.ShowStep(ctx, order, at, int(request.GetRows()))
	if err != nil {
		return nil, collateFailure(err)
	}
	return &pb.ShowResponse{Plain: step.Text(false), Ansi: step.Text(true), Html: step.HTML()}, nil
}
