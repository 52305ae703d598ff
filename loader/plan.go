package loader

import "github.com/tokenfeed/tokenfeed/shards/format"

// A plan says where one batch's tokens go in the payload.
type plan struct {
	// The batch's units among the picks, and its items.
	firstUnit, units, first, end int
	// inputs has the rows of the first text, and others those of the rest. A text that no key shows has none.
	inputs grid
	others []grid
}

// grid gives the rows of the nth text.
func (p *plan) grid(nth int) *grid {
	if nth == 0 {
		return &p.inputs
	}
	return &p.others[nth-1]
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

func (c *Collator) planBatch(p *plan) error {
	o := &c.rows.Options
	err := o.layout.place(c, p)
	if err == nil && c.rows.label == format.FieldClasses {
		err = checkBatchTokens(int64(p.inputs.rows), int64(c.rows.Dataset.Labels.Count))
	}
	if err != nil {
		return err
	}
	for i := range o.keys {
		k := &o.keys[i]
		if k.ofBatch && c.byIndex {
			continue
		}
		g := p.grid(k.text)
		t := Tensor{Key: k.name, Type: Int64, Dimensions: 2, Rows: g.rows, Columns: g.columns, grid: g}
		c.tensors = append(c.tensors, t)
		k.plan(c, p, &c.tensors[len(c.tensors)-1])
		if c.joinsWindows() {
			c.planJoin(&c.tensors[len(c.tensors)-1])
		}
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

// cell is the place of a sequence's first token in a tensor shaped like the grid.
func (g *grid) cell(s *sequence) int { return int(s.row)*g.columns + int(s.column) }

// span gives the cells of a sequence once it has lost some at its ends, and the place of the
// first one's id in the payload.
func (g *grid) span(s *sequence, atStart, atEnd int) (first, end, id int) {
	length := min(int(s.length)-atEnd, g.columns-int(s.column))
	first = g.cell(s)
	return first + atStart, first + length, g.firstCell + int(s.row)*g.stride + int(s.column) + atStart
}

// eachGap visits the cells that lie in no sequence, once each has lost cells at its ends. A gap may be empty.
func (g *grid) eachGap(atStart, atEnd int, visit func(first, end int64)) {
	next := 0
	for n := range g.sequences {
		if first, end, _ := g.span(&g.sequences[n], atStart, atEnd); first < end {
			visit(int64(next), int64(first))
			next = end
		}
	}
	visit(int64(next), int64(g.rows*g.columns))
}

// runsOutside lists the gaps as a tensor's runs.
func (g *grid) runsOutside(atStart, atEnd int) (runs []int64) {
	g.eachGap(atStart, atEnd, func(first, end int64) { runs = addRun(runs, first, end) })
	return runs
}

func (g *grid) countSegments() (count int) {
	g.eachSegment(func(int, int) { count++ })
	return count
}

// eachSegment visits the sequences of a packed grid and the padding between them, in order.
func (g *grid) eachSegment(visit func(first, end int)) {
	next := 0
	for n := range g.sequences {
		first, end, _ := g.span(&g.sequences[n], 0, 0)
		if next < first {
			visit(next, first)
		}
		visit(first, end)
		next = end
	}
	if next < g.rows*g.columns {
		visit(next, g.rows*g.columns)
	}
}
