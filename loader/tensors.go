package loader

import (
	"math"

	"github.com/tokenfeed/tokenfeed/shards/format"
)

// A tensor can travel as a view of the ids, with runs of cells that the client overwrites, or with every cell
// written out. Overwriting one run takes a client about as long as receiving cellsPerRun cells.
const cellsPerRun = 512

// Cells to overwrite can also be listed one by one. Each takes a client about as long as receiving cellsPerListed cells.
// A gap of up to longestListed cells is listed, and a longer one is a run.
const cellsPerListed, longestListed = 16, 8

// A writer fills a tensor's own bytes, once the ids are in the payload.
type writer func(c *Collator, p *plan, t *Tensor, dst []byte) error

func (c *Collator) planLabels(_ *plan, t *Tensor) {
	r := c.rows
	switch g, atStart, shift := c.labelled(t); {
	case r.Dataset.Task == format.TaskUnpaired:
		t.Type = Bool
		c.ownVector(t, g.rows, Bool, writeBooleans)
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
func (c *Collator) labelled(t *Tensor) (g *grid, atStart, shift int) {
	switch {
	case c.rows.Dataset.Task == format.TaskSeq2Seq:
		return t.grid, 0, 0
	case t.Key == KeyShiftLabels:
		return t.grid, 0, 1
	}
	return t.grid, 1, 0
}

// hasFewRuns is always true of plain windows, whose first column is one run.
func (c *Collator) hasFewRuns(g *grid) bool {
	l := c.rows.Options.layout
	return l.joinsExamples && !l.hasSegments || len(g.sequences)*cellsPerRun <= g.rows*g.columns
}

// listsGaps reports whether the cells with no label should be listed. That suits rows with segments, where each
// segment has one such cell, and only padding needs a run.
func (c *Collator) listsGaps(g *grid) bool {
	l, cells := c.rows.Options.layout, g.rows*g.columns
	isPaddingCheap := l.joinsExamples || g.rows*cellsPerRun <= cells
	return c.Compact && !c.byIndex && l.hasSegments && isPaddingCheap && len(g.sequences)*cellsPerListed <= cells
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
