package loader

import (
	"sort"

	"github.com/tokenfeed/tokenfeed/internal/arrays"
)

// blankAll turns a batch's excluded tokens into pad ids with no label. It comes after the writers, so that
// nothing else moves.
func (c *Collator) blankAll(batch Batch) {
	c.blankIDs(batch.plan) // a pad id that is not special may have been masked
	for i := range batch.Tensors {
		if t := &batch.Tensors[i]; t.Key == KeyLabels || t.Key == KeyShiftLabels {
			c.blankLabels(batch.plan, t)
		}
	}
}

// blankIDs also comes before the writers, so that masks pass over the blanks.
func (c *Collator) blankIDs(p *plan) {
	c.eachBlank(p, func(s *sequence, first, end int) {
		g, size := &p.inputs, c.rows.idType.Size()
		start := g.firstCell + int(s.row)*g.stride + int(s.column)
		c.fillWithPad(c.payload[(start+first)*size : (start+end)*size])
	})
}

func (c *Collator) blankLabels(p *plan, t *Tensor) {
	g, _, shift := c.labelled(t)
	c.eachBlank(p, func(s *sequence, first, end int) {
		first, end = g.cell(s)+max(first-shift, 0), g.cell(s)+min(end-shift, g.columns-int(s.column))
		switch cells := c.payload[t.Offset:]; {
		case first >= end:
		case t.write == nil:
			t.Runs = append(t.Runs, int64(first), int64(end), 1)
		case t.Stored == Int16:
			fill(arrays.Cast[int16](cells)[first:end], Ignore)
		default:
			fill(arrays.Cast[int32](cells)[first:end], Ignore)
		}
	})
}

func (c *Collator) eachBlank(p *plan, visit func(s *sequence, first, end int)) {
	blanks := c.excluder.blanks
	blanks = blanks[sort.Search(len(blanks), func(i int) bool { return blanks[i].item >= p.first }):]
	for _, b := range takeBlanks(&blanks, p.end) {
		s := &sequence{row: int32(b.item - p.first)} // a window's blanks count from its start, whatever its sequences
		if len(c.windows) == 0 {
			s = &p.inputs.sequences[b.item-p.first]
		}
		visit(s, int(b.first), int(b.end))
	}
}
