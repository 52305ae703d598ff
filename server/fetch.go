package server

import (
	"context"

	"github.com/tokenfeed/tokenfeed/loader"
	pb "github.com/tokenfeed/tokenfeed/proto/tokenfeed/v1"
)

func (s *service) Fetch(ctx context.Context, request *pb.FetchRequest) (*pb.FetchResponse, error) {
	return handle(ctx, s, methodFetch, request, s.fetch)
}

func (s *service) fetch(ctx context.Context, rows *opened, request *pb.FetchRequest) (*pb.FetchResponse, error) {
	message, _, err := s.collateBorrowed(ctx, rows, 0, func(c *loader.Collator, buffer []byte) (loader.Message, error) {
		return c.Fetch(ctx, rows.Rows, request.GetRows(), buffer)
	})
	if err != nil {
		return nil, err
	}
	return &pb.FetchResponse{Payload: message.payload, Batches: message.batches}, nil
}
