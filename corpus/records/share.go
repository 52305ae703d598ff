package records

import (
	"fmt"
	"math"
	"math/bits"
	"sync"
	"sync/atomic"
)

// A span is the stored bytes of a file that fall to one share. Each record has
// one position in its file, which depends on the content alone, and belongs to
// the span that holds that position. So spans that meet lose and repeat nothing.
type span struct {
	from, to int64
	size     int64 // of the whole file
	// linesBefore is set by a reader that seeks, and so numbers its lines from there.
	linesBefore atomic.Pointer[func() (int64, error)]
}

// Share returns share number index, from 0, of count contiguous shares of about
// equal bytes. In order, the shares hold exactly the records of the sources. A
// share may be empty, and a source in it may give no record.
func Share(sources []Source, index, count int) ([]Source, error) {
	if index < 0 || index >= count {
		return nil, fmt.Errorf("there is no part %d of %d\nhint: number the parts from 0", index, count)
	}
	var total int64
	for _, source := range sources {
		if !source.Repeatable() {
			return nil, fmt.Errorf("%s can be read only once, so it cannot be divided into parts\nhint: save it to a file first", source)
		}
		total += source.Size
	}
	from, to := scale(total, int64(index), int64(count)), scale(total, int64(index+1), int64(count))
	var mine []Source
	var end int64
	for i, source := range sources {
		start := end
		source.Index, end = i, end+source.Size
		switch s := (&span{from: max(from, start) - start, to: min(to, end) - start, size: source.Size}); {
		case source.Size == 0: // or not known
			if from <= start && (start < to || index == count-1) {
				mine = append(mine, source)
			}
		case s.to-s.from == source.Size:
			mine = append(mine, source)
		case s.from < s.to:
			source.span, source.Size = s, s.to-s.from
			mine = append(mine, source)
		}
	}
	return mine, nil
}

// scale returns value*part/whole, for a part of at most the whole.
func scale(value, part, whole int64) int64 {
	high, low := bits.Mul64(uint64(value), uint64(part))
	quotient, _ := bits.Div64(high, low, uint64(whole))
	return int64(quotient)
}

// positions returns those that fall to the span, if the file's run up to total. A nil span has all.
func (s *span) positions(total int64) (from, to int64) {
	switch {
	case s == nil:
		return 0, math.MaxInt64
	case s.reachesEnd():
		return scale(total, s.from, s.size), math.MaxInt64
	}
	return scale(total, s.from, s.size), scale(total, s.to, s.size)
}

func (s *span) reachesEnd() bool { return s == nil || s.to == s.size }

func (s *span) countLinesBy(count func() (int64, error)) {
	s.linesBefore.Store(new(sync.OnceValues(count)))
}

// An extent is the positions of a run of rows, which are spread evenly over them.
type extent struct{ start, end int64 }

// rowsBefore returns how many of the rows lie before a position.
func (e extent) rowsBefore(position, rows int64) int64 {
	switch {
	case position <= e.start:
		return 0
	case position >= e.end:
		return rows
	}
	return scale(rows, position-e.start, e.end-e.start)
}

// Cut reports whether other shares have some of the file.
func (s Source) Cut() bool { return s.span != nil }

// Continues reports whether the file's start is in an earlier share.
func (s Source) Continues() bool { return s.span != nil && s.span.from > 0 }

// Line turns a [Record.Line] into the file's own. The two differ in a share
// that was reached by seeking, where the first call reads what comes before it.
func (s Source) Line(line int64) (int64, error) {
	if s.span == nil || s.span.linesBefore.Load() == nil {
		return line, nil
	}
	before, err := (*s.span.linesBefore.Load())()
	if err != nil {
		return 0, fmt.Errorf("%s: cannot count the lines before this part: %w", s, err)
	}
	return before + line, nil
}

// Place names a [Record.Line] for a message. rows is [Reader.Rows].
func (s Source) Place(line int64, rows bool) string {
	unit := "line"
	if rows {
		unit = "row"
	}
	if own, err := s.Line(line); err == nil {
		return fmt.Sprintf("%s, %s %d", s, unit, own)
	}
	return fmt.Sprintf("%s, %s %d of this part", s, unit, line)
}
