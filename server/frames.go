package server

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"

	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
)

// Frames carry calls on a Unix socket without gRPC, to a relay or to a private server.
//
// A frame is a byte for its kind, a little-endian u32 length, and that many bytes. A call is one frame,
// whose kind is the method's place in framedMethods. A reply's kind is messageFrame, or else a status code,
// which comes with its text. A stream's answer is its messages and then its status. Any other call's is one
// frame: its message, or the status with which it failed.
const messageFrame = 255

var framedMethods = [...]string{
	methodDescribe, methodFetch, methodShow, methodStream, methodRead, methodSendList, methodChange, methodTrace,
}

type framedCall struct {
	method  string
	request []byte
}

// A framedHandler makes a call, and sends each message of its answer.
type framedHandler func(ctx context.Context, call framedCall, send func(mem.BufferSlice) error) error

func readCall(r io.Reader, limit uint32) (framedCall, error) {
	var header [5]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return framedCall{}, err
	}
	size := binary.LittleEndian.Uint32(header[1:])
	if size > limit || int(header[0]) >= len(framedMethods) {
		return framedCall{}, fmt.Errorf("a frame of kind %d and %d bytes is not a call", header[0], size)
	}
	// A large request takes memory only as its bytes arrive.
	request := bytes.NewBuffer(make([]byte, 0, min(size, 1<<20)+bytes.MinRead))
	_, err := io.CopyN(request, r, int64(size))
	return framedCall{framedMethods[header[0]], request.Bytes()}, err
}

// answer fails only if the connection is of no more use. If ctx has ended, it sends no status: the
// client then sees the connection close, and makes another.
func (c framedCall) answer(ctx context.Context, w io.Writer, handler framedHandler) error {
	err := handler(ctx, c, func(message mem.BufferSlice) error {
		defer message.Free()
		return writeFrame(w, messageFrame, message)
	})
	if err == nil && c.method != methodStream || ctx.Err() != nil {
		return ctx.Err()
	}
	result := status.Convert(err)
	return writeFrame(w, byte(result.Code()), mem.BufferSlice{mem.SliceBuffer(result.Message())})
}

func writeFrame(w io.Writer, kind byte, data mem.BufferSlice) error {
	frame := append(make(net.Buffers, 0, 1+len(data)), binary.LittleEndian.AppendUint32([]byte{kind}, uint32(data.Len())))
	for _, buffer := range data {
		frame = append(frame, buffer.ReadOnlyData())
	}
	_, err := frame.WriteTo(w)
	return err
}
