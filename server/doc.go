// Package server offers datasets over gRPC. It decides who may call, and bounds what callers can
// make it hold. It keeps no state that a batch depends on.
package server
