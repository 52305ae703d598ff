package loader

import (
	"bytes"
	"fmt"

	"github.com/tokenfeed/tokenfeed/internal/arrays"
	"github.com/tokenfeed/tokenfeed/shards/format"
)

// Each function here is a [writer].

func writeOnes(_ *Collator, _ *plan, _ *Tensor, dst []byte) error {
	fill(dst, 1)
	return nil
}

func writeZeros(_ *Collator, _ *plan, _ *Tensor, dst []byte) error {
	clear(dst)
	return nil
}

// stairs is zeros, ones and zeros again, so that the mask of any short row lies somewhere in it.
var stairs = func() (steps [3 * cellsPerRun]byte) {
	fill(steps[cellsPerRun:2*cellsPerRun], 1)
	return steps
}()

// writeAttentionMask is for rows shorter than cellsPerRun. Its copies all have one size, which the
// processor predicts.
func writeAttentionMask(_ *Collator, _ *plan, t *Tensor, dst []byte) error {
	columns := t.grid.columns
	for row := range t.grid.sequences {
		s := &t.grid.sequences[row]
		from := 2*cellsPerRun - s.length
		if s.column > 0 {
			from = cellsPerRun - s.column
		}
		copy(dst[row*columns:][:columns], stairs[from:])
	}
	return nil
}

func writeTypeIDs(c *Collator, p *plan, _ *Tensor, dst []byte) error {
	clear(dst)
	for n := range p.inputs.sequences {
		s := &p.inputs.sequences[n]
		template := c.rows.sources[c.source(int(s.item))].template
		cells := dst[p.inputs.cell(s):]
		for i, id := range template.TypeIDs {
			length := 1
			switch i {
			case template.Before:
				length = int(s.firstSegment)
			case template.Before + 1 + template.Between:
				length = int(s.length-s.firstSegment) - template.Before - template.Between - template.After
			}
			fill(cells[:length], byte(id))
			cells = cells[length:]
		}
	}
	return nil
}

func writeCompletionMask(c *Collator, _ *plan, t *Tensor, dst []byte) error {
	clear(dst)
	for n := range t.grid.sequences {
		first, end, id := t.grid.span(&t.grid.sequences[n], 0, 0)
		copy(dst[first:end], c.lossMask[id:])
	}
	return nil
}

func writeExampleIDs(c *Collator, p *plan, _ *Tensor, dst []byte) error {
	for i := range p.end - p.first {
		arrays.Cast[int64](dst)[i] = c.examples[p.first+i] - c.rows.sources[c.source(p.first+i)].firstExample
	}
	return nil
}

func writeSourceIDs(c *Collator, p *plan, _ *Tensor, dst []byte) error {
	for i := range p.end - p.first {
		arrays.Cast[uint16](dst)[i] = uint16(c.source(p.first + i))
	}
	return nil
}

func writeSourceOfRows(c *Collator, p *plan, _ *Tensor, dst []byte) error {
	for row := range p.units {
		arrays.Cast[uint16](dst)[row] = uint16(c.source(c.start(p.firstUnit + row)))
	}
	return nil
}

// writeSourceOfTokens gives padding the source of the example before it.
func writeSourceOfTokens(c *Collator, p *plan, _ *Tensor, dst []byte) error {
	cells := arrays.Cast[uint16](dst)
	for n := len(p.inputs.sequences) - 1; n >= 0; n-- {
		s := &p.inputs.sequences[n]
		first := p.inputs.cell(s)
		fill(cells[first:], uint16(c.source(int(s.item))))
		cells = cells[:first]
	}
	return nil
}

func writeValues(c *Collator, p *plan, _ *Tensor, dst []byte) error {
	copy(arrays.Cast[uint32](dst), c.labels[p.first:])
	return nil
}

func writeBooleans(c *Collator, p *plan, _ *Tensor, dst []byte) error {
	convert(dst, c.labels[p.first:])
	return nil
}

func writeClasses(c *Collator, p *plan, t *Tensor, dst []byte) error {
	clear(dst)
	return c.reader.Classes(c.rows.split, c.examples[p.first:p.end], func(row int, class uint32) { dst[row*t.Columns+int(class)] = 1 })
}

func writeTags(c *Collator, p *plan, _ *Tensor, dst []byte) error {
	labels := arrays.Cast[int32](dst)
	fill(labels, Ignore)
	for n := range p.inputs.sequences {
		s := &p.inputs.sequences[n]
		first, end, id := p.inputs.span(s, 0, 0)
		for i, tag := range c.tags[id:][:end-first] {
			if tag != format.NoTag {
				labels[first+i] = int32(tag)
			}
		}
	}
	return nil
}

// writeMasks also changes the ids. A sequence's masks depend on its place in the data and its
// epoch, and not on its batch.
func writeMasks(c *Collator, p *plan, _ *Tensor, dst []byte) error {
	labels := arrays.Cast[int32](dst)
	fill(labels, Ignore)
	for n := range p.inputs.sequences {
		s := &p.inputs.sequences[n]
		epochKey := c.epochKeys[s.item]
		if c.rows.Options.FixedMasks {
			epochKey = 0
		}
		source, start := c.origin(int(s.item))
		if len(c.windows) > 0 {
			start += int64(s.column) // or all of a window's documents would get the same draws
		}
		k := epochKey.derive(forMasks, uint64(start-source.firstToken))
		if first, end, id := p.inputs.span(s, 0, 0); c.rows.idType == Uint16 {
			maskSequence(c.rows.masker, k, arrays.Cast[uint16](c.payload)[id:][:end-first], labels[first:])
		} else {
			maskSequence(c.rows.masker, k, arrays.Cast[int32](c.payload)[id:][:end-first], labels[first:])
		}
	}
	return nil
}

func writeTokenLabels[Label int16 | int32, ID uint16 | int32](c *Collator, _ *plan, t *Tensor, dst []byte) error {
	labels, ids := arrays.Cast[Label](dst), arrays.Cast[ID](c.payload)
	g, atStart, shift := c.labelled(t)
	masked, next := c.rows.split.Has(format.FieldLossMask), 0
	for n := range g.sequences {
		s := &g.sequences[n]
		first, end, id := g.span(s, atStart, shift)
		if first >= end {
			continue
		}
		fill(labels[next:first], Ignore)
		to := labels[first:end]
		copyIDs(to, ids[id+shift:][:len(to)])
		if next = end; masked {
			ignoreUnmarked(to, c.lossMask[id+shift:][:len(to)])
		}
	}
	fill(labels[next:], Ignore)
	return nil
}

// copyIDs widens four ids at a time, since Go's compiler does not vectorize.
func copyIDs[Label int16 | int32, ID uint16 | int32](labels []Label, ids []ID) {
	to, from := arrays.Cast[byte](labels), arrays.Cast[byte](ids)
	if len(to) == len(from) {
		copy(to, from)
		return
	}
	pairs := arrays.Cast[uint64](to)
	for i, four := range arrays.Cast[uint64](from) {
		two := (*[2]uint64)(pairs[2*i:])
		two[0], two[1] = four&0xffff|four&0xffff0000<<16, four>>32&0xffff|four>>48<<32
	}
	done := len(ids) &^ 3
	convert(labels[done:], ids[done:])
}

// ignoreUnmarked goes a run at a time, since prompts and replies are long.
func ignoreUnmarked[Label int16 | int32](labels []Label, lossMask []byte) {
	for i := 0; i < len(lossMask); {
		marked := bytes.IndexByte(lossMask[i:], 0)
		if marked < 0 {
			return
		}
		for i += marked; i < len(lossMask) && lossMask[i] == 0; i++ {
			labels[i] = Ignore
		}
	}
}

func writePositions[Position uint16 | int32](_ *Collator, p *plan, _ *Tensor, dst []byte) error {
	// Each segment copies what it can from the longest so far.
	positions := arrays.Cast[Position](dst)
	var longest []Position
	p.inputs.eachSegment(func(first, end int) {
		segment := positions[first:end]
		known := copy(segment, longest)
		for i := known; i < len(segment); i++ {
			segment[i] = Position(i)
		}
		if known < len(segment) {
			longest = segment
		}
	})
	return nil
}

func writeSegmentLengths(_ *Collator, p *plan, _ *Tensor, dst []byte) error {
	lengths := arrays.Cast[int32](dst)[:0]
	p.inputs.eachSegment(func(first, end int) { lengths = append(lengths, int32(end-first)) })
	return nil
}

// writeSegmentEnds fills any room that is left with empty segments.
func writeSegmentEnds(_ *Collator, p *plan, _ *Tensor, dst []byte) error {
	room := arrays.Cast[int32](dst)
	ends := append(room[:0], 0)
	p.inputs.eachSegment(func(_, end int) { ends = append(ends, int32(end)) })
	if len(ends) > len(room) {
		return fmt.Errorf("a batch has %d segments, and the cache says that none has over %d\n"+
			"hint: empty the folder TOKENFEED_CACHE", len(ends)-1, len(room)-1)
	}
	fill(room[len(ends):], ends[len(ends)-1])
	return nil
}

func writeLongestSegment(c *Collator, p *plan, _ *Tensor, dst []byte) error {
	longest := 0
	if c.rows.Options.FixedEdges {
		longest = p.inputs.columns // a compiler takes a plain number for a constant
	} else {
		p.inputs.eachSegment(func(first, end int) { longest = max(longest, end-first) })
	}
	arrays.Cast[int64](dst)[0] = int64(longest)
	return nil
}
