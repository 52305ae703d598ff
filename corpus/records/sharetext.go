package records

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
)

// Where the records of a text format may start, as far as can be told from the middle of a file.
type boundaries int

const (
	unknownBoundaries boundaries = iota // only reading from the start tells
	afterEachLine
	afterBlankLines
)

// narrowText limits an open reader to its span. stored is how many bytes of the
// file come before the cutter's text, or -1 if the text is not stored as it is.
func (r *Reader) narrowText(c *cutter, o Options, stored int64) error {
	s := r.source.span
	switch {
	case stored >= 0 && c.boundaries != unknownBoundaries:
		return r.seekText(c, stored+c.offset)
	case stored >= 0:
		r.skipText(c, s.size-stored)
		return nil
	}
	// A decompressor's place in the stored bytes may differ between its versions; the text's length cannot.
	total, err := r.measure(func(content io.Reader) io.Reader { return o.decode(content) })
	r.skipText(c, total)
	return err
}

// measure reads the source once more, for the length of its content.
func (r *Reader) measure(decode func(io.Reader) io.Reader) (int64, error) {
	stream := r.stored.Range(0, math.MaxInt64)
	second := Reader{source: r.source}
	defer second.Close()
	content, _, err := second.decompress(bufio.NewReaderSize(stream, 64<<10))
	if err != nil {
		return 0, err
	}
	return io.Copy(io.Discard, decode(content))
}

// seekText points the cutter at the span's records. The file's first is at start.
func (r *Reader) seekText(c *cutter, start int64) error {
	s := r.source.span
	from, err := r.boundaryFrom(s.from, start, c)
	if err != nil {
		return err
	}
	to, err := r.boundaryFrom(s.to, start, c)
	if err != nil {
		return err
	}
	if source, newline := r.source, c.newline; from > start {
		c.line, c.lineInFile = 1, source.Line
		s.countLinesBy(func() (int64, error) { return source.countLines(from, newline) })
	}
	stream := r.stored.Range(from, to)
	c.source, c.window, c.last = newMeter(stream, r.input.report), nil, false
	return c.fill(chunkBytes)
}

// boundaryFrom returns the first place, at an offset or after it, where a record surely starts.
func (r *Reader) boundaryFrom(offset, start int64, c *cutter) (int64, error) {
	if offset <= start || offset == r.source.span.size {
		return max(offset, start), nil
	}
	offset-- // the line that ends here, or later, is not whole
	stream := r.stored.Range(offset, math.MaxInt64)
	for lines, blank := bufio.NewReader(stream), false; ; {
		piece, err := lines.ReadSlice(c.newline)
		offset, blank = offset+int64(len(piece)), blank && isBlank(piece)
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
		case isEnd(err), err == nil && (blank || c.boundaries == afterEachLine):
			return offset, nil
		case err != nil:
			return 0, err
		default:
			blank = true
		}
	}
}

func (s Source) countLines(end int64, newline byte) (lines int64, err error) {
	stored, err := s.open()
	if err != nil {
		return 0, err
	}
	defer stored.Close()
	stream := stored.Range(0, end)
	buffer := make([]byte, chunkBytes)
	for end > 0 {
		n, err := io.ReadFull(stream, buffer[:min(end, chunkBytes)])
		if err != nil {
			return 0, fmt.Errorf("%w; %w", err, errChanged)
		}
		lines, end = lines+int64(bytes.Count(buffer[:n], []byte{newline})), end-int64(n)
	}
	return lines, nil
}

// skipText cuts the text from its start, as a whole read does, and passes over
// what lies outside the span. That costs little beside scanning it.
func (r *Reader) skipText(c *cutter, total int64) {
	from, to := r.source.span.positions(total)
	next := r.next
	r.next = func() (Chunk, error) {
		for c.offset < to {
			start := c.offset
			chunk, err := next()
			if err != nil {
				return nil, err
			}
			b := c.latest
			if c.offset <= from {
				b.release()
				continue
			}
			first, end := int(max(from-start, 0)), int(min(to, c.offset)-start)
			r.input.advance(scale(r.source.span.size, int64(end-first), max(total, int64(end))))
			if values, isJSON := chunk.(*jsonValuesChunk); isJSON { // whose records may all be on one line
				values.keep(first, end)
			} else if first > 0 || end < len(b.data) {
				chunk = &someLines{Chunk: chunk, from: b.lineFrom(first), to: b.lineFrom(end), hasEnd: end == len(b.data)}
			}
			return chunk, nil
		}
		return nil, io.EOF
	}
}

// lineFrom numbers the first line that starts at an offset or after it.
func (b *block) lineFrom(offset int) int64 {
	if offset == 0 {
		return b.line
	}
	return b.line + 1 + int64(bytes.Count(b.data[:offset-1], []byte{b.newline}))
}

// someLines is the records of a chunk that start on certain lines.
type someLines struct {
	Chunk
	from, to int64
	hasEnd   bool
}

// Scan counts blank rows with the record below them, or with the chunk's end.
func (c *someLines) Scan(record *Record, visit func() bool) error {
	blank := record.Blank
	err := c.Chunk.Scan(record, func() (more bool) {
		if record.Line < c.from || record.Line >= c.to {
			record.Blank = blank
			return record.Line < c.to
		}
		more, blank = visit(), record.Blank
		return more
	})
	if !c.hasEnd {
		record.Blank = blank
	}
	return err
}
