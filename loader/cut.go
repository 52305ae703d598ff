package loader

import "github.com/tokenfeed/tokenfeed/shards"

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
func (c *Collator) copyCut(template *shards.Template, extent shards.Extent, lengths, kept segments, to int) {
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
