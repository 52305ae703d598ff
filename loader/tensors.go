package loader

import (
	"math"

	"github.com/tokenfeed/tokenfeed/shards/format"
)

// A tensor can travel as a view of the ids, with runs of cells that the client overwrites, or with every cell
// written out. Overwriting one run takes a client about as long as receiving cellsPerRun cells.
const cellsPerRun = 512

// A client overwrites a listed cell in about the time in which it receives cellsPerListed. Gaps of up to
// longestListed cells are listed, and not runs.
const cellsPerListed, longestListed = 16, 8

// A writer fills a tensor's own bytes, once the ids are in the payload.
type writer func(c *Collator, p *plan, t *Tensor, dst []byte) error

func (c *Collator) planLabels(p *plan, t *Tensor) {
	r := c.rows
	switch g, atStart, shift := c.labelled(p, t); {
	case r.label == format.FieldClass:
		c.ownVector(t, g.rows, Int32, writeValues)
	case r.label == format.FieldValue:
		t.Type = Float32
		c.ownVector(t, g.rows, Float32, writeValues)
	case r.label == format.FieldClasses:
		t.Type, t.Columns = Float32, r.Dataset.Labels.Count
		c.own(t, Uint8, writeClasses)
	case r.label == format.FieldTags:
		c.own(t, Int32, writeTags)
	case r.masker != nil:
		c.own(t, Int32, writeMasks)
	case c.listsGaps(g) && !r.split.Has(format.FieldLossMask):
		c.viewIDs(t, g, shift)
		c.listGaps(t, g, atStart, shift)
	case c.hasFewRuns(g) && !r.split.Has(format.FieldLossMask):
		c.viewIDs(t, g, shift)
		t.Runs, t.Fill = g.runsOutside(atStart, shift), Ignore
	default:
		t.Columns = g.columns
		switch {
		case r.idType == Int32:
			c.own(t, Int32, writeTokenLabels[int32, int32])
		case r.Dataset.LargestIDKnown && r.Dataset.LargestID <= math.MaxInt16:
			c.own(t, Int16, writeTokenLabels[int16, uint16])
		default:
			c.own(t, Int32, writeTokenLabels[int32, uint16])
		}
	}
}

// labelled says whose tokens a tensor's labels are, how many places at each sequence's start have
// none, and how far ahead of its place a label's token lies.
func (c *Collator) labelled(p *plan, t *Tensor) (g *grid, atStart, shift int) {
	switch {
	case c.rows.Dataset.Task == format.TaskSeq2Seq:
		return &p.targets, 0, 0
	case t.Key == KeyShiftLabels:
		return &p.inputs, 0, 1
	}
	return &p.inputs, 1, 0
}

// hasFewRuns is always true of plain windows, whose first column is one run.
func (c *Collator) hasFewRuns(g *grid) bool {
	l := c.rows.Options.layout
	return l.joinsExamples && !l.hasSegments || len(g.sequences)*cellsPerRun <= g.rows*g.columns
}

// listsGaps is for rows with segments. Between those lies one cell with no label, and only padding takes a run.
func (c *Collator) listsGaps(g *grid) bool {
	l, cells := c.rows.Options.layout, g.rows*g.columns
	hasFewRuns := l.joinsExamples || g.rows*cellsPerRun <= cells
	return c.Compact && !c.byIndex && l.hasSegments && hasFewRuns && len(g.sequences)*cellsPerListed <= cells
}

func (c *Collator) listGaps(t *Tensor, g *grid, atStart, shift int) {
	before := len(c.cells)
	g.eachGap(atStart, shift, func(first, end int64) {
		if end-first > longestListed {
			t.Runs = append(t.Runs, first, end, 1)
			return
		}
		for cell := first; cell < end; cell++ {
			c.cells = append(c.cells, cell)
		}
	})
	t.Fill, t.cells = Ignore, c.cells[before:]
	t.Cells, t.CellsOffset = len(t.cells), c.reserve(len(t.cells)*Int64.Size())
}

// joinsWindows says that the batch is to be one row, as packed rows by index are, though the token after each
// window lies between them.
func (c *Collator) joinsWindows() bool { return c.byIndex && c.rows.Options.SeparateDocuments }

// planJoin takes room for a copy of a view of the ids.
func (c *Collator) planJoin(t *Tensor) {
	if t.joinedOffset = t.Offset; t.write == nil {
		t.joinedOffset = c.reserve(t.Rows * t.Columns * t.Stored.Size())
	}
}

// join makes one row of a tensor that has been written.
func (c *Collator) join(t *Tensor) {
	if t.Dimensions < 2 {
		return
	}
	size := t.Columns * t.Stored.Size()
	joined := c.room(t.joinedOffset, t.Rows*size)
	for row := range t.Rows {
		copy(joined[row*size:][:size], c.payload[t.Offset+row*t.RowStride:])
	}
	t.Offset, t.RowStride, t.Rows, t.Columns = t.joinedOffset, len(joined), 1, t.Rows*t.Columns
}

func (c *Collator) viewIDs(t *Tensor, g *grid, shift int) {
	size := c.rows.idType.Size()
	t.Stored, t.Columns, t.Offset, t.RowStride = c.rows.idType, g.columns, g.offset+shift*size, g.stride*size
}

func (c *Collator) own(t *Tensor, stored Type, write writer) {
	t.Stored, t.RowStride, t.write = stored, t.Columns*stored.Size(), write
	t.Offset = c.reserve(t.Rows * t.RowStride)
}

func (c *Collator) ownVector(t *Tensor, length int, stored Type, write writer) {
	t.Dimensions, t.Rows, t.Columns = 1, length, 1
	c.own(t, stored, write)
}
