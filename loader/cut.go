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

// sequencesOf gives each example's tokens, or where an example is two sequences, those of both in turn.
func (r *Rows) sequencesOf(reader *shards.Reader, examples []int64, extents []shards.Extent) ([]shards.Extent, error) {
	if !isHalves(r.Dataset) {
		return extents, nil
	}
	boundaries := make([]uint32, len(examples))
	err := reader.Values(r.split, format.FieldBoundary, examples, arrays.Cast[byte](boundaries))
	halves := make([]shards.Extent, 2*len(examples))
	for i, extent := range extents {
		halves[2*i], halves[2*i+1] = halve(extent, boundaries[i])
	}
	return halves, err
}

func halve(extent shards.Extent, boundary uint32) (first, second shards.Extent) {
	at := min(int(boundary), extent.Length)
	return shards.Extent{Start: extent.Start, Length: at}, shards.Extent{Start: extent.Start + int64(at), Length: extent.Length - at}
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
	limits := []int64{valueOr(o.MaxLength, math.MaxInt64)}
	if isHalves(r.Dataset) {
		limits = append(limits, valueOr(o.MaxTargetLength, limits[0]))
	}
	usesEveryToken := !o.layout.rowPerExample && !r.HasLossMask()
	if longest := int64(cmp.Or(r.split.Longest, format.MaxExampleTokens)); usesEveryToken || longest <= slices.Min(limits) {
		return 0, nil
	}
	key := fmt.Sprint(r.examples.key, " cut 1 ", limits)
	return r.cutCounts.get(key, func() (int64, error) {
		return r.examples.cachedNumber(ctx, key, func() (int64, error) { return r.scanForCuts(ctx, limits) })
	})
}

// scanForCuts takes a limit for each of an example's sequences.
func (r *Rows) scanForCuts(ctx context.Context, limits []int64) (count int64, _ error) {
	var reader shards.Reader
	err := r.examples.each(ctx, r.examples.all(), func(examples []int64, extents []shards.Extent) error {
		var sequences []shards.Extent
		err := reader.ReadContext(ctx, func() (err error) {
			sequences, err = r.sequencesOf(&reader, examples, extents)
			return err
		})
		for own := range slices.Chunk(sequences, len(limits)) {
			last := len(limits) - 1
			if int64(own[0].Length) > limits[0] || int64(own[last].Length) > limits[last] {
				count++
			}
		}
		return err
	})
	return count, err
}
