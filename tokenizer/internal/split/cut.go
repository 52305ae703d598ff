package split

import (
	"github.com/tokenfeed/tokenfeed/tokenizer/internal/pattern"
	"github.com/tokenfeed/tokenfeed/tokenizer/internal/spec"
)

// A behavior says what becomes of the matches.
type behavior int

const (
	onlyMatches behavior = iota
	removed
	isolated
	contiguous
	mergedWithPrevious
	mergedWithNext
)

// A Cut divides a text by a pattern. It is safe for concurrent use, with one
// Cursor for each caller.
type Cut struct {
	// MakesWords is whether the pieces are known to be short enough to cache.
	MakesWords bool

	pattern  pattern.Pattern
	behavior behavior
	invert   bool
}

// Words returns the cut that keeps the matches of p, which are words.
func Words(p pattern.Pattern) *Cut { return &Cut{MakesWords: true, pattern: p, behavior: onlyMatches} }

func newCut(p pattern.Pattern, name string, invert bool) (*Cut, error) {
	b, ok := map[string]behavior{
		"Removed": removed, "Isolated": isolated, "Contiguous": contiguous,
		"MergedWithPrevious": mergedWithPrevious, "MergedWithNext": mergedWithNext,
	}[name]
	if !ok {
		return nil, spec.Unknown("split behavior", name)
	}
	scanner, isScanner := p.(*pattern.Scanner)
	if isScanner && (b == removed && invert || b == isolated && !scanner.Gaps) {
		return Words(p), nil
	}
	return &Cut{MakesWords: isScanner && b == isolated, pattern: p, behavior: b, invert: invert}, nil
}

// OnlyAt reports whether c leaves whole any text that lacks the literal.
func (c *Cut) OnlyAt(literal pattern.Literal) bool {
	return c.pattern == literal && !c.invert && c.behavior != onlyMatches
}

// A Cursor is a place in a text that is being cut, and the memory for doing so.
type Cursor struct {
	matches, pieces []pattern.Span

	next       int    // where the search goes on
	start, end uint32 // the piece that may yet grow
	afterMatch bool
}

// Reset moves at to the start of a text.
func (at *Cursor) Reset() {
	at.next, at.start, at.end, at.afterMatch = 0, 0, 0, false
	if at.matches == nil {
		at.matches = make([]pattern.Span, 0, pattern.Batch)
	}
}

// Next returns the next pieces of text, which is not empty, and whether more
// may follow. None is empty. They are valid until at is used again.
func (c *Cut) Next(at *Cursor, text []byte) (pieces []pattern.Span, more bool, err error) {
	matches, next, err := c.pattern.Find(at.matches, text, at.next)
	at.next, more = next, next < len(text)
	if c.behavior == onlyMatches || err != nil {
		return matches, more, err
	}
	at.pieces = at.pieces[:0]
	for _, m := range matches {
		if m.Start > at.end {
			c.advance(at, m.Start, c.invert)
		}
		c.advance(at, m.End, !c.invert)
	}
	if !more {
		if int(at.end) < len(text) {
			c.advance(at, uint32(len(text)), c.invert)
		}
		at.endPiece()
	}
	return at.pieces, more, nil
}

// advance takes in the match, or the gap between two, that reaches to end.
func (c *Cut) advance(at *Cursor, end uint32, isMatch bool) {
	var joins bool
	switch c.behavior {
	case contiguous:
		joins = isMatch == at.afterMatch
	case mergedWithPrevious:
		joins = isMatch && !at.afterMatch
	case mergedWithNext:
		joins = at.afterMatch && !isMatch
	}
	if !joins {
		at.endPiece()
	}
	if c.behavior == removed && isMatch {
		at.start = end
	}
	at.end, at.afterMatch = end, isMatch
}

func (at *Cursor) endPiece() {
	if at.start < at.end {
		at.pieces = append(at.pieces, pattern.Span{Start: at.start, End: at.end})
	}
	at.start = at.end
}
