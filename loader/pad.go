package loader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tokenfeed/tokenfeed/internal/arrays"
	"github.com/tokenfeed/tokenfeed/shards"
)

// padLayout makes a row of each example, cut to max_length and padded to its batch's longest.
var padLayout = layout{
	name: "pad",
	options: []string{
		"padding", "padding_side", "pad_to_multiple_of", "truncation_side",
		"drop_shorter_than", "drop_longer_than", "drop_cut",
	},
	rowPerExample: true,
	resolve:       (*Options).resolvePad,
	picker:        func(_ context.Context, r *Rows) (picker, error) { return padPicker{examples: &r.examples}, nil },
	blockPicker: func(_ context.Context, r *Rows, size blockSize) (picker, error) {
		return padPicker{&r.examples, newBlocks(r.Examples, r.Tokens, size)}, nil
	},
	place: (*Collator).placePadded,
	costs: func(e *estimate) []Cost {
		var rows int64
		for _, h := range e.histogram {
			rows += h.Count
		}
		if rows == 0 {
			return nil
		}
		return []Cost{e.cost("pad", rows, true)}
	},
}

type padPicker struct {
	examples *subset
	blocks   blocks
}

func (l padPicker) count(bool) int64 { return l.examples.count }

func (l padPicker) pick(p *picks, positions []int64, e epoch) error {
	l.blocks.shuffle(positions, l.examples.count, e)
	err := l.examples.resolve(p.reader, positions)
	p.examples = append(p.examples, positions...)
	return err
}

func (o *Options) resolvePad(d *shards.Dataset, split *shards.Split) error {
	cutSides := []string{sideRight, sideLeft}
	if d.Template.CutLeft {
		slices.Reverse(cutSides)
	}
	err := cmp.Or(
		choose("padding", &o.Padding, "longest", padToMaxLength),
		choose("padding_side", &o.PaddingSide, sideRight, sideLeft),
		choose("truncation_side", &o.TruncationSide, cutSides...),
	)
	if err != nil {
		return err
	}
	if o.longestText() == nil && o.Padding == padToMaxLength {
		return errors.New("padding=\"max_length\" needs a max_length, which if it is a dict must name every text")
	}
	if o.DropCut && slices.Min(o.columnLimits()) == math.MaxInt64 {
		return errors.New("drop_cut needs a max_length")
	}
	template := templateOf(d, split)
	for _, t := range o.texts {
		switch fixed := int64(template.Before + template.Between + template.After); {
		case t.limit == nil:
		case *t.limit <= fixed:
			return fmt.Errorf("%s is %d, which leaves no room beside the %d special tokens of each example",
				t.limitName, *t.limit, fixed)
		case *t.limit%valueOr(o.PadToMultipleOf, 1) != 0:
			return fmt.Errorf("%s is %d, which is not a multiple of pad_to_multiple_of, %d",
				t.limitName, *t.limit, *o.PadToMultipleOf)
		}
	}
	return nil
}

// placePadded gives each text that some key shows a grid of its own.
func (c *Collator) placePadded(p *plan) (err error) {
	texts := c.rows.Options.texts
	p.others = arrays.Resize(p.others, len(texts)-1)
	clear(p.others)
	for nth := 0; nth < len(texts) && err == nil; nth++ {
		if t := &texts[nth]; nth == 0 || t.isShown {
			*p.grid(nth), err = t.place(c, p, nth)
		}
	}
	return err
}

// placeText makes a row of each example's nth text, and then of those that are stacked under it.
func placeText(c *Collator, p *plan, nth int) (grid, error) {
	texts := c.rows.Options.texts
	if len(c.texts.All) == 0 {
		return c.placeExamples(p, c.extents[p.first:p.end], &texts[nth])
	}
	c.column = c.column[:0]
	for own := nth; own == nth || own < len(texts) && texts[own].isStacked; own++ {
		for item := p.first; item < p.end; item++ {
			c.column = append(c.column, c.textOf(item, own))
		}
	}
	return c.placeExamples(p, c.column, &texts[nth])
}

// newPaddedGrid has a sequence for each extent, which is cut to the text's limit and padded on one side.
func (c *Collator) newPaddedGrid(p *plan, extents []shards.Extent, t *text) (grid, error) {
	longest := 0
	for _, extent := range extents {
		longest = max(longest, extent.Length)
	}
	columns := int(min(c.rows.paddedLength(int64(longest)), valueOr(t.limit, math.MaxInt64)))
	g, err := c.newGrid(len(extents), columns, columns, len(extents))
	if err != nil {
		return g, err
	}
	padLeft, item := c.rows.Options.PaddingSide == sideLeft && !t.isTarget, p.first
	for row, extent := range extents {
		s := &g.sequences[row]
		s.row, s.length, s.item = int32(row), int32(min(extent.Length, columns)), int32(item)
		if padLeft {
			s.column = int32(columns) - s.length
		}
		if item++; item == p.end {
			item = p.first
		}
	}
	return g, nil
}

// placeExamples makes a row of each extent.
func (c *Collator) placeExamples(p *plan, extents []shards.Extent, t *text) (grid, error) {
	r := c.rows
	g, err := c.newPaddedGrid(p, extents, t)
	if err != nil {
		return g, err
	}
	pairs := isPairs(r.Dataset, r.split)
	for row, extent := range extents {
		s := &g.sequences[row]
		to := g.firstCell + g.cell(s)
		if extent.Length <= g.columns && !pairs {
			c.copies = append(c.copies, shards.Copy{Extent: extent, To: to})
			continue
		}
		template := r.sources[c.source(int(s.item))].template
		lengths := segments{extent.Length - template.Before - template.After, 0}
		if pairs {
			boundary := int(c.boundaries[s.item])
			lengths = segments{boundary - template.Before - template.Between, extent.Length - boundary - template.After}
		}
		if min(lengths[0], lengths[1]) < 0 {
			return g, fmt.Errorf("example %d is shorter than its template\nhint: rebuild the dataset",
				c.examples[s.item])
		}
		kept := lengths.cut(extent.Length - int(s.length))
		s.firstSegment = int32(kept[0])
		c.copyCut(template, extent, lengths, kept, to)
	}
	return g, nil
}

func (l padPicker) positionsOf(q *inquiry, e epoch) ([]int64, error) {
	positions, err := q.placesIn(l.examples)
	l.blocks.unshuffle(positions, l.examples.count, e)
	return positions, err
}
