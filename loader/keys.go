package loader

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tokenfeed/tokenfeed/shards"
)

// The keys of a batch. Kept columns add their own names.
const (
	KeyInputIDs       = "input_ids"
	KeyAttentionMask  = "attention_mask"
	KeyTokenTypeIDs   = "token_type_ids"
	KeyLabels         = "labels"
	KeyShiftLabels    = "shift_labels"
	KeyCompletionMask = "completion_mask"
	KeyExampleIDs     = "example_ids"
	KeySourceIDs      = "source_ids"
	KeyPositionIDs    = "position_ids"
	KeyCuSeqLensQ     = "cu_seq_lens_q"
	KeyCuSeqLensK     = "cu_seq_lens_k"
	KeyMaxLengthQ     = "max_length_q"
	KeyMaxLengthK     = "max_length_k"
	KeyUseCache       = "use_cache"
)

// Ignore is the label of a place that has no loss.
const Ignore = -100

// packKeys keep attention inside each example, with every kind of attention.
var packKeys = []string{KeyPositionIDs, KeyCuSeqLensQ, KeyCuSeqLensK, KeyMaxLengthQ, KeyMaxLengthK, KeyUseCache}

// resolveKeys checks the keys that were asked for, or chooses those that a model expects.
func (o *Options) resolveKeys(d *shards.Dataset, split *shards.Split) error {
	usual, onRequest := []string{KeyInputIDs}, []string(nil)
	if len(d.Template.TypeIDs) > 0 && isPairs(d, split) {
		usual = append(usual, KeyTokenTypeIDs)
	}
	if o.Layout == LayoutPad {
		usual, onRequest = append(usual, KeyAttentionMask), append(onRequest, KeyExampleIDs)
	}
	switch {
	case d.Task == shards.TaskPreference:
		usual = append(usual, KeyCompletionMask)
	case labelField(split) != "", d.Task == shards.TaskMLM, d.Task == shards.TaskSeq2Seq:
		usual = append(usual, KeyLabels)
	case d.Task == shards.TaskLM:
		usual = append(usual, KeyLabels, KeyShiftLabels)
	}
	if o.Layout == LayoutPack {
		usual = append(usual, packKeys...)
	} else {
		onRequest = append(onRequest, KeySourceIDs)
	}
	if o.Layout == LayoutPad && split.Has(shards.FieldKept) {
		for _, column := range d.Kept {
			if slices.Contains(usual, column.Name) || slices.Contains(onRequest, column.Name) {
				return fmt.Errorf("the kept column %q has the name of a batch key\nhint: rename it, and build again", column.Name)
			}
			usual = append(usual, column.Name)
		}
	}
	if o.Keys == nil {
		o.Keys = usual
	}
	offered := slices.Concat(usual, onRequest)
	if d.Task == shards.TaskMLM && !slices.Contains(o.Keys, KeyLabels) {
		return errors.New("masked tokens are of no use without their labels\nhint: add \"labels\" to keys")
	}
	if len(o.Keys) == 0 {
		return fmt.Errorf("keys is empty\nhint: choose from %q", offered)
	}
	for i, name := range o.Keys {
		if !slices.Contains(offered, name) {
			return fmt.Errorf("this data with layout=%q has no key %q\nhint: choose from %q", o.Layout, name, offered)
		}
		if slices.Contains(o.Keys[:i], name) {
			return fmt.Errorf("keys names %q twice", name)
		}
	}
	return nil
}

// labelField is the field that holds the split's labels, if there is one.
func labelField(split *shards.Split) shards.Field {
	for _, field := range []shards.Field{shards.FieldClass, shards.FieldClasses, shards.FieldValue, shards.FieldTags} {
		if split.Has(field) {
			return field
		}
	}
	return ""
}

// isHalves says that each example is two sequences, which go to different rows or tensors.
func isHalves(d *shards.Dataset) bool {
	return d.Task == shards.TaskSeq2Seq || d.Task == shards.TaskPreference
}

// isPairs says that each example is two texts in one sequence.
func isPairs(d *shards.Dataset, split *shards.Split) bool {
	return split.Has(shards.FieldBoundary) && !isHalves(d)
}
