package server

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net"
	"runtime"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	pb "github.com/tokenfeed/tokenfeed/proto/tokenfeed/v1"
)

// Defaults of a [Config].
const (
	DefaultMaxStreams  = 1024
	DefaultBufferBytes = 256 << 20
)

const maxRequestBytes = 1 << 20

// Config is how a server is set up.
type Config struct {
	// Token, if set, must come with every call but those of the health service.
	Token string
	// MaxStreams bounds the calls in progress.
	MaxStreams int
	// BufferBytes bounds the batches on their way to clients, over all calls.
	BufferBytes int
	// StopGrace is how long a stop waits for clients that have paused in mid-message.
	StopGrace time.Duration
}

// Serve answers calls for the catalog's datasets until ctx ends, and closes the listener. Open
// streams then fail as unavailable, which tells their clients to reconnect.
func Serve(ctx context.Context, listener net.Listener, catalog *Catalog, config Config) error {
	buffers := newBuffers(config.BufferBytes)
	server := grpc.NewServer(
		grpc.InTapHandle(authorize(config.Token)),
		grpc.ForceServerCodecV2(payloadCodec{buffers}),
		grpc.StatsHandler(leaseWatcher{}),
		grpc.MaxRecvMsgSize(maxRequestBytes),
		// One connection may use all streams, and must still get its refusal and its health checks.
		grpc.MaxConcurrentStreams(uint32(config.MaxStreams)+16),
		grpc.MaxHeaderListSize(16<<10),
		grpc.ConnectionTimeout(20*time.Second),
		grpc.WriteBufferSize(messageBytes),
		// Clients ping every 10 seconds to notice a frozen server, also while they pause.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 2 * time.Minute, Timeout: time.Minute}),
	)
	pb.RegisterLoaderServiceServer(server, &service{
		catalog:  catalog,
		buffers:  buffers,
		stopping: ctx,
		rings:    make(chan struct{}, maxRings),
		calls:    make(chan struct{}, config.MaxStreams),
		// Some collators wait for the disk, so there are more of them than processors.
		collating: make(chan struct{}, max(16, 2*runtime.GOMAXPROCS(0))),
	})
	healthServer := health.NewServer()
	healthServer.SetServingStatus(pb.LoaderService_ServiceDesc.ServiceName, grpc_health_v1.HealthCheckResponse_SERVING)
	grpc_health_v1.RegisterHealthServer(server, healthServer)
	reflection.Register(server)

	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	select {
	case err := <-served:
		server.Stop()
		return err
	case <-ctx.Done():
	}
	healthServer.Shutdown()
	defer time.AfterFunc(config.StopGrace, server.Stop).Stop()
	server.GracefulStop()
	// A stop that comes at once may be ahead of Serve.
	if err := <-served; !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

// authorize judges a call by its headers, before its request is read.
func authorize(token string) tap.ServerInHandle {
	want := sha256.Sum256([]byte("Bearer " + token))
	return func(ctx context.Context, call *tap.Info) (context.Context, error) {
		if token == "" || strings.HasPrefix(call.FullMethodName, "/grpc.health.v1.Health/") {
			return ctx, nil
		}
		for _, value := range call.Header.Get("authorization") {
			if got := sha256.Sum256([]byte(value)); subtle.ConstantTimeCompare(got[:], want[:]) == 1 {
				return ctx, nil
			}
		}
		return ctx, status.Error(codes.Unauthenticated, "the token is missing or wrong\nhint: set TOKENFEED_TOKEN to the server's token")
	}
}
