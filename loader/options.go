package loader

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tokenfeed/tokenfeed/shards"
)

// Limits on a request.
const (
	MaxLength    = 1 << 24
	MaxBatchSize = 1 << 16
	// MaxBatchTokens bounds the rows of a batch times their padded length.
	MaxBatchTokens = 1 << 26
	MaxWorldSize   = 1 << 20
)

const (
	layoutPad    = "pad"
	layoutWindow = "window"

	padToMaxLength = "max_length"
	sideLeft       = "left"
	sideRight      = "right"
)

// Options say what a row is. docs/loading.md describes each.
type Options struct {
	RowOptions
	Keys []string `json:"keys"`
	// VocabSize makes an id of this size or more an error.
	VocabSize *int64 `json:"vocab_size,omitempty"`
}

// RowOptions are the options that affect rows, which a saved state must match. An option added
// later must be absent by default, so that earlier states still match.
type RowOptions struct {
	Split           string `json:"split"`
	Layout          string `json:"layout"`
	MaxLength       *int64 `json:"max_length,omitempty"`
	Padding         string `json:"padding,omitempty"`
	PaddingSide     string `json:"padding_side,omitempty"`
	PadToMultipleOf *int64 `json:"pad_to_multiple_of,omitempty"`
	TruncationSide  string `json:"truncation_side,omitempty"`
	PadID           *int64 `json:"pad_id,omitempty"`
}

// resolve checks the options against the data, and fills in their defaults.
func (o *Options) resolve(d *shards.Dataset, split *shards.Split) error {
	plain := d.Task != shards.TaskClassify && len(split.Fields) == 0
	if plain && o.Layout == "" && o.MaxLength != nil {
		return errors.New("plain documents with a max_length need a layout\n" +
			"hint: layout=\"window\" uses every token; layout=\"pad\" drops what lies past max_length in each document")
	}
	if o.PadID == nil {
		o.PadID = new(int64(valueOr(d.Special.Pad, 0)))
	}
	err := cmp.Or(
		choose("layout", &o.Layout, layoutPad, layoutWindow),
		within("max_length", o.MaxLength, 1, MaxLength),
		within("pad_to_multiple_of", o.PadToMultipleOf, 1, MaxLength),
		within("pad_id", o.PadID, 0, shards.MaxID),
		within("vocab_size", o.VocabSize, 1, shards.MaxID+1),
	)
	if err != nil {
		return err
	}
	if o.Layout == layoutPad {
		err = o.resolvePad(d.Template)
	} else {
		err = o.resolveWindow(d, split)
	}
	if err != nil {
		return err
	}
	if largest := max(int64(d.LargestID), *o.PadID); largest >= valueOr(o.VocabSize, largest+1) {
		return tooLargeID(largest, *o.VocabSize)
	}
	return o.resolveKeys(d, split)
}

func tooLargeID(id, vocabSize int64) error {
	return fmt.Errorf("the data has the id %d, but the vocabulary has only %d entries\nhint: use the model and the dtype that go with the data's tokenizer", id, vocabSize)
}

func (o *Options) resolvePad(template shards.Template) error {
	cutSides := []string{sideRight, sideLeft}
	if template.CutLeft {
		slices.Reverse(cutSides)
	}
	err := cmp.Or(
		choose("padding", &o.Padding, "longest", padToMaxLength),
		choose("padding_side", &o.PaddingSide, sideRight, sideLeft),
		choose("truncation_side", &o.TruncationSide, cutSides...),
	)
	fixed := int64(template.Before + template.Between + template.After)
	switch {
	case err != nil:
		return err
	case o.MaxLength == nil && o.Padding == padToMaxLength:
		return errors.New("padding=\"max_length\" needs a max_length")
	case o.MaxLength == nil:
		return nil
	case *o.MaxLength <= fixed:
		return fmt.Errorf("max_length is %d, which leaves no room beside the %d special tokens of each example", *o.MaxLength, fixed)
	case *o.MaxLength%valueOr(o.PadToMultipleOf, 1) != 0:
		return fmt.Errorf("max_length is %d, which is not a multiple of pad_to_multiple_of, %d", *o.MaxLength, *o.PadToMultipleOf)
	}
	return nil
}

func (o *Options) resolveWindow(d *shards.Dataset, split *shards.Split) error {
	switch {
	case o.MaxLength == nil:
		return fmt.Errorf("layout=%q needs a max_length", o.Layout)
	case o.Padding != "" || o.PaddingSide != "" || o.PadToMultipleOf != nil || o.TruncationSide != "":
		return fmt.Errorf("padding, padding_side, pad_to_multiple_of and truncation_side do not apply to layout=%q, whose rows all have max_length tokens", o.Layout)
	case d.Task == shards.TaskClassify || len(split.Fields) > 0:
		return fmt.Errorf("layout=%q joins examples, and would lose their labels or loss masks\nhint: use layout=\"pad\"", o.Layout)
	}
	return nil
}
