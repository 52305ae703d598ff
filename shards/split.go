package shards

import (
	"context"
	"slices"
	"sync"

	"github.com/tokenfeed/tokenfeed/internal/arrays"
	"github.com/tokenfeed/tokenfeed/shards/format"
	"github.com/tokenfeed/tokenfeed/shards/internal/foreign"
	"github.com/tokenfeed/tokenfeed/shards/internal/paging"
)

// A Split is one sequence of tokens, which an index cuts into examples. It is safe for
// concurrent use.
type Split struct {
	Name   string
	Fields []format.Field
	// Fingerprint names the content.
	Fingerprint string
	// Longest is the length of the longest example, or 0 where that is not known.
	Longest int
	// Wide says that ids may need more than 16 bits.
	Wide bool

	sources []tokenSource
	byToken arrays.Locator

	// indexes is empty until the split knows its examples.
	indexes   []index
	byExample arrays.Locator
	mixed     bool // the indexes are of several kinds
	classes   int
	meaning   *format.Meaning
	inputs    *fileNames
	lists     []*List // keeps derived indexes mapped
	// allExamples counts those of the whole dataset.
	allExamples int64
	finding     sync.Mutex
	find        func(context.Context) (*Split, error)
	found       *Split
	unmarked    error // why no examples can be found

	measuring sync.Once
	measured  footprint

	describing sync.Once
	attributes []Attribute
}

// A tokenSource is the file that holds one run of a split's tokens.
type tokenSource struct {
	// lossMask is nil if every token counts.
	tokens, lossMask *paging.File
	classMap         []uint32
	signed           bool
}

// An index cuts a run of the split's tokens into examples.
type index struct {
	kind               foreign.IndexKind
	file               *paging.File
	firstToken, tokens int64
	// unit is the bytes in a token for indexMegatron, and the tokens in a row for indexRows.
	unit     int64
	classMap []uint32
	kept     []keptPlace // for each of the split's kept columns
	origins  *format.ShardOrigins
}

func (s *Split) indexOf(example int64) *index {
	at, _ := s.byExample.Find(example)
	return &s.indexes[at]
}

// Tokens counts the split's tokens.
func (s *Split) Tokens() int64 { return s.byToken.Total() }

// Examples counts the split's examples. It is 0 where they must first be found by
// [Split.WithExamples].
func (s *Split) Examples() int64 {
	if len(s.indexes) == 0 {
		return 0
	}
	return s.byExample.Total()
}

// Has reports whether the split's examples carry the field.
func (s *Split) Has(field format.Field) bool { return slices.Contains(s.Fields, field) }

// MarksExamples is false for token files that are one unbroken run of tokens.
func (s *Split) MarksExamples() bool { return s.unmarked == nil }

// WithExamples returns the split with its examples known. For token files with no index that
// takes one scan, whose result is cached.
func (s *Split) WithExamples(ctx context.Context) (_ *Split, err error) {
	if s.find == nil {
		return s, s.unmarked
	}
	s.finding.Lock()
	defer s.finding.Unlock()
	if s.found == nil {
		s.found, err = s.find(ctx)
	}
	return s.found, err
}

// forgetExamples drops what WithExamples has found. It does not wait for a scan that is under way.
func (s *Split) forgetExamples() {
	if s.finding.TryLock() {
		s.found = nil
		s.finding.Unlock()
	}
}

// An Extent is a run of a split's tokens.
type Extent struct {
	Start  int64
	Length int
}

// eachTokens visits all tokens in order, many at a time, with the place of the first.
func (s *Split) eachTokens(ctx context.Context, visit func(start int64, ids []uint32)) error {
	const step = 1 << 20
	var reader Reader
	ids := make([]uint32, min(step, s.Tokens()))
	for start := int64(0); start < s.Tokens(); start += step {
		if err := ctx.Err(); err != nil {
			return err
		}
		n := int(min(step, s.Tokens()-start))
		copies := []Copy{{Extent: Extent{start, n}}}
		err := reader.ReadContext(ctx, func() error { return reader.Tokens(s, copies, arrays.Cast[byte](ids), 4) })
		if err != nil {
			return err
		}
		visit(start, ids[:n])
	}
	return nil
}

// pager is the one that the split's dataset was opened with.
func (s *Split) pager() *paging.Pager { return s.sources[0].tokens.Pager }
