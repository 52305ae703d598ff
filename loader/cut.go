package loader

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/tokenfeed/tokenfeed/internal/arrays"
	"github.com/tokenfeed/tokenfeed/shards"
	"github.com/tokenfeed/tokenfeed/shards/format"
)

// segments are the lengths of an example's one or two texts, without the template's tokens.
type segments [2]int

// cut drops excess tokens as Hugging Face's "longest_first" does: from the longer text until both
// are alike, and then from both. The odd token stays with the longer, or on a tie the second.
func (s segments) cut(excess int) segments {
	shorter, longer := 0, 1
	if s[0] > s[1] {
		shorter, longer = 1, 0
	}
	room := s[0] + s[1] - excess
	s[shorter] = min(s[shorter], room/2)
	s[longer] = room - s[shorter]
	return s
}

// copyCut copies an example without the tokens that were cut from each segment.
func (c *Collator) copyCut(template *format.Template, extent shards.Extent, lengths, kept segments, to int) {
	cutLeft := c.rows.Options.TruncationSide == sideLeft
	from := 0
	copyUpTo := func(end int) {
		c.copies = append(c.copies, shards.Copy{Extent: shards.Extent{Start: extent.Start + int64(from), Length: end - from}, To: to})
		to += end - from
	}
	for i, start := range [2]int{template.Before, template.Before + lengths[0] + template.Between} {
		if dropped := lengths[i] - kept[i]; dropped > 0 {
			if !cutLeft {
				start += kept[i]
			}
			copyUpTo(start)
			from = start + dropped
		}
	}
	copyUpTo(extent.Length)
}

// CountCut counts the examples that lose tokens to max_length or max_target_length. It may read every
// example's length, once.
func (r *Rows) CountCut(ctx context.Context) (total int64, _ error) {
	for _, s := range r.sources {
		count, err := s.countCut(ctx)
		if err != nil {
			return 0, err
		}
		total += count
	}
	return total, nil
}

func (r *Rows) countCut(ctx context.Context) (int64, error) {
	o := &r.Options
	limits := o.columnLimits()
	usesEveryToken := !o.layout.rowPerExample && !r.HasLossMask()
	longest := int64(cmp.Or(r.split.Longest, format.MaxExampleTokens))
	if usesEveryToken || o.DropCut || longest <= slices.Min(limits) {
		return 0, nil
	}
	key := fmt.Sprint(r.examples.key, " cut 1 ", limits)
	return r.cutCounts.get(key, func() (int64, error) {
		return r.examples.cachedNumber(ctx, key, func() (int64, error) { return r.scanForCuts(ctx, limits) })
	})
}

func (r *Rows) scanForCuts(ctx context.Context, limits []int64) (count int64, _ error) {
	check := cutCheck{rows: r, limits: limits}
	err := r.examples.each(ctx, r.examples.all(), func(examples []int64, extents []shards.Extent) error {
		isCut, err := check.findCut(ctx, examples, extents)
		count += int64(arrays.CountTrue(isCut))
		return err
	})
	return count, err
}

// columnLimits has the length to which the texts of each stored column are cut.
func (o *Options) columnLimits() (limits []int64) {
	for _, t := range o.texts {
		if t.column == len(limits) {
			limits = append(limits, valueOr(t.limit, math.MaxInt64))
		}
	}
	return limits
}

// A cutCheck finds the examples that have a text over its column's limit.
type cutCheck struct {
	rows   *Rows
	limits []int64

	reader shards.Reader
	texts  shards.Texts
	isCut  []bool
}

// findCut marks each example. Its result is nil for a nil check, and valid until the next call.
func (c *cutCheck) findCut(ctx context.Context, examples []int64, extents []shards.Extent) ([]bool, error) {
	if c == nil {
		return nil, nil
	}
	err := c.reader.ReadContext(ctx, func() error {
		return c.rows.readTexts(&c.reader, examples, extents, nil, &c.texts)
	})
	if err != nil {
		return nil, err
	}
	c.isCut = arrays.Resize(c.isCut, len(examples))
	isTooLong := func(t shards.TextSpan) bool { return int64(t.Length) > c.limits[t.Column] }
	for i := range examples {
		c.isCut[i] = slices.ContainsFunc(c.texts.Of(i), isTooLong)
	}
	return c.isCut, nil
}
