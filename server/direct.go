package server

import (
	"bufio"
	"context"
	"net"
	"sync/atomic"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "github.com/tokenfeed/tokenfeed/proto/tokenfeed/v1"
)

// An answer up to this size takes one system call.
const directWriteBytes = 64 << 10

// serveDirectly answers fetches without gRPC, whose cost for each call is many times that of a
// small batch. A client repeats by gRPC any call that fails here.
func (s *service) serveDirectly(listener net.Listener) {
	var pollers atomic.Int32
	for {
		connection, err := listener.Accept()
		if err != nil {
			// Clients that found the socket open would wait for nothing.
			_ = listener.Close()
			return
		}
		go s.answerFetches(connection.(*net.UnixConn), &pollers)
	}
}

func (s *service) answerFetches(accepted *net.UnixConn, pollers *atomic.Int32) {
	connection, err := takeOver(accepted, pollers)
	if err != nil {
		return
	}
	defer connection.file.Close()
	defer context.AfterFunc(s.stopping, connection.interrupt)()
	ctx := leaseWatcher{}.TagRPC(leaseWatcher{}.TagConn(context.Background(), nil), nil)
	defer connectionOf(ctx).end()
	in, out := bufio.NewReader(connection), bufio.NewWriterSize(connection.file, directWriteBytes)
	for {
		call, err := readCall(in, maxRequestBytes)
		if err != nil || call.answer(ctx, out, s.fetchFramed) != nil || out.Flush() != nil {
			return
		}
	}
}

func (s *service) fetchFramed(ctx context.Context, call framedCall, send func(mem.BufferSlice) error) error {
	var request pb.FetchRequest
	if call.method != methodFetch || proto.Unmarshal(call.request, &request) != nil {
		return status.Error(codes.Unimplemented, "this socket answers only fetches")
	}
	response, err := s.Fetch(ctx, &request)
	if err != nil {
		return err
	}
	message, err := payloadCodec{s.buffers}.Marshal(response)
	if err != nil {
		return err
	}
	return send(message)
}
