package server

import (
	"context"

	"google.golang.org/grpc/stats"
)

// A leaseWatcher finds the leases that gRPC never returns: those of a broken connection, and
// that of a message sent just as its call was cancelled.
type leaseWatcher struct{}

type connection struct {
	context.Context
	end context.CancelFunc
}

type connectionKey struct{}

func connectionOf(ctx context.Context) connection { return ctx.Value(connectionKey{}).(connection) }

func (leaseWatcher) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context {
	open, end := context.WithCancel(context.Background())
	return context.WithValue(ctx, connectionKey{}, connection{open, end})
}

func (leaseWatcher) HandleConn(ctx context.Context, event stats.ConnStats) {
	if _, ended := event.(*stats.ConnEnd); ended {
		connectionOf(ctx).end()
	}
}

// A call knows the lease of the message that it is about to send.
type call struct{ latest *lease }

type callKey struct{}

func callOf(ctx context.Context) *call { return ctx.Value(callKey{}).(*call) }

func (leaseWatcher) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context {
	return context.WithValue(ctx, callKey{}, new(call))
}

func (leaseWatcher) HandleRPC(ctx context.Context, event stats.RPCStats) {
	if _, sent := event.(*stats.OutPayload); sent && ctx.Err() != nil && callOf(ctx).latest != nil {
		callOf(ctx).latest.abandon()
	}
}
