package loader

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tokenfeed/tokenfeed/shards"
	"github.com/tokenfeed/tokenfeed/shards/format"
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
	padToMaxLength = "max_length"
	sideLeft       = "left"
	sideRight      = "right"
)

// Options say what a row is. docs/reference/python.md describes each.
type Options struct {
	RowOptions
	Keys []string `json:"keys"`
	// View and Balanced affect the rows too. A saved state holds what came of them.
	View     View     `json:"view,omitempty" flag:"none"`
	Balanced *Balance `json:"balanced,omitempty" flag:"none"`
	// Flatten makes one row of a packed batch, with no padding.
	Flatten bool `json:"flatten,omitempty"`
	// FixedEdges gives the edges of segments one shape in every batch.
	FixedEdges bool `json:"fixed_edges,omitempty"`
	// VocabSize makes an id of this size or more an error.
	VocabSize *int64 `json:"vocab_size,omitempty"`
	// OrderVersion asks for an earlier version of the order, for a run that has no saved state to name it.
	OrderVersion *int64 `json:"order_version,omitempty"`
	// TrustCopy is the user's word that token files too large to compare are a true copy.
	TrustCopy bool `json:"trust_copy,omitempty"`

	// These are what Layout and Keys name.
	layout    *layout
	keys      []batchKey
	keysGiven bool
	// texts has one or more, whatever the layout.
	texts []text
}

// RowOptions are the options that affect rows, which a saved state must match. An option added
// later must be absent by default, so that earlier states still match.
type RowOptions struct {
	Split           string   `json:"split"`
	Layout          string   `json:"layout"`
	MaxLength       *int64   `json:"max_length,omitempty"`
	MaxTargetLength *int64   `json:"max_target_length,omitempty"`
	Padding         string   `json:"padding,omitempty"`
	PaddingSide     string   `json:"padding_side,omitempty"`
	PadToMultipleOf *int64   `json:"pad_to_multiple_of,omitempty"`
	TruncationSide  string   `json:"truncation_side,omitempty"`
	PadID           *int64   `json:"pad_id,omitempty"`
	Packing         string   `json:"packing,omitempty"`
	DropShorterThan *int64   `json:"drop_shorter_than,omitempty"`
	DropLongerThan  *int64   `json:"drop_longer_than,omitempty"`
	MLMProbability  *float64 `json:"mlm_probability,omitempty"`
	WholeWordMask   bool     `json:"whole_word_mask,omitempty"`
	FixedMasks      bool     `json:"fixed_masks,omitempty"`

	SeparateDocuments bool `json:"separate_documents,omitempty"`

	// MaxLengths is a max_length that was given for each text by its name. See [Options.UnmarshalJSON].
	MaxLengths map[string]int64 `json:"max_lengths,omitempty" flag:"none"`
	Negatives  *int64           `json:"negatives,omitempty"`
	// DropCut leaves out an example that has a text over its limit.
	DropCut bool `json:"drop_cut,omitempty"`
}

// resolve checks the options against the data, and fills in their defaults.
func (o *Options) resolve(d *shards.Dataset, split *shards.Split) error {
	if isText(d, split) && !split.Has(format.FieldLossMask) && o.Layout == "" && o.MaxLength != nil {
		return errors.New("plain documents with a max_length need a layout\n" +
			"hint: layout=\"window\" and layout=\"pack\" use every token; layout=\"pad\" drops what lies past max_length in each document. " +
			"Texts that a classifier is to label are built like its training data")
	}
	if o.PadID == nil {
		o.PadID = new(int64(valueOr(d.Special.Pad, 0)))
	}
	err := cmp.Or(
		o.chooseLayout(),
		within("max_length", o.MaxLength, 1, MaxLength),
		within("max_target_length", o.MaxTargetLength, 1, MaxLength),
		within("pad_to_multiple_of", o.PadToMultipleOf, 1, MaxLength),
		within("order_version", o.OrderVersion, firstOrder, latestOrder),
		within("pad_id", o.PadID, 0, format.MaxID),
		within("vocab_size", o.VocabSize, 1, format.MaxID+1),
		within("drop_shorter_than", o.DropShorterThan, 0, format.MaxExampleTokens),
		within("drop_longer_than", o.DropLongerThan, 1, format.MaxExampleTokens),
	)
	if err != nil {
		return err
	}
	if err := cmp.Or(o.refuseUnused(d), o.resolveTexts(d)); err != nil {
		return err
	}
	err = o.layout.resolve(o, d, split)
	if err == nil && d.Task == format.TaskMLM {
		err = o.resolveMasks(d)
	}
	if err != nil {
		return err
	}
	if largest := max(largestID(d), *o.PadID); largest >= valueOr(o.VocabSize, largest+1) {
		return tooLargeID(largest, *o.VocabSize)
	}
	return o.resolveKeys(d, split)
}

func tooLargeID(id, vocabSize int64) error {
	return fmt.Errorf("the data has the id %d, but the vocabulary has only %d entries\nhint: use the model and the dtype that go with the data's tokenizer", id, vocabSize)
}

// taskOptions are those that apply to one task alone.
var taskOptions = map[string][]string{
	format.TaskSeq2Seq: {"max_target_length"},
	format.TaskEmbed:   {"negatives"},
	format.TaskMLM:     {"mlm_probability", "whole_word_mask", "fixed_masks"},
}

// refuseUnused fails if an option was given that would do nothing.
func (o *Options) refuseUnused(d *shards.Dataset) error {
	if o.TrustCopy && !d.IsForeign() {
		return errors.New("trust_copy is for other tools' token files: a built dataset is always compared in full\nhint: leave it out")
	}
	limited := slices.Concat(slices.Collect(maps.Values(taskOptions))...)
	for _, l := range layouts {
		limited = append(limited, l.options...)
	}
	used := slices.Concat(o.layout.options, taskOptions[d.Task])
	for _, name := range slices.Sorted(maps.Keys(optionValues(o))) {
		if slices.Contains(limited, name) && !slices.Contains(used, name) {
			return fmt.Errorf("%s does not apply to layout=%q on data for the task %s\nhint: leave it out", name, o.Layout, d.Task)
		}
	}
	return nil
}

// checkSharedRows is for layouts that put several examples in a row.
func (o *Options) checkSharedRows(d *shards.Dataset, split *shards.Split) error {
	if o.MaxLength == nil && o.MaxLengths == nil {
		return fmt.Errorf("layout=%q needs a max_length", o.Layout)
	}
	if !isText(d, split) {
		return fmt.Errorf("layout=%q joins examples, and would lose their labels or segments\nhint: use layout=\"pad\"", o.Layout)
	}
	return nil
}

func (o *Options) resolveMasks(d *shards.Dataset) error {
	o.MLMProbability = new(valueOr(o.MLMProbability, 0.15))
	switch {
	case *o.MLMProbability <= 0 || *o.MLMProbability > 1:
		return fmt.Errorf("mlm_probability is %v, and must be over 0 and at most 1", *o.MLMProbability)
	case d.Special.Mask == nil || d.Tokenizer == nil || d.Tokenizer.VocabSize <= len(d.Special.All):
		return errors.New("the dataset's tokenizer has no mask token\nhint: build it with a masked model's tokenizer")
	case o.WholeWordMask && len(d.Continuations) == 0:
		return errors.New("whole_word_mask needs a tokenizer whose tokens show where words start\nhint: leave it out")
	}
	return nil
}
