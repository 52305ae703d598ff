package loader

import (
	"slices"

	"github.com/tokenfeed/tokenfeed/shards/format"
)

// A Cost is what a layout loses, with every row padded to max_length.
type Cost struct {
	Layout string `json:"layout"`
	Rows   int64  `json:"rows"`
	// CutExamples lose CutTokens between them. Padding counts the places that hold no token.
	CutExamples int64 `json:"cut_examples"`
	CutTokens   int64 `json:"cut_tokens"`
	Padding     int64 `json:"padding"`
}

// An estimate holds what a layout's costs follow from.
type estimate struct {
	histogram      []LengthCount
	tokens, length int64
	isText, masked bool
}

// Costs says what each layout that applies would make of the examples, which have this histogram, in rows of a length.
func (x *Examples) Costs(histogram []LengthCount, length int64) (costs []Cost) {
	d, split := x.dataset, x.subset.split
	if isHalves(d) || d.Texts != nil {
		return nil // the texts are cut apart, which an example's whole length does not foretell
	}
	e := &estimate{histogram, x.Tokens(), length, isText(d, split), split.Has(format.FieldLossMask)}
	if e.isText && d.Task == format.TaskLM {
		e.histogram = slices.DeleteFunc(slices.Clone(histogram), func(h LengthCount) bool { return h.Length < 2 })
	}
	for _, l := range layouts {
		costs = append(costs, l.costs(e)...)
	}
	return costs
}

// cost is that of rows which hold every example, cut to fit or not.
func (e *estimate) cost(name string, rows int64, cuts bool) Cost {
	c := Cost{Layout: name, Rows: rows, Padding: rows * e.length}
	for _, h := range e.histogram {
		c.Padding -= h.Count * h.Length
		if cuts && h.Length > e.length {
			c.CutExamples += h.Count
			c.CutTokens += h.Count * (h.Length - e.length)
		}
	}
	c.Padding = max(0, c.Padding+c.CutTokens)
	return c
}
