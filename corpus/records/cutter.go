package records

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"sync"
)

var buffers = sync.Pool{New: func() any { return new([chunkBytes]byte) }}

// A block is a run of whole records of some text format.
type block struct {
	data    []byte
	buffer  []byte // what data is a part of
	line    int64  // of data[0]
	newline byte
}

func (b *block) Size() int { return cap(b.buffer) }

func (b *block) release() {
	if cap(b.buffer) == chunkBytes {
		buffers.Put((*[chunkBytes]byte)(b.buffer[:chunkBytes]))
	}
	b.data, b.buffer = nil, nil
}

// A cutter cuts a stream of text into blocks.
type cutter struct {
	source  io.Reader
	buffer  []byte
	window  []byte // the end of buffer that is not yet handed out
	last    bool   // the window reaches the end of the stream
	line    int64  // of window[0]
	offset  int64  // of window[0]
	newline byte
	latest  block // that was handed out

	boundaries boundaries                      // set by the format
	lineInFile func(line int64) (int64, error) // if line counts from a seek
}

func newCutter(source io.Reader) (*cutter, error) {
	c := &cutter{source: source, line: 1, newline: '\n'}
	if err := c.fill(chunkBytes); err != nil {
		return nil, err
	}
	// A lone CR is text, except in a file whose lines end that way.
	feeds := bytes.Count(c.window, []byte("\n"))
	returns := bytes.Count(c.window, []byte("\r")) - bytes.Count(c.window, []byte("\r\n"))
	if c.last && returns > feeds && (feeds == 0 || bytes.HasSuffix(c.window, []byte("\r"))) || !c.last && returns > 8*(feeds+1) {
		c.newline = '\r'
	}
	return c, nil
}

// fill moves the window to a new buffer of the given size and reads into the rest.
func (c *cutter) fill(size int) error {
	if size == chunkBytes {
		c.buffer = buffers.Get().(*[chunkBytes]byte)[:]
	} else {
		c.buffer = make([]byte, size)
	}
	n := copy(c.buffer, c.window)
	// Not io.ReadFull, which would make a cut-off archive look like a short last read.
	for n < size && !c.last {
		read, err := c.source.Read(c.buffer[n:])
		n += read
		if c.last = err == io.EOF; err != nil && !c.last {
			return err
		}
	}
	c.window = c.buffer[:n]
	return nil
}

func (c *cutter) lineOf(offset int) int64 {
	return c.line + int64(bytes.Count(c.window[:offset], []byte{c.newline}))
}

// discard drops the start of the window.
func (c *cutter) discard(n int) {
	c.line, c.offset = c.lineOf(n), c.offset+int64(n)
	c.window = c.window[n:]
}

func (c *cutter) skipLines(count int) error {
	for range count {
		end := bytes.IndexByte(c.window, c.newline)
		for end < 0 && !c.last {
			if err := c.grow(); err != nil {
				return err
			}
			end = bytes.IndexByte(c.window, c.newline)
		}
		if end < 0 {
			end = len(c.window) - 1
		}
		c.discard(end + 1)
	}
	return nil
}

var errTooLong = errors.New("hint: split the record, or look there for a quote that is never closed")

func (c *cutter) grow() error {
	if len(c.window) > MaxRecordBytes {
		line, err := c.line, error(nil)
		if c.lineInFile != nil {
			line, err = c.lineInFile(line)
		}
		return cmp.Or(err, fmt.Errorf("the record on line %d is over the limit of %d MiB\n%w", line, MaxRecordBytes>>20, errTooLong))
	}
	return c.fill(min(max(2*len(c.window), chunkBytes), MaxRecordBytes+len("\r\n")))
}

// next hands out the start of the window. cut says how much of it is whole
// records, and must take all of the last window.
func (c *cutter) next(cut func(window []byte, last bool) (int, error)) (block, error) {
	for {
		n, err := cut(c.window, c.last)
		switch {
		case err != nil:
			return block{}, err
		case n > 0:
			c.latest = block{data: c.window[:n], buffer: c.buffer, line: c.line, newline: c.newline}
			c.discard(n)
			// The block's buffer may be reused at any time, so the rest moves out now.
			return c.latest, c.fill((len(c.window)/chunkBytes + 1) * chunkBytes)
		case c.last:
			return block{}, io.EOF
		}
		if err := c.grow(); err != nil {
			return block{}, err
		}
	}
}

func (c *cutter) wholeLines(window []byte, last bool) (int, error) {
	if last {
		return len(window), nil
	}
	return bytes.LastIndexByte(window, c.newline) + 1, nil
}

// cutLine splits off the first line, without its line end.
func cutLine(data []byte, newline byte) (line, rest []byte) {
	line = data
	if end := bytes.IndexByte(data, newline); end >= 0 {
		line, rest = data[:end], data[end+1:]
	}
	// Python's csv module writes CR CR LF on Windows, unless the file is opened just so.
	for len(line) > 0 && line[len(line)-1] == '\r' {
		line = line[:len(line)-1]
	}
	if newline == '\r' && len(line) > 0 && line[0] == '\n' {
		line = line[1:]
	}
	return line, rest
}

// trimMark drops the byte-order mark that joining files leaves at a line's start.
func trimMark(line []byte) []byte {
	if len(line) >= 3 && line[0] == 0xEF && line[1] == 0xBB && line[2] == 0xBF {
		return line[3:]
	}
	return line
}

func isSpace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\t' || c == '\n' || c == '\r') }

func skipSpace(data []byte, i int) int {
	for i < len(data) && isSpace(data[i]) {
		i++
	}
	return i
}

func isBlank(data []byte) bool { return skipSpace(data, 0) == len(data) }
