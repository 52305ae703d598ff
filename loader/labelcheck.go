package loader

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/tokenfeed/tokenfeed/internal/arrays"
	"github.com/tokenfeed/tokenfeed/shards"
	"github.com/tokenfeed/tokenfeed/shards/format"
)

const (
	// shortestDocument has a token to predict, since a sequence's first never is.
	shortestDocument = 2
	// checkTokens is about how many bytes of a loss mask are read at once.
	checkTokens = 4 << 20
	// shortText is the length up to which a text is read to see that it has a token to mask. Reading every
	// text would download all of a remote dataset before its first batch.
	shortText = 32
)

// A labelCheck finds the examples that would give a row with no label, over which a mean loss is NaN. For an
// embedding model, the negatives take the place of labels.
type labelCheck struct {
	rows *Rows
	// limit is the length to which a sequence is cut.
	limit int

	reader     shards.Reader
	unlabelled []bool
	texts      shards.Texts
	copies     []shards.Copy
	mask       []byte
	ids        []uint32
}

// newLabelCheck returns nil for rows that keep every example.
func (r *Rows) newLabelCheck() *labelCheck {
	o := &r.Options
	if !r.HasLossMask() && !r.dropsBareText() && !o.needsLongLists() {
		return nil
	}
	c := &labelCheck{rows: r, limit: math.MaxInt}
	if o.MaxLength != nil && (r.HasLossMask() || r.masker != nil && o.layout.rowPerExample) {
		c.limit = int(*o.MaxLength)
	}
	return c
}

// HasLossMask says that only some tokens have labels, such as those of replies.
func (r *Rows) HasLossMask() bool { return r.split.Has(format.FieldLossMask) }

// dropsBareText says that documents with no token to predict or to mask are left out.
// drop_shorter_than=0 keeps them, for a reader that wants every example and no loss.
func (r *Rows) dropsBareText() bool {
	o := &r.Options
	isText := isText(r.Dataset, r.split) || r.masker != nil
	return r.version >= labelledOrder && isText && !r.HasLossMask() && !o.layout.joinsExamples && valueOr(o.DropShorterThan, 1) > 0
}

// bareLength is the length up to which a piece that packing splits off a document has no label.
func (r *Rows) bareLength() int64 {
	switch {
	case !r.dropsBareText():
		return 0
	case r.masker != nil:
		return int64(r.Dataset.Template.After)
	}
	return 1
}

// readsTokens says that an example's length does not tell whether it has a label.
func (c *labelCheck) readsTokens() bool {
	return c != nil && (c.rows.HasLossMask() || c.rows.masker != nil || c.rows.Options.needsLongLists())
}

func (c *labelCheck) cacheKey() string {
	if c == nil {
		return ""
	}
	r := c.rows
	key := fmt.Sprint(" labels ", r.Dataset.Task, " ", c.limit)
	if c.limit < math.MaxInt {
		key += r.Options.TruncationSide
	}
	if r.Options.needsLongLists() {
		key += fmt.Sprint(" negatives ", *r.Options.Negatives)
	}
	if r.masker != nil {
		key += mustJSON([]any{r.Dataset.Special, r.Dataset.Template})
	}
	return key
}

// describe says what the examples that it leaves out lack, and how to keep them.
func (c *labelCheck) describe() (lack, remedy string) {
	lack, remedy = "no label within max_length", "raise max_length, or loosen the filters"
	switch {
	case c == nil || c.rows.HasLossMask():
		return lack, remedy
	case c.rows.Options.needsLongLists():
		lack = fmt.Sprintf("fewer than %d negatives", *c.rows.Options.Negatives)
		return lack, "lower negatives, or loosen the filters"
	}
	return lack, remedy + "; drop_shorter_than=0 keeps documents that have nothing to predict"
}

// findUnlabelled marks each example. Its result is nil for a nil check, and valid until the next call.
func (c *labelCheck) findUnlabelled(ctx context.Context, examples []int64, extents []shards.Extent) ([]bool, error) {
	if c == nil {
		return nil, nil
	}
	c.unlabelled = arrays.Resize(c.unlabelled, len(examples))
	switch {
	case c.rows.HasLossMask():
		mark := func(i int, labels []int) { c.unlabelled[i] = slices.Contains(labels, 0) }
		return c.unlabelled, c.countMarked(ctx, examples, extents, mark)
	case c.rows.masker != nil:
		return c.unlabelled, c.checkTexts(ctx, extents)
	case c.rows.Options.needsLongLists():
		return c.unlabelled, c.checkLists(ctx, examples)
	}
	for i, extent := range extents {
		c.unlabelled[i] = extent.Length < shortestDocument
	}
	return c.unlabelled, nil
}

// checkLists marks the examples that have too few negatives to draw.
func (c *labelCheck) checkLists(ctx context.Context, examples []int64) error {
	r := c.rows
	err := c.reader.ReadContext(ctx, func() error { return c.reader.Texts(r.split, examples, nil, &c.texts) })
	for i := 0; i < len(examples) && err == nil; i++ {
		own := c.texts.Of(i)
		first := len(own) - int(*r.Options.Negatives)
		c.unlabelled[i] = first < 0 || own[first].Column != own[len(own)-1].Column
	}
	return err
}

// countMarked visits each example's index, with the labels that a cut leaves in each of its sequences.
func (c *labelCheck) countMarked(
	ctx context.Context, examples []int64, extents []shards.Extent, visit func(i int, labels []int),
) error {
	for first, end := 0, 0; first < len(examples); first = end {
		for tokens := 0; end < len(examples) && tokens < checkTokens; end++ {
			tokens += extents[end].Length
		}
		err := c.reader.ReadContext(ctx, func() error { return c.readLossMasks(examples[first:end], extents[first:end]) })
		if err != nil {
			return err
		}
		labels := make([]int, len(c.copies)/(end-first))
		for i := range end - first {
			for n, s := range c.copies[i*len(labels):][:len(labels)] {
				predicted := c.mask[s.To:][min(s.Length, 1):s.Length]
				labels[n] = len(predicted) - bytes.Count(predicted, []byte{0})
			}
			visit(first+i, labels)
		}
	}
	return nil
}

// readLossMasks reads the loss mask of what a cut leaves of each sequence.
func (c *labelCheck) readLossMasks(examples []int64, extents []shards.Extent) error {
	if err := c.rows.readTexts(&c.reader, examples, extents, nil, &c.texts); err != nil {
		return err
	}
	c.copies = c.copies[:0]
	to := 0
	for _, text := range c.texts.All {
		kept := c.cut(text.Extent, c.limit)
		c.copies = append(c.copies, shards.Copy{Extent: kept, To: to})
		to += kept.Length
	}
	c.mask = arrays.Resize(c.mask, to)
	return c.reader.LossMask(c.rows.split, c.copies, c.mask)
}

func (c *labelCheck) cut(extent shards.Extent, limit int) shards.Extent {
	kept := min(extent.Length, limit)
	if c.rows.Options.TruncationSide == sideLeft {
		extent.Start += int64(extent.Length - kept)
	}
	return shards.Extent{Start: extent.Start, Length: kept}
}

// checkTexts marks the short texts that hold only special tokens, which are not masked.
func (c *labelCheck) checkTexts(ctx context.Context, extents []shards.Extent) error {
	c.copies = c.copies[:0]
	to := 0
	for _, extent := range extents {
		if extent.Length <= shortText {
			text := c.textOf(extent)
			c.copies = append(c.copies, shards.Copy{Extent: text, To: to})
			to += text.Length
		}
	}
	c.ids = arrays.Resize(c.ids, to)
	err := c.reader.ReadContext(ctx, func() error {
		return c.reader.Tokens(c.rows.split, c.copies, arrays.Cast[byte](c.ids), 4)
	})
	texts := c.copies
	for i, extent := range extents {
		c.unlabelled[i] = false
		if extent.Length <= shortText {
			c.unlabelled[i] = !c.rows.masker.canMask(c.ids[texts[0].To:][:texts[0].Length])
			texts = texts[1:]
		}
	}
	return err
}

// textOf gives what a cut leaves of an example, less the template's tokens at its ends.
func (c *labelCheck) textOf(extent shards.Extent) shards.Extent {
	t := &c.rows.Dataset.Template
	before := min(t.Before, extent.Length)
	text := shards.Extent{Start: extent.Start + int64(before), Length: max(extent.Length-before-t.After, 0)}
	if c.rows.split.Has(format.FieldBoundary) {
		return text // a cut leaves some of both texts
	}
	return c.cut(text, c.limit-t.Before-t.After)
}
