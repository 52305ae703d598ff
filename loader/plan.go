package loader

import (
	"fmt"
	"math"

	"github.com/tokenfeed/tokenfeed/shards"
)

// A plan says where one batch's tokens go in the payload.
type plan struct {
	// The batch's units among the picks, and its items.
	firstUnit, units, first, end int
	// targets is for seq2seq alone.
	inputs, targets grid
}

// A grid is rows of ids in the payload.
type grid struct {
	rows, columns int
	// stride is the ids stored for each row: a window has one more than its columns.
	stride int
	// offset is in bytes, and firstCell in ids.
	offset, firstCell int
	sequences         []sequence
	padded            bool
}

// A sequence is a run of tokens within a row that a model may read as one text.
type sequence struct {
	row, column, length int32
	// item is its place among the picks.
	item int32
	// firstSegment counts the tokens kept of a pair's first text.
	firstSegment int32
}

func (c *Collator) planBatch(p *plan) (err error) {
	o := &c.rows.Options
	switch {
	case o.Layout == LayoutWindow:
		err = c.placeWindows(p)
	case o.Layout == LayoutPack:
		err = c.placePacked(p)
	case isHalves(c.rows.Dataset):
		err = c.placeHalves(p)
	default:
		p.inputs, err = c.placeExamples(p, c.extents[p.first:p.end], o.MaxLength, o.PaddingSide)
	}
	if err == nil && c.rows.label == shards.FieldClasses {
		err = checkBatchTokens(int64(p.inputs.rows), int64(c.rows.Dataset.Labels.Count))
	}
	if err != nil {
		return err
	}
	for _, name := range o.Keys {
		c.planTensor(p, name)
	}
	return nil
}

// newGrid reserves a grid, and room for count sequences in it.
func (c *Collator) newGrid(rows, columns, stride, count int) (grid, error) {
	if err := checkBatchTokens(int64(rows), int64(columns)); err != nil {
		return grid{}, err
	}
	size := c.rows.idType.Size()
	// shift_labels views the ids one place on, so one more follows the last row.
	offset := c.reserve((rows*stride + 1) * size)
	first := len(c.sequences)
	c.sequences = append(c.sequences, make([]sequence, count)...)
	return grid{rows, columns, stride, offset, offset / size, c.sequences[first:], true}, nil
}

func (c *Collator) placeWindows(p *plan) (err error) {
	length := int(*c.rows.Options.MaxLength)
	if p.inputs, err = c.newGrid(p.units, length, length+1, p.units); err != nil {
		return err
	}
	g := &p.inputs
	g.padded = false
	for row, window := range c.windows[p.first:p.end] {
		to := g.firstCell + row*g.stride
		c.copies = append(c.copies, shards.Copy{Extent: window[0], To: to})
		if window[1].Length > 0 {
			c.copies = append(c.copies, shards.Copy{Extent: window[1], To: to + window[0].Length})
		}
		tokens := window[0].Length + window[1].Length
		g.sequences[row] = sequence{row: int32(row), length: int32(tokens), item: int32(p.first + row)}
		g.padded = g.padded || tokens < g.stride
	}
	return nil
}

func (c *Collator) placePacked(p *plan) (err error) {
	length, flatten := int(*c.rows.Options.MaxLength), c.rows.Options.Flatten
	rows, columns := p.units, length
	if flatten {
		rows, columns = 1, 0
		for _, piece := range c.pieces[p.first:p.end] {
			columns += piece.Length
		}
	} else if c.byIndex {
		rows, columns = 1, rows*length
	}
	if p.inputs, err = c.newGrid(rows, columns, columns, p.end-p.first); err != nil {
		return err
	}
	g, cell := &p.inputs, 0
	g.padded = !flatten
	for unit := range p.units {
		if !flatten {
			cell = unit * length
		}
		row := min(unit, rows-1)
		for item, end := c.start(p.firstUnit+unit), c.start(p.firstUnit+unit+1); item < end; item++ {
			piece, whole := c.pieces[item], c.extents[item]
			if piece.Start+int64(piece.Length) > int64(whole.Length) {
				return fmt.Errorf("example %d is shorter than when its length was cached\nhint: empty the folder TOKENFEED_CACHE", c.examples[item])
			}
			piece.Start += whole.Start
			c.copies = append(c.copies, shards.Copy{Extent: piece, To: g.firstCell + cell})
			g.sequences[item-p.first] = sequence{row: int32(row), column: int32(cell - row*columns), length: int32(piece.Length), item: int32(item)}
			cell += piece.Length
		}
	}
	return nil
}

// placeHalves gives seq2seq targets a grid of their own. Rejected replies follow the chosen ones.
func (c *Collator) placeHalves(p *plan) (err error) {
	o, n := &c.rows.Options, p.end-p.first
	c.halves = resize(c.halves, 2*n)
	for i := range n {
		c.halves[i], c.halves[n+i] = halve(c.extents[p.first+i], c.boundaries[p.first+i])
	}
	if c.rows.Dataset.Task == shards.TaskPreference {
		p.inputs, err = c.placeExamples(p, c.halves, o.MaxLength, o.PaddingSide)
		return err
	}
	if p.inputs, err = c.placeExamples(p, c.halves[:n], o.MaxLength, o.PaddingSide); err == nil {
		p.targets, err = c.placeExamples(p, c.halves[n:], o.MaxTargetLength, sideRight)
	}
	return err
}

// placeExamples makes a row of each extent, cut to the limit and padded on one side.
func (c *Collator) placeExamples(p *plan, extents []shards.Extent, limit *int64, side string) (grid, error) {
	r := c.rows
	longest := 0
	for _, extent := range extents {
		longest = max(longest, extent.Length)
	}
	columns := int(min(r.paddedLength(int64(longest)), valueOr(limit, math.MaxInt64)))
	g, err := c.newGrid(len(extents), columns, columns, len(extents))
	if err != nil {
		return g, err
	}
	padLeft, pairs, item := side == sideLeft, isPairs(r.Dataset, r.split), p.first
	for row, extent := range extents {
		s := &g.sequences[row]
		s.row, s.length, s.item = int32(row), int32(min(extent.Length, columns)), int32(item)
		if padLeft {
			s.column = int32(columns) - s.length
		}
		to := g.firstCell + row*columns + int(s.column)
		if extent.Length <= columns && !pairs {
			c.copies = append(c.copies, shards.Copy{Extent: extent, To: to})
		} else {
			template := r.sources[c.source(item)].template
			lengths := segments{extent.Length - template.Before - template.After, 0}
			if pairs {
				boundary := int(c.boundaries[item])
				lengths = segments{boundary - template.Before - template.Between, extent.Length - boundary - template.After}
			}
			if min(lengths[0], lengths[1]) < 0 {
				return g, fmt.Errorf("example %d is shorter than its template\nhint: rebuild the dataset", c.examples[item])
			}
			kept := lengths.cut(extent.Length - int(s.length))
			s.firstSegment = int32(kept[0])
			c.copyCut(template, extent, lengths, kept, to)
		}
		if item++; item == p.end {
			item = p.first
		}
	}
	return g, nil
}

// cell is the place of a sequence's first token in a tensor shaped like the grid.
func (g *grid) cell(s *sequence) int { return int(s.row)*g.columns + int(s.column) }

// span gives the cells of a sequence once it has lost some at its ends, and the place of the
// first one's id in the payload.
func (g *grid) span(s *sequence, atStart, atEnd int) (first, end, id int) {
	length := min(int(s.length)-atEnd, g.columns-int(s.column))
	first = g.cell(s)
	return first + atStart, first + length, g.firstCell + int(s.row)*g.stride + int(s.column) + atStart
}

// runsOutside lists the cells that lie in no sequence, once each has lost cells at its ends.
func (g *grid) runsOutside(atStart, atEnd int) (runs []int64) {
	next := 0
	for n := range g.sequences {
		s := &g.sequences[n]
		if first, end, _ := g.span(s, atStart, atEnd); first < end {
			runs, next = addRun(runs, int64(next), int64(first)), end
		}
	}
	return addRun(runs, int64(next), int64(g.rows*g.columns))
}

// eachSegment visits the sequences of a packed grid and the padding between them, in order.
func (g *grid) eachSegment(visit func(first, end int)) {
	next := 0
	for n := range g.sequences {
		s := &g.sequences[n]
		first := g.cell(s)
		if next < first {
			visit(next, first)
		}
		next = first + int(s.length)
		visit(first, next)
	}
	if next < g.rows*g.columns {
		visit(next, g.rows*g.columns)
	}
}
