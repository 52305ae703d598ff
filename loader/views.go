package loader

import (
	"math"

	"github.com/tokenfeed/tokenfeed/shards"
)

// cellsPerRun is how many cells cost a client as much to receive as one run costs it to fill.
const cellsPerRun = 512

// planTensor describes one tensor of a batch, and reserves room for it unless it views the ids.
func (c *Collator) planTensor(p *plan, name string) Tensor {
	r := c.rows
	t := Tensor{Key: name, Type: Int64, Dimensions: 2, Rows: p.rows, Columns: p.columns}
	viewIDs := func(shift int) {
		t.Stored, t.Offset, t.RowStride = r.idType, p.offset+shift*r.idType.Size(), p.stride*r.idType.Size()
	}
	own := func(stored Type) {
		t.Stored, t.RowStride = stored, t.Columns*stored.Size()
		t.Offset = c.reserve(t.Rows * t.RowStride)
	}
	vector := func(stored Type) {
		t.Dimensions, t.Columns = 1, 1
		own(stored)
	}
	fewRuns := r.Options.Layout == layoutWindow || len(p.sequences)*cellsPerRun <= p.rows*p.columns
	switch {
	case name == KeyInputIDs:
		viewIDs(0)
	case name == KeyAttentionMask && fewRuns:
		// Every row views the same ones.
		t.Stored, t.Offset, t.Runs = Uint8, c.reserve(p.columns), p.runsOutside(0, 0)
	case name == KeyAttentionMask, name == KeyTokenTypeIDs:
		own(Uint8)
	case name == KeyExampleIDs:
		vector(Int64)
	case r.label == shards.FieldClass:
		vector(Int32)
	case r.label == shards.FieldValue:
		t.Type = Float32
		vector(Float32)
	case r.label == shards.FieldClasses:
		t.Type, t.Columns = Float32, r.Dataset.Labels.Count
		own(Uint8)
	case fewRuns && !r.split.Has(shards.FieldLossMask):
		shift := shiftOf(name)
		viewIDs(shift)
		t.Runs, t.Fill = p.runsOutside(1-shift, shift), Ignore
	case r.idType == Uint16 && r.Dataset.LargestIDKnown && r.Dataset.LargestID <= math.MaxInt16:
		own(Int16)
	default:
		own(Int32)
	}
	return t
}

// shiftOf is how far ahead of its place a label's token lies.
func shiftOf(name string) int {
	if name == KeyShiftLabels {
		return 1
	}
	return 0
}

// runsOutside lists the cells that lie in no sequence, once each has lost cells at its ends.
func (p *plan) runsOutside(atStart, atEnd int) (runs []int64) {
	var next int64
	for _, s := range p.sequences {
		if first, end := p.columnsOf(s, atStart, atEnd); first < end {
			rowStart := int64(s.row) * int64(p.columns)
			runs = addRun(runs, next, rowStart+int64(first))
			next = rowStart + int64(end)
		}
	}
	return addRun(runs, next, int64(p.rows*p.columns))
}

func (p *plan) columnsOf(s sequence, atStart, atEnd int) (first, end int) {
	return int(s.column) + atStart, min(int(s.column+s.length)-atEnd, p.columns)
}
