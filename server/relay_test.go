package server

import (
	"context"
	"net"
	"testing"
	"testing/synctest"
)

// A scheduler signals every process of a job. A relay that stayed would fail all its owner's later calls.
func TestAnIdleRelayEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		owner, theirs := net.Pipe()
		defer owner.Close()
		ctx, stop := context.WithCancel(t.Context())
		ended := make(chan error, 1)
		go func() { ended <- Relay(ctx, Target{Address: "unix:" + t.TempDir() + "/unused"}, theirs, theirs) }()
		synctest.Wait()
		stop()
		if synctest.Wait(); len(ended) == 0 {
			t.Error("the relay still waits for calls")
		}
	})
}
