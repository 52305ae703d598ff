package corpus

import (
	"slices"

	"github.com/tokenfeed/tokenfeed/shards"
)

// The writer holds back this much before it settles the shape.
const (
	lookAheadBytes   = 8 << 20
	lookAheadBatches = 4096
)

// A shape is what examples carry beside their tokens. Shards need it before
// the first example, though only the data may say whether labels are real
// numbers or lists, and whether a stored labels column masks anything.
type shape struct {
	label    shards.Field
	lossMask bool
}

// A shapeError says that the start of the input was misleading. Files are then
// read again; for a pipe it is the user's error.
type shapeError struct {
	error
	better shape
}

// givenShape returns what the options fix, and whether the data may change it.
func (p *plan) givenShape() (s shape, open bool) {
	switch {
	case p.dialogue != nil:
		return shape{lossMask: true}, false
	case p.tagged != nil:
		return shape{label: shards.FieldTags}, false
	case p.labels != nil:
		switch s.label, open = shards.FieldClass, p.LabelType == ""; p.LabelType {
		case shards.LabelFloat:
			s.label = shards.FieldValue
		case shards.LabelMulti:
			s.label = shards.FieldClasses
		}
	}
	if p.stored != nil && p.stored.labels >= 0 {
		s.lossMask, open = p.LossMask != "", p.LossMask == ""
	}
	return s, open
}

// mayBeReal reports whether nothing says that a source's labels are classes.
func (p *plan) mayBeReal(source *openSource) bool {
	return p.LabelType == "" && p.LabelNames == nil && !p.labels.numbered && source.classNames == nil
}

func (p *plan) guessShape(batches []*batch) shape {
	s, _ := p.givenShape()
	var labels, numbers, decimals int
	for _, b := range batches {
		s.lossMask = s.lossMask || slices.ContainsFunc(b.examples, func(e entry) bool { return e.masked })
		if slices.ContainsFunc(b.examples, func(e entry) bool { return e.listed }) {
			s.label = shards.FieldClasses
		}
		for i := 0; i < len(b.labelEnds) && p.mayBeReal(b.source); i++ {
			labels++
			if _, ok := parseNumber(b.label(i)); ok {
				numbers++
			}
			if isDecimal(b.label(i)) {
				decimals++
			}
		}
	}
	if s.label == shards.FieldClass && decimals > 0 && 2*numbers > labels {
		s.label = shards.FieldValue
	}
	return s
}
