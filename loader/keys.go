package loader

import (
	"fmt"
	"slices"

	"github.com/tokenfeed/tokenfeed/shards"
)

// The keys of a batch.
const (
	KeyInputIDs      = "input_ids"
	KeyAttentionMask = "attention_mask"
	KeyTokenTypeIDs  = "token_type_ids"
	KeyLabels        = "labels"
	KeyShiftLabels   = "shift_labels"
	KeyExampleIDs    = "example_ids"
)

// Ignore is the label of a place that has no loss.
const Ignore = -100

// resolveKeys checks the keys that were asked for, or chooses those that a model expects.
func (o *Options) resolveKeys(d *shards.Dataset, split *shards.Split) error {
	usual, onRequest := []string{KeyInputIDs}, []string(nil)
	if len(d.Template.TypeIDs) > 0 && split.Has(shards.FieldBoundary) {
		usual = append(usual, KeyTokenTypeIDs)
	}
	if o.Layout == layoutPad {
		usual, onRequest = append(usual, KeyAttentionMask), append(onRequest, KeyExampleIDs)
	}
	switch {
	case labelField(split) != "":
		usual = append(usual, KeyLabels)
	case d.Task == shards.TaskLM:
		usual = append(usual, KeyLabels, KeyShiftLabels)
	}
	if o.Keys == nil {
		o.Keys = usual
	}
	offered := slices.Concat(usual, onRequest)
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

// labelField is the field that holds each example's label, if there is one.
func labelField(split *shards.Split) shards.Field {
	for _, field := range []shards.Field{shards.FieldClass, shards.FieldClasses, shards.FieldValue} {
		if split.Has(field) {
			return field
		}
	}
	return ""
}
