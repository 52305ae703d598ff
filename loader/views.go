package loader

import (
	"math"
	"slices"

	"github.com/tokenfeed/tokenfeed/shards"
)

// cellsPerRun is how many cells cost a client as much to receive as one run costs it to fill.
const cellsPerRun = 512

// A writer fills a tensor's own bytes, once the ids are in the payload.
type writer func(c *Collator, p *plan, t *Tensor, dst []byte) error

// planTensor adds one tensor of a batch, and reserves room for it unless it views the ids.
func (c *Collator) planTensor(p *plan, name string) {
	r, g := c.rows, &p.inputs
	t := Tensor{Key: name, Type: Int64, Dimensions: 2, Rows: g.rows, Columns: g.columns}
	switch kept := slices.IndexFunc(r.Dataset.Kept, func(k shards.KeptColumn) bool { return k.Name == name }); {
	case kept >= 0 && r.Options.Layout == LayoutPad && r.split.Has(shards.FieldKept):
		if !r.Dataset.Kept[kept].Whole {
			t.Type = Float32
		}
		c.ownVector(&t, p.end-p.first, t.Type, keptWriter(kept))
	case name == KeyInputIDs:
		c.viewIDs(&t, g, 0)
	case name == KeyAttentionMask && c.hasFewRuns(g):
		// Every row views the same ones.
		t.Stored, t.Offset, t.Runs, t.write = Uint8, c.reserve(g.columns), g.runsOutside(0, 0), writeOnes
	case name == KeyAttentionMask:
		c.own(&t, Uint8, writeAttentionMask)
	case name == KeyTokenTypeIDs:
		c.own(&t, Uint8, writeTypeIDs)
	case name == KeyCompletionMask:
		c.own(&t, Uint8, writeCompletionMask)
	case name == KeyExampleIDs:
		c.ownVector(&t, p.end-p.first, Int64, writeExampleIDs)
	case name == KeySourceIDs:
		c.ownVector(&t, p.end-p.first, Uint16, writeSourceIDs)
	case name == KeyLabels || name == KeyShiftLabels:
		c.planLabels(p, &t)
	case name == KeyPositionIDs && *r.Options.MaxLength <= math.MaxUint16+1:
		c.own(&t, Uint16, writePositions[uint16])
	case name == KeyPositionIDs:
		c.own(&t, Int32, writePositions[int32])
	case name == KeyUseCache:
		t.Type = Bool
		c.ownNumber(&t, writeZeros)
	case c.byIndex:
		return // the other keys describe a whole batch, and fit no row
	case name == KeyMaxLengthQ || name == KeyMaxLengthK:
		c.ownNumber(&t, writeLongestSegment)
	default:
		t.Type, t.Rows = Int32, 1
		g.eachSegment(func(int, int) { t.Rows++ })
		c.ownVector(&t, t.Rows, Int32, writeSegmentEnds)
	}
	c.tensors = append(c.tensors, t)
}

func (c *Collator) planLabels(p *plan, t *Tensor) {
	r := c.rows
	switch g, atStart, shift := c.labelled(p, t); {
	case r.label == shards.FieldClass:
		c.ownVector(t, g.rows, Int32, writeValues)
	case r.label == shards.FieldValue:
		t.Type = Float32
		c.ownVector(t, g.rows, Float32, writeValues)
	case r.label == shards.FieldClasses:
		t.Type, t.Columns = Float32, r.Dataset.Labels.Count
		c.own(t, Uint8, writeClasses)
	case r.label == shards.FieldTags:
		c.own(t, Int32, writeTags)
	case r.masker != nil:
		c.own(t, Int32, writeMasks)
	case c.hasFewRuns(g) && !r.split.Has(shards.FieldLossMask):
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
	case c.rows.Dataset.Task == shards.TaskSeq2Seq:
		return &p.targets, 0, 0
	case t.Key == KeyShiftLabels:
		return &p.inputs, 0, 1
	}
	return &p.inputs, 1, 0
}

// hasFewRuns is always true of windows, whose first column is one run.
func (c *Collator) hasFewRuns(g *grid) bool {
	return c.rows.Options.Layout == LayoutWindow || len(g.sequences)*cellsPerRun <= g.rows*g.columns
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

func (c *Collator) ownNumber(t *Tensor, write writer) {
	if c.ownVector(t, 1, t.Type, write); !c.byIndex {
		t.Dimensions = 0
	}
}
