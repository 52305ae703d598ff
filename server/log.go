package server

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/tokenfeed/tokenfeed/report"
)

// NewLog writes a line of "text" or "json" for each event of at least this level.
func NewLog(out io.Writer, format, level string) (*slog.Logger, error) {
	var least slog.Level
	if least.UnmarshalText([]byte(level)) != nil {
		return nil, fmt.Errorf("there is no log level %q\nhint: choose info, warn or error", level)
	}
	options := &slog.HandlerOptions{Level: least}
	switch format {
	case "text":
		return slog.New(slog.NewTextHandler(out, options)), nil
	case "json":
		// JSON lets through some characters that a terminal obeys.
		options.ReplaceAttr = func(_ []string, a slog.Attr) slog.Attr {
			if a.Value.Kind() == slog.KindString {
				a.Value = slog.StringValue(report.Printable(a.Value.String()))
			}
			return a
		}
		return slog.New(slog.NewJSONHandler(out, options)), nil
	}
	return nil, fmt.Errorf("there is no log format %q\nhint: choose text or json", format)
}

func peerOf(ctx context.Context) string {
	if caller, ok := peer.FromContext(ctx); ok {
		return caller.Addr.String()
	}
	return ""
}

func (s *service) logFailure(ctx context.Context, method string, err error) {
	level, failed := slog.LevelWarn, status.Convert(err)
	switch {
	case err == nil, ctx.Err() != nil, s.stopping.Err() != nil:
		return
	case failed.Code() == codes.Unavailable && strings.HasPrefix(failed.Message(), "transport"):
		return // the client has gone
	case failed.Code() == codes.DataLoss:
		level = slog.LevelError
	}
	s.log.Log(ctx, level, "call failed", "peer", peerOf(ctx), "method", method, "code", failed.Code().String(), "error", failed.Message())
}

// refusals returns what records a call with a wrong token. Anyone can make those, so at most one a
// second is logged.
func (s *service) refusals() func(context.Context) {
	var logged atomic.Int64
	return func(ctx context.Context) {
		s.metrics.refused.Inc()
		if now := time.Now().Unix(); logged.Swap(now) != now {
			s.log.Warn("token refused", "peer", peerOf(ctx))
		}
	}
}
