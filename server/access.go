package server

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"
)

// Access says who may call a server, and who may overhear.
type Access struct {
	// Token, if set, must come with every call but those of the health service.
	Token string
	// Certificate, if set, turns TLS on.
	Certificate *Certificate
	// NoAuth allows a port with no token, and NoTLS a token that crosses a network in clear.
	NoAuth, NoTLS bool
}

func (a Access) checkPort(address string, loopback bool) error {
	switch {
	case a.Token == "" && !a.NoAuth:
		return fmt.Errorf("anyone who can reach %s could read the data, other users of this machine included\n"+
			"hint: set TOKENFEED_TOKEN for the server and its clients, or pass --no-auth", address)
	case a.Token != "" && !loopback && a.Certificate == nil && !a.NoTLS:
		return fmt.Errorf("clients would send the token to %s in clear\n"+
			"hint: give --tls-cert and --tls-key, or on a network that you trust pass --no-tls", address)
	}
	return nil
}

// authorize judges a call by its headers, before its request is read.
func authorize(token string, refused func(context.Context)) tap.ServerInHandle {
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
		refused(ctx)
		return ctx, status.Error(codes.Unauthenticated, "the token is missing or wrong\nhint: set TOKENFEED_TOKEN to the server's token")
	}
}
