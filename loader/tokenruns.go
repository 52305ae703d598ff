package loader

import (
	"context"
	"slices"

	"github.com/tokenfeed/tokenfeed/shards"
)

// tokenRuns join the tokens of a view's examples, for windows to be cut from. A run is neighbouring
// examples, whose tokens lie together in the split too.
type tokenRuns struct {
	// Each run has a pair: where it starts among the joined tokens, and in the split.
	sortedPairs
	unordered bool
}

func (s *subset) joinTokens(ctx context.Context) (*tokenRuns, error) {
	runs, err := s.cachePairs(ctx, s.key+" token runs 1", int64(s.tokens.Length), func(w *shards.ListWriter) error {
		var pairs []int64
		joined, end := int64(0), int64(-1)
		err := s.each(ctx, s.all(), func(_ []int64, extents []shards.Extent) error {
			pairs = pairs[:0]
			for _, extent := range extents {
				if extent.Length == 0 {
					continue
				}
				if extent.Start != end {
					pairs = append(pairs, joined, extent.Start)
				}
				joined, end = joined+int64(extent.Length), extent.Start+int64(extent.Length)
			}
			w.AppendAll(pairs)
			return nil
		})
		w.AppendAll([]int64{joined, 0})
		return err
	})
	return &tokenRuns{runs, s.unordered}, err
}

// A spanCutter calls visit with the parts of each span, in order. Each span has at least one.
type spanCutter func(reader *shards.Reader, spans []shards.Extent, visit func(span int, part shards.Extent)) error

// locate is a [spanCutter] that gives the parts of the split which spans of the joined tokens cover.
func (t *tokenRuns) locate(
	reader *shards.Reader, spans []shards.Extent, visit func(span int, part shards.Extent),
) error {
	return t.near(reader, spans, func(span int, pairs []int64) {
		for at, end := spans[span].Start, spans[span].Start+int64(spans[span].Length); at < end; pairs = pairs[2:] {
			upTo := min(end, pairs[2])
			visit(span, shards.Extent{Start: pairs[1] + at - pairs[0], Length: int(upTo - at)})
			at = upTo
		}
	})
}

// cutRuns replaces each run of the picks' windows, from first on, by its parts.
func (p *picks) cutRuns(first int, cut spanCutter) error {
	windows := p.windows[first:]
	if len(windows) == 0 {
		return nil
	}
	firstRun := windows[0].first
	p.spans, p.runs = append(p.spans[:0], p.runs[firstRun:]...), p.runs[:firstRun]
	window, spanEnd := 0, windows[0].end-firstRun
	err := cut(p.reader, p.spans, func(span int, part shards.Extent) {
		if span == spanEnd {
			window++
			spanEnd, windows[window].first = windows[window].end-firstRun, len(p.runs)
		}
		if len(p.runs) < maxPackedItems {
			p.runs = append(p.runs, part)
		}
		windows[window].end = len(p.runs)
	})
	if len(p.runs) == maxPackedItems {
		return errTooManyItems
	}
	return err
}

// stretches turns those of the joined tokens into the stretches of the split that hold them. Examples
// that are out of order lie in no stretch.
func (t *tokenRuns) stretches(joined []Stretch) ([]Stretch, error) {
	if t.unordered {
		return nil, nil
	}
	var edges []shards.Extent
	for _, s := range joined {
		edges = append(edges, shards.Extent{Start: s.First, Length: 1}, shards.Extent{Start: s.End - 1, Length: 1})
	}
	var reader shards.Reader
	return joined, reader.Read(func() error {
		return t.locate(&reader, edges, func(edge int, token shards.Extent) {
			if s := &joined[edge/2]; edge%2 == 0 {
				s.First = token.Start
			} else {
				s.End = token.Start + 1
			}
		})
	})
}

// joinedSpans gives the examples' tokens: among those that a view joins, if it is not nil.
func (q *inquiry) joinedSpans(t *tokenRuns) (spans []shards.Extent, _ error) {
	_, extents, err := q.extents()
	if extents = slices.DeleteFunc(extents, func(e shards.Extent) bool { return e.Length == 0 }); t == nil || err != nil {
		return extents, err
	}
	starts := make([]int64, len(extents))
	for i, extent := range extents {
		starts[i] = extent.Start
	}
	// add takes a run's pair, and the start of the next.
	add := func(pairs []int64, extents []shards.Extent) {
		for _, extent := range extents {
			if at := pairs[0] + extent.Start - pairs[1]; at >= pairs[2] {
				break
			} else if at >= pairs[0] {
				spans = append(spans, shards.Extent{Start: at, Length: extent.Length})
			}
		}
	}
	runs := t.pairs.Len()/2 - 1
	if t.unordered {
		var pairs []int64
		err = q.scan(t.pairs, run{0, t.pairs.Len()}, func(_ int64, chunk []int64) {
			for pairs = append(pairs[max(0, len(pairs)-2):], chunk...); len(pairs) > 2; pairs = pairs[2:] {
				first, _ := slices.BinarySearch(starts, pairs[1])
				add(pairs, extents[first:])
			}
		})
		return spans, err
	}
	afters, err := q.firstAtLeast(t.pairs, run{0, runs}, 2, 1, starts, 1)
	for i := 0; i < len(afters) && err == nil; i++ {
		if afters[i] > 0 {
			var pairs []int64
			pairs, err = readList(t.pairs, 2*afters[i]-2, 3)
			add(pairs, extents[i:i+1])
		}
	}
	return spans, err
}

func tokensIn(runs []shards.Extent) (tokens int64) {
	for _, run := range runs {
		tokens += int64(run.Length)
	}
	return tokens
}

// joinRuns appends the fewest runs that hold the same tokens.
func joinRuns(joined, runs []shards.Extent) []shards.Extent {
	for i, run := range runs {
		if last := len(joined) - 1; i > 0 && joined[last].Start+int64(joined[last].Length) == run.Start {
			joined[last].Length += run.Length
		} else {
			joined = append(joined, run)
		}
	}
	return joined
}
