package server

import (
	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/tokenfeed/tokenfeed/loader"
	pb "github.com/tokenfeed/tokenfeed/proto/tokenfeed/v1"
)

// payloadCodec writes ordinary protobuf, but hands a borrowed payload to gRPC without copying it.
type payloadCodec struct{ buffers *buffers }

func (payloadCodec) Name() string { return grpcproto.Name }

func (payloadCodec) Unmarshal(data mem.BufferSlice, into any) error {
	return encoding.GetCodecV2(grpcproto.Name).Unmarshal(data, into)
}

func (c payloadCodec) Marshal(message any) (mem.BufferSlice, error) {
	switch m := message.(type) {
	case *pb.StreamResponse:
		if len(m.Payload) > 0 {
			return c.marshalAfter(m.Payload, m.Batches, &pb.StreamResponse{Batches: m.Batches, Last: m.Last, Ring: m.Ring})
		}
	case *pb.FetchResponse:
		return c.marshalAfter(m.Payload, m.Batches, &pb.FetchResponse{Batches: m.Batches})
	case *pb.ReadResponse:
		if len(m.Payload) > 0 {
			return c.marshalAfter(m.Payload, nil, &pb.ReadResponse{Columns: m.Columns, Records: m.Records, Total: m.Total})
		}
	}
	return encoding.GetCodecV2(grpcproto.Name).Marshal(message)
}

// leadingZeros start a payload of this size, so that arrays lie aligned in the client's copy of the message.
func leadingZeros(size int) int { return 7 - protowire.SizeVarint(uint64(size)) }

func (c payloadCodec) marshalAfter(payload []byte, batches []*pb.Batch, rest proto.Message) (mem.BufferSlice, error) {
	zeros := leadingZeros(len(payload))
	head := protowire.AppendTag(nil, 1, protowire.BytesType)
	head = append(protowire.AppendVarint(head, uint64(zeros+len(payload))), make([]byte, zeros)...)
	for _, batch := range batches {
		for _, tensor := range batch.GetTensors() {
			tensor.Offset += int64(zeros)
		}
	}
	tail, err := proto.Marshal(rest)
	if err != nil {
		c.buffers.Put(&payload)
		return nil, err
	}
	return mem.BufferSlice{mem.SliceBuffer(head), mem.NewBuffer(&payload, c.buffers), mem.SliceBuffer(tail)}, nil
}

// wireBatches copies batches out of their collator.
func wireBatches(batches []loader.Batch) []*pb.Batch {
	tensorCount := len(batches) * len(batches[0].Tensors)
	tensors, tensorPointers := make([]pb.Tensor, tensorCount), make([]*pb.Tensor, 0, tensorCount)
	out := make([]*pb.Batch, len(batches))
	for i, batch := range batches {
		first := len(tensorPointers)
		for _, t := range batch.Tensors {
			w := &tensors[len(tensorPointers)]
			w.Key, w.Stored, w.Type, w.Dimensions = t.Key, pb.Type(t.Stored), pb.Type(t.Type), int32(t.Dimensions)
			w.Rows, w.Columns, w.Offset, w.RowStride = int64(t.Rows), int64(t.Columns), int64(t.Offset), int64(t.RowStride)
			w.Runs, w.Fill, w.Segments = t.Runs, t.Fill, int64(t.Segments)
			if t.Cells > 0 {
				w.Cells, w.CellsAfter = int64(t.Cells), int64(t.CellsOffset-t.Offset)
			}
			tensorPointers = append(tensorPointers, w)
		}
		out[i] = &pb.Batch{
			Tensors: tensorPointers[first:], RealRows: batch.RealRows, StepRows: batch.StepRows, StepLabels: batch.StepLabels,
			NextEpoch: batch.Next.Epoch, NextPosition: batch.Next.Position, Seed: batch.Seed,
			Substitutes: batch.Substitutes,
		}
	}
	return out
}
