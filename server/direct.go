package server

import (
	"bufio"
	"context"
	"net"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "github.com/tokenfeed/tokenfeed/proto/tokenfeed/v1"
)

// serveDirectly answers fetches without gRPC, whose cost for each call is many times that of a
// small batch. A request is one frame, and so is its reply. A failure gives only its code: the
// client then repeats the call by gRPC, which reports it.
func (s *service) serveDirectly(listener net.Listener) {
	for {
		connection, err := listener.Accept()
		if err != nil {
			// Clients that found the socket open would wait for nothing.
			_ = listener.Close()
			return
		}
		go s.answerFetches(connection)
	}
}

func (s *service) answerFetches(connection net.Conn) {
	defer connection.Close()
	defer context.AfterFunc(s.stopping, func() { _ = connection.Close() })()
	ctx := leaseWatcher{}.TagRPC(leaseWatcher{}.TagConn(context.Background(), nil), nil)
	defer connectionOf(ctx).end()
	for in := bufio.NewReader(connection); ; {
		var request pb.FetchRequest
		data, err := readFrame(in, maxRequestBytes)
		if err != nil || proto.Unmarshal(data, &request) != nil || s.answerFetch(ctx, &request, connection) != nil {
			return
		}
	}
}

func (s *service) answerFetch(ctx context.Context, request *pb.FetchRequest, connection net.Conn) error {
	response, err := s.Fetch(ctx, request)
	if err != nil {
		return writeFrame(connection, byte(status.Code(err)), nil)
	}
	reply, err := payloadCodec{s.buffers}.Marshal(response)
	if err != nil {
		return err
	}
	defer reply.Free()
	return writeFrame(connection, messageFrame, reply)
}
