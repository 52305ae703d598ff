package server

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"

	"google.golang.org/grpc/mem"
)

// A frame is a byte for its kind, a little-endian u32 length, and that many bytes. In a reply, the
// kind is messageFrame or a status code.
const messageFrame = 255

func readFrame(r io.Reader, limit uint32) ([]byte, error) {
	var header [5]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	size := binary.LittleEndian.Uint32(header[1:])
	if size > limit {
		return nil, fmt.Errorf("a frame of %d bytes is over the limit of %d", size, limit)
	}
	data := make([]byte, size)
	_, err := io.ReadFull(r, data)
	return data, err
}

// writeFrame makes one system call.
func writeFrame(w io.Writer, kind byte, data mem.BufferSlice) error {
	frame := append(make(net.Buffers, 0, 1+len(data)), binary.LittleEndian.AppendUint32([]byte{kind}, uint32(data.Len())))
	for _, buffer := range data {
		frame = append(frame, buffer.ReadOnlyData())
	}
	_, err := frame.WriteTo(w)
	return err
}
