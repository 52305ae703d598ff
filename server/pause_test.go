package server

import (
	"context"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/test/bufconn"

	pb "github.com/tokenfeed/tokenfeed/proto/tokenfeed/v1"
)

// The clock is a fake one. The client pings as the Python one does, and never reconnects.
func TestAStreamOutlastsAPauseOfAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener, catalog := bufconn.Listen(1<<16), testCatalog(t)
		ctx, stop := context.WithCancel(t.Context())
		served := make(chan error)
		go func() { served <- Serve(ctx, listener, catalog, Config{MaxStreams: 4, BufferBytes: 16 << 20}) }()
		client, connection := (&testServer{socket: "/unused"}).connect(
			grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }),
			grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 10 * time.Second}),
			grpc.WithStaticStreamWindowSize(1<<16))
		defer func() {
			_ = connection.Close()
			stop()
			if err := <-served; err != nil {
				t.Error(err)
			}
		}()
		selection := &pb.Selection{Dataset: "counting", OptionsJson: `{"layout": "window", "max_length": 100}`}
		stream, err := client.Stream(ctx, &pb.StreamRequest{Selection: selection, ScheduleJson: `{"batch_size": 1}`})
		if err != nil {
			t.Fatal(err)
		}
		for position := int64(1); position < 2000; {
			response, err := stream.Recv()
			if err != nil {
				t.Fatal(err)
			}
			if position == 1 {
				time.Sleep(time.Hour)
			}
			for _, batch := range response.GetBatches() {
				if position++; position < 2000 && batch.GetNextPosition() != position-1 {
					t.Fatalf("batch %d leads to %d", position-1, batch.GetNextPosition())
				}
			}
		}
	})
}
