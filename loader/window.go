package loader

import (
	"cmp"
	"context"
	"errors"

	"github.com/tokenfeed/tokenfeed/shards"
	"github.com/tokenfeed/tokenfeed/shards/format"
)

// windowLayout makes a row of each max_length tokens of the joined documents. With separate_documents it also
// has segments.
var windowLayout = layout{
	name:          "window",
	options:       []string{"separate_documents", "fixed_edges"},
	joinsExamples: true,
	resolve:       (*Options).resolveWindow,
	picker: func(ctx context.Context, r *Rows) (_ picker, err error) {
		windows := &windowPicker{first: r.examples.tokens.Start, tokens: r.Tokens, length: *r.Options.MaxLength}
		windows.examples, windows.places = &r.examples, r.examples.all()[0]
		windows.documents, err = r.findDocuments(ctx)
		if err == nil && r.examples.kept != nil {
			windows.joined, err = r.examples.joinTokens(ctx)
		}
		return windows, err
	},
	blockPicker: func(_ context.Context, r *Rows, size blockSize) (picker, error) {
		windows := *r.picker.(*windowPicker)
		windows.blocks = newBlocks(windows.count(true), r.Tokens, size)
		return &windows, nil
	},
	groupPickers: windowsOfGroups,
	place:        (*Collator).placeWindows,
	costs: func(e *estimate) []Cost {
		if !e.isText || e.masked {
			return nil
		}
		rows := ceilDiv(e.tokens-1, e.length)
		return []Cost{{Layout: "window", Rows: rows, Padding: max(0, rows*e.length-e.tokens)}}
	},
}

func (o *Options) resolveWindow(d *shards.Dataset, split *shards.Split) (err error) {
	switch {
	case split.Has(format.FieldLossMask):
		err = errors.New("layout=\"window\" would part replies from their prompts, so it is not for data with a loss mask\n" +
			"hint: use layout=\"pack\" or layout=\"pad\"")
	case o.SeparateDocuments:
		separated := *o.layout
		separated.hasSegments, o.layout = true, &separated
	case o.FixedEdges:
		err = errors.New("plain windows have no edges to fix\nhint: add separate_documents=True, or leave fixed_edges out")
	}
	return cmp.Or(o.checkSharedRows(d, split), err)
}

// windowPicker cuts the joined tokens into rows of length + 1, which overlap by one.
type windowPicker struct {
	first, tokens, length int64
	blocks                blocks
	// joined is nil if the tokens lie together in the split. Otherwise first counts among the joined ones.
	joined *tokenRuns
	// documents is nil unless each is to be a run of its own.
	documents *documentEdges
	// The tokens are those of the examples at these places.
	examples *subset
	places   run
}

func windowsOfGroups(ctx context.Context, r *Rows, examples *subset, groups []run) (pickers []picker, _ error) {
	joined, err := examples.joinTokens(ctx)
	if err != nil {
		return nil, err
	}
	list, err := examples.cached(ctx, examples.key+" tokens of each 1", 8, func(w *shards.ListWriter) (err error) {
		for group := 0; group < len(groups) && err == nil; group++ {
			var tokens uint64
			err = examples.each(ctx, groups[group:][:1], func(_ []int64, extents []shards.Extent) error {
				for _, extent := range extents {
					tokens += uint64(extent.Length)
				}
				return nil
			})
			w.Append(tokens)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	sizes, err := readList(list, 0, list.Len())
	var first int64
	for group, tokens := range sizes {
		own := *r.picker.(*windowPicker)
		own.first, own.tokens, own.joined, own.examples, own.places = first, tokens, joined, examples, groups[group]
		pickers = append(pickers, &own)
		first += tokens
	}
	return pickers, err
}

func (l *windowPicker) count(shuffled bool) int64 {
	if shuffled {
		return max(l.tokens-1, 0) / l.length
	}
	return ceilDiv(max(l.tokens-1, 0), l.length)
}

// offset makes each epoch cut elsewhere, so that the few tokens that fill no row differ too.
func (l *windowPicker) offset(e epoch) int64 {
	if !e.shuffled {
		return 0
	}
	return e.key.derive(forOffset, 0).below(l.tokens)
}

func (l *windowPicker) pick(p *picks, positions []int64, e epoch) error {
	l.blocks.shuffle(positions, l.count(true), e)
	offset, firstWindow := l.offset(e), len(p.windows)
	for _, row := range positions {
		start, firstRun := offset+row*l.length, len(p.runs)
		if start >= l.tokens {
			start -= l.tokens
		}
		length := min(l.length+1, l.tokens-start)
		p.runs = append(p.runs, shards.Extent{Start: l.first + start, Length: int(length)})
		if e.shuffled && length <= l.length { // it goes on at the start
			p.runs = append(p.runs, shards.Extent{Start: l.first, Length: int(l.length + 1 - length)})
		}
		p.windows = append(p.windows, window{firstRun, len(p.runs)})
	}
	if l.joined != nil {
		if err := p.cutRuns(firstWindow, l.joined.locate); err != nil {
			return err
		}
	}
	if l.documents != nil {
		return l.documents.separate(p, firstWindow, l.length)
	}
	return nil
}

func (c *Collator) placeWindows(p *plan) (err error) {
	length, separates, count := int(*c.rows.Options.MaxLength), c.rows.Options.SeparateDocuments, p.units
	for item := p.first; item < p.end && separates; item++ {
		count += len(c.runsOf(item)) - 1
	}
	if p.inputs, err = c.newGrid(p.units, length, length+1, count); err != nil {
		return err
	}
	g := &p.inputs
	g.padded, g.sequences = false, g.sequences[:0]
	for row := range p.end - p.first {
		runs, whole := c.runsOf(p.first+row), sequence{row: int32(row), item: int32(p.first + row)}
		c.spans = joinRuns(c.spans[:0], runs)
		for _, run := range c.spans {
			c.copies = append(c.copies, shards.Copy{Extent: run, To: g.firstCell + row*g.stride + int(whole.length)})
			whole.length += int32(run.Length)
		}
		g.padded = g.padded || int(whole.length) < g.stride
		if !separates {
			g.sequences = append(g.sequences, whole)
			continue
		}
		document := whole
		for _, run := range runs {
			document.length = int32(run.Length)
			g.sequences = append(g.sequences, document)
			document.column += document.length
		}
	}
	return nil
}

func (l *windowPicker) positionsOf(q *inquiry, e epoch) ([]int64, error) {
	spans, err := q.joinedSpans(l.joined)
	return l.positionsTouching(spans, e), err
}

// positionsTouching gives those of the windows that touch some spans.
func (l *windowPicker) positionsTouching(spans []shards.Extent, e epoch) (rows []int64) {
	count, offset := l.count(e.shuffled), l.offset(e)
	for _, span := range spans {
		start := span.Start - l.first
		if start < 0 || start >= l.tokens {
			continue
		}
		// What lies before the offset comes after the rest.
		for _, first := range []int64{start - offset, start - offset + l.tokens} {
			end := first + int64(span.Length)
			for row := max(first-1, 0) / l.length; row < count && row*l.length < end; row++ {
				rows = append(rows, row)
			}
		}
	}
	l.blocks.unshuffle(rows, l.count(true), e)
	return rows
}
