package loader

import (
	"fmt"

	"github.com/tokenfeed/tokenfeed/shards"
)

// A plan says where one batch's tokens go in the payload.
type plan struct {
	firstRow      int // among the picks
	rows, columns int
	// stride is the tokens stored for each row: a window has one more than its columns.
	stride    int
	offset    int // of the ids, in bytes
	sequences []sequence
	padded    bool
}

// A sequence is a run of tokens within a row that a model may read as one text.
type sequence struct {
	row, column, length int32
	// firstSegment counts the tokens kept of a pair's first text.
	firstSegment int32
}

func (c *Collator) planBatch(firstRow, rows int) (plan, error) {
	r := c.rows
	p := plan{firstRow: firstRow, rows: rows, columns: int(r.fixedLength())}
	extents := c.extents[firstRow:][:rows]
	if p.columns == 0 {
		longest := 1
		for _, extent := range extents {
			longest = max(longest, extent.Length)
		}
		multiple := int(valueOr(r.Options.PadToMultipleOf, 1))
		p.columns = ceilDiv(min(longest, int(valueOr(r.Options.MaxLength, int64(longest)))), multiple) * multiple
	}
	widest := p.columns
	if r.label == shards.FieldClasses {
		widest = max(widest, r.Dataset.Labels.Count)
	}
	if err := checkBatchTokens(int64(rows), int64(widest)); err != nil {
		return p, err
	}
	p.stride = p.columns
	if r.Options.Layout == layoutWindow {
		p.stride++
	}
	// shift_labels views the ids one place on, so one more follows the last row.
	p.offset = c.reserve((rows*p.stride + 1) * r.idType.Size())
	first := len(c.sequences)
	if r.Options.Layout == layoutWindow {
		c.placeWindows(&p, extents)
	} else if err := c.placeExamples(&p, extents); err != nil {
		return p, err
	}
	p.sequences = c.sequences[first:]
	for _, name := range r.Options.Keys {
		c.tensors = append(c.tensors, c.planTensor(&p, name))
	}
	return p, nil
}

// firstCell is the place of the plan's ids, were the whole payload ids.
func (c *Collator) firstCell(p *plan) int { return p.offset / c.rows.idType.Size() }

func (c *Collator) placeWindows(p *plan, extents []shards.Extent) {
	to := c.firstCell(p)
	for row, extent := range extents {
		wrap := c.wraps[p.firstRow+row]
		c.copies = append(c.copies, shards.Copy{Extent: extent, To: to})
		if wrap.Length > 0 {
			c.copies = append(c.copies, shards.Copy{Extent: wrap, To: to + extent.Length})
		}
		length := extent.Length + wrap.Length
		c.sequences = append(c.sequences, sequence{row: int32(row), length: int32(length)})
		p.padded = p.padded || length < p.stride
		to += p.stride
	}
}

func (c *Collator) placeExamples(p *plan, extents []shards.Extent) error {
	r := c.rows
	p.padded = true
	padLeft, pairs := r.Options.PaddingSide == sideLeft, r.split.Has(shards.FieldBoundary)
	template, rowStart := &r.Dataset.Template, c.firstCell(p)
	for row, extent := range extents {
		s := sequence{row: int32(row), length: int32(min(extent.Length, p.columns))}
		if padLeft {
			s.column = int32(p.columns) - s.length
		}
		to := rowStart + int(s.column)
		if extent.Length <= p.columns && !pairs {
			c.copies = append(c.copies, shards.Copy{Extent: extent, To: to})
		} else {
			lengths := segments{extent.Length - template.Before - template.After, 0}
			if pairs {
				boundary := int(c.boundaries[p.firstRow+row])
				lengths = segments{boundary - template.Before - template.Between, extent.Length - boundary - template.After}
			}
			if min(lengths[0], lengths[1]) < 0 {
				return fmt.Errorf("example %d is shorter than its template\nhint: rebuild the dataset", c.examples[p.firstRow+row])
			}
			kept := lengths.cut(extent.Length - int(s.length))
			s.firstSegment = int32(kept[0])
			c.copyCut(extent, lengths, kept, to)
		}
		c.sequences = append(c.sequences, s)
		rowStart += p.stride
	}
	return nil
}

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
func (c *Collator) copyCut(extent shards.Extent, lengths, kept segments, to int) {
	template := &c.rows.Dataset.Template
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
