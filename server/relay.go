package server

import (
	"bufio"
	"context"
	"errors"
	"io"
	"math"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// A Target is the server that a relay calls.
type Target struct {
	Address, Token string
	// TLSName, if set, turns TLS on. It is the name that the server's certificate must bear.
	TLSName string
	// Authorities is a PEM file of those to trust in place of the system's.
	Authorities string
}

func (t Target) credentials() (credentials.TransportCredentials, error) {
	switch {
	case t.TLSName == "":
		return insecure.NewCredentials(), nil
	case t.Authorities == "":
		return credentials.NewClientTLSFromCert(nil, t.TLSName), nil
	}
	return credentials.NewClientTLSFromFile(t.Authorities, t.TLSName)
}

// Relay makes calls, one at a time, for a forked Python process, in which grpcio hangs. It ends
// with ctx or with requests.
//
// A call is two frames from requests: the method's full name, then the request. Its answer is a frame
// for each message, then one whose kind is the status code and whose bytes are the status message.
func Relay(ctx context.Context, target Target, requests io.Reader, replies io.Writer) error {
	security, err := target.credentials()
	if err != nil {
		return err
	}
	// The times are those of the Python client's own channels.
	pauses := backoff.DefaultConfig
	pauses.BaseDelay, pauses.MaxDelay = 100*time.Millisecond, time.Second
	connection, err := grpc.NewClient(target.Address,
		grpc.WithTransportCredentials(security),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: pauses, MinConnectTimeout: 5 * time.Second}),
		grpc.WithNoProxy(),
		grpc.WithDisableServiceConfig(),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 10 * time.Second}),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(rawCodec{}), grpc.MaxCallRecvMsgSize(math.MaxInt32)),
	)
	if err != nil {
		return err
	}
	defer connection.Close()
	if target.Token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+target.Token)
	}
	ctx, end := context.WithCancel(ctx)
	defer end()
	// Reading goes on during a call, which would otherwise outlive a killed owner.
	calls := make(chan relayed, 1)
	go func() {
		defer end()
		for in := bufio.NewReader(requests); ; {
			method, err := readFrame(in, math.MaxInt32)
			if err != nil {
				return
			}
			request, err := readFrame(in, math.MaxInt32)
			if err != nil {
				return
			}
			calls <- relayed{string(method), request}
		}
	}()
	for {
		select {
		case <-ctx.Done():
			return nil
		case call := <-calls:
			result := status.Convert(call.run(ctx, connection, replies))
			// With no status, the owner sees the relay end, and starts another.
			if ctx.Err() != nil || writeFrame(replies, byte(result.Code()), mem.BufferSlice{mem.SliceBuffer(result.Message())}) != nil {
				return nil //nolint:nilerr // there is nobody to tell
			}
		}
	}
}

type relayed struct {
	method  string
	request []byte
}

func (c relayed) run(ctx context.Context, connection *grpc.ClientConn, replies io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := connection.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, c.method)
	if err != nil {
		return err
	}
	// If sending fails, receiving tells why.
	_ = stream.SendMsg(c.request)
	for err == nil {
		var message mem.BufferSlice
		if err = stream.RecvMsg(&message); err == nil {
			err = writeFrame(replies, messageFrame, message)
			message.Free()
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// rawCodec passes messages through unparsed.
type rawCodec struct{}

func (rawCodec) Name() string { return grpcproto.Name }

func (rawCodec) Marshal(message any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(message.([]byte))}, nil
}

func (rawCodec) Unmarshal(data mem.BufferSlice, into any) error {
	data.Ref()
	*into.(*mem.BufferSlice) = data
	return nil
}
