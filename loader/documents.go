package loader

import (
	"context"
	"fmt"
	"math/bits"

	"github.com/tokenfeed/tokenfeed/internal/arrays"
	"github.com/tokenfeed/tokenfeed/shards"
)

// documentEdges are the places among a split's tokens at which one document gives way to the next. They lie
// in the cache, so a window's edges take two look-ups however the split indexes its examples.
type documentEdges struct {
	// edges has the low 32 bits of each, two to a number. That is enough, since the index narrows a search to
	// edges near the window.
	edges *shards.List
	// index counts, for each block of 1<<shift tokens, the edges before it.
	index *shards.List
	shift uint
}

// findDocuments returns nil unless the rows are windows that keep their documents apart.
func (r *Rows) findDocuments(ctx context.Context) (_ *documentEdges, err error) {
	if !r.Options.SeparateDocuments {
		return nil, nil
	}
	whole, tokens := wholeSplit(r.Dataset, r.split), r.split.Tokens()
	// A block has about a dozen edges.
	d := &documentEdges{shift: uint(min(bits.Len64(uint64(8*tokens/max(whole.count, 1))), 20))}
	d.edges, err = whole.cached(ctx, whole.key+" edges 1", 8, func(w *shards.ListWriter) error {
		var lows []uint32
		err := whole.eachEdge(ctx, func(edges []int64) {
			for _, edge := range edges {
				lows = append(lows, uint32(edge))
			}
			w.AppendAll(arrays.Cast[int64](lows))
			lows = append(lows[:0], lows[len(lows)&^1:]...)
		})
		w.AppendAll(arrays.Cast[int64](append(lows, 0, 0)))
		return err
	})
	if err != nil {
		return nil, err
	}
	key := fmt.Sprint(whole.key, " edges index 1 ", d.shift)
	d.index, err = whole.cached(ctx, key, 8, func(w *shards.ListWriter) error {
		var blockStart, before int64
		endBlocksUpTo := func(token int64) {
			for ; blockStart <= token; blockStart += 1 << d.shift {
				w.Append(uint64(before))
			}
		}
		err := whole.eachEdge(ctx, func(edges []int64) {
			for _, edge := range edges {
				endBlocksUpTo(edge)
				before++
			}
		})
		endBlocksUpTo(tokens + 1<<d.shift)
		return err
	})
	return d, err
}

// eachEdge visits the edges of a whole split, in order and once each.
func (s *subset) eachEdge(ctx context.Context, visit func(edges []int64)) error {
	var edges []int64
	var last int64
	return s.each(ctx, s.all(), func(_ []int64, extents []shards.Extent) error {
		edges = edges[:0]
		for _, extent := range extents {
			// Another tool's index may leave tokens out, which then count as a document of their own.
			for _, edge := range [2]int64{extent.Start, extent.Start + int64(extent.Length)} {
				if edge > last {
					edges, last = append(edges, edge), edge
				}
			}
		}
		visit(edges)
		return nil
	})
}

// locate is a [spanCutter] that cuts spans of the split's tokens at each edge.
func (d *documentEdges) locate(
	reader *shards.Reader, spans []shards.Extent, visit func(span int, part shards.Extent),
) error {
	numbers := make([]int64, 4*len(spans))
	counts, bounds := numbers[:2*len(spans)], numbers[2*len(spans):]
	for i, span := range spans {
		counts[2*i], counts[2*i+1] = span.Start>>d.shift, (span.Start+int64(span.Length)-1)>>d.shift+1
	}
	if err := reader.Lookup(d.index, counts); err != nil {
		return err
	}
	for i := 0; i < len(bounds); i += 2 {
		bounds[i], bounds[i+1] = counts[i]/2, counts[i+1]/2+1
	}
	return reader.ViewRanges(d.edges, bounds, func(nth int, numbers []int64) {
		span, first, done := spans[nth], counts[2*nth], 0
		for _, edge := range arrays.Cast[uint32](numbers)[first%2:][:counts[2*nth+1]-first] {
			place := int(int32(edge - uint32(span.Start)))
			if place >= span.Length {
				break
			}
			if place > 0 {
				visit(nth, shards.Extent{Start: span.Start + int64(done), Length: place - done})
				done = place
			}
		}
		visit(nth, shards.Extent{Start: span.Start + int64(done), Length: span.Length - done})
	})
}

// separate makes a run of each document in the picks' windows, from first on. The token after a row of this
// length is left out if it starts a document, since nothing in the row may predict it.
func (d *documentEdges) separate(p *picks, first int, length int64) error {
	if err := p.cutRuns(first, d.locate); err != nil {
		return err
	}
	for item := first; item < len(p.windows); item++ {
		if runs := p.runsOf(item); runs[len(runs)-1].Length == 1 && tokensIn(runs) > length {
			p.windows[item].end--
		}
	}
	return nil
}
