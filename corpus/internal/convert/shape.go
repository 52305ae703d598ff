package convert

import (
	"slices"

	"github.com/tokenfeed/tokenfeed/corpus/internal/labels"
	"github.com/tokenfeed/tokenfeed/corpus/internal/parse"
	"github.com/tokenfeed/tokenfeed/shards/format"
)

// A Shape is what examples carry beside their tokens. Shards need it before
// the first example, though only the data may say whether labels are real
// numbers or lists, and whether stored ids are masked or are pairs.
type Shape struct {
	Label    format.Field
	LossMask bool
	Pairs    bool // of stored ids
}

// GivenShape returns what the options fix, and whether the data may change it.
func (s *Schema) GivenShape() (found Shape, open bool) {
	switch {
	case s.isUnpaired():
		return Shape{Label: format.FieldClass, LossMask: true}, false
	case s.dialogue != nil:
		return Shape{LossMask: true}, false
	case s.tagged != nil:
		return Shape{Label: format.FieldTags}, false
	case s.LabelReader != nil:
		found.Label = labels.FieldOf(s.LabelType)
		open = s.LabelType == ""
	}
	switch {
	case s.stored == nil:
	case s.stored.masks != nil:
		found.LossMask, open = s.LossMask != "", s.LossMask == ""
	case s.EffectiveTask() != format.TaskLM:
		open = open || s.stored.typeIDs >= 0
	}
	return found, open
}

// GuessShape judges by the first batches.
func (s *Schema) GuessShape(batches []*Batch) Shape {
	found, _ := s.GivenShape()
	var all, numbers, decimals int
	for _, b := range batches {
		found.LossMask = found.LossMask || slices.ContainsFunc(b.Examples, func(e Entry) bool { return e.Masked })
		found.Pairs = found.Pairs || slices.ContainsFunc(b.Examples, func(e Entry) bool { return e.Paired })
		if slices.ContainsFunc(b.Examples, func(e Entry) bool { return e.Listed }) {
			found.Label = format.FieldClasses
		}
		for i := 0; i < b.Labels.Count() && s.LabelReader.MayBeReal(b.Source); i++ {
			all++
			if _, ok := parse.Number(b.Labels.At(i)); ok {
				numbers++
			}
			if parse.IsDecimal(b.Labels.At(i)) {
				decimals++
			}
		}
	}
	if found.Label == format.FieldClass && decimals > 0 && 2*numbers > all {
		found.Label = format.FieldValue
	}
	return found
}

// NameComesFirst reports whether a label that is no number comes before any decimal.
func NameComesFirst(batches []*Batch) bool {
	for _, b := range batches {
		for i := range b.Labels.Count() {
			if _, number := parse.Number(b.Labels.At(i)); !number || parse.IsDecimal(b.Labels.At(i)) {
				return !number
			}
		}
	}
	return false
}
