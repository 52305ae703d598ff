package loader

import (
	"slices"

	"github.com/tokenfeed/tokenfeed/shards"
)

// write fills the payload as planned. It sets every byte that a tensor views, and clears the gaps
// between them, since the buffer last held another client's data.
func (c *Collator) write() error {
	r := c.rows
	for i := range c.plans {
		c.pad(&c.plans[i])
	}
	if err := c.reader.Tokens(r.split, c.copies, c.payload, r.idType.Size()); err != nil {
		return err
	}
	if err := c.readLabels(); err != nil {
		return err
	}
	for i := range c.plans {
		p := &c.plans[i]
		if err := c.checkVocabulary(p); err != nil {
			return err
		}
		for j := range c.batches[i].Tensors {
			// A tensor that starts within the ids is a view of them.
			if t := &c.batches[i].Tensors[j]; t.Offset > p.offset+r.idType.Size() {
				if err := c.writeTensor(p, t, c.room(t.Offset, max(t.Rows*t.RowStride, t.Columns))); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// room returns size bytes of the payload, having cleared the gap that follows them.
func (c *Collator) room(offset, size int) []byte {
	clear(c.payload[offset+size : offset+(size+7)&^7])
	return c.payload[offset : offset+size]
}

func (c *Collator) ids(p *plan) []byte {
	return c.room(p.offset, (p.rows*p.stride+1)*c.rows.idType.Size())
}

func (c *Collator) pad(p *plan) {
	ids := c.ids(p)
	if !p.padded {
		ids = ids[len(ids)-c.rows.idType.Size():]
	}
	if id := *c.rows.Options.PadID; c.rows.idType == Uint16 {
		fill(shards.Cast[uint16](ids), uint16(id))
	} else {
		fill(shards.Cast[int32](ids), int32(id))
	}
}

// checkVocabulary is for other tools' files, whose largest id nobody recorded.
func (c *Collator) checkVocabulary(p *plan) error {
	r := c.rows
	if r.Options.VocabSize == nil || r.Dataset.LargestIDKnown {
		return nil
	}
	var largest int64
	if ids := c.ids(p); r.idType == Uint16 {
		largest = int64(slices.Max(shards.Cast[uint16](ids)))
	} else {
		largest = int64(slices.Max(shards.Cast[int32](ids)))
	}
	if largest >= *r.Options.VocabSize {
		return tooLargeID(largest, *r.Options.VocabSize)
	}
	return nil
}

// readLabels reads, for all planned rows at once, what their labels are made from.
func (c *Collator) readLabels() error {
	r := c.rows
	if !slices.Contains(r.Options.Keys, KeyLabels) && !slices.Contains(r.Options.Keys, KeyShiftLabels) {
		return nil
	}
	switch {
	case r.label == shards.FieldClass, r.label == shards.FieldValue:
		last := &c.plans[len(c.plans)-1]
		c.labels = resize(c.labels, last.firstRow+last.rows)
		return c.reader.Values(r.split, r.label, c.examples[:len(c.labels)], c.labels)
	case r.split.Has(shards.FieldLossMask):
		c.lossMask = resize(c.lossMask, len(c.payload)/r.idType.Size())
		return c.reader.LossMask(r.split, c.copies, c.lossMask)
	}
	return nil
}

func (c *Collator) writeTensor(p *plan, t *Tensor, dst []byte) error {
	r := c.rows
	switch {
	case t.Key == KeyAttentionMask && t.RowStride == 0:
		fill(dst, 1)
	case t.Key == KeyAttentionMask:
		writeAttentionMask(p, dst)
	case t.Key == KeyTokenTypeIDs:
		writeTypeIDs(p, &r.Dataset.Template, dst)
	case t.Key == KeyExampleIDs:
		copy(shards.Cast[int64](dst), c.examples[p.firstRow:])
	case r.label == shards.FieldClasses:
		clear(dst)
		return c.reader.Classes(r.split, c.examples[p.firstRow:][:p.rows], func(row int, class uint32) { dst[row*t.Columns+int(class)] = 1 })
	case r.label != "":
		copy(shards.Cast[uint32](dst), c.labels[p.firstRow:])
	default:
		c.writeTokenLabels(p, t, dst)
	}
	return nil
}

var ones = func() (row [cellsPerRun]byte) {
	fill(row[:], 1)
	return row
}()

// writeAttentionMask is for rows shorter than cellsPerRun.
func writeAttentionMask(p *plan, dst []byte) {
	clear(dst)
	for _, s := range p.sequences {
		copy(dst[int(s.row)*p.columns+int(s.column):], ones[:s.length])
	}
}

func writeTypeIDs(p *plan, template *shards.Template, dst []byte) {
	clear(dst)
	fixed := template.Before + template.Between + template.After
	for _, s := range p.sequences {
		cells := dst[int(s.row)*p.columns+int(s.column):]
		for i, id := range template.TypeIDs {
			length := 1
			switch i {
			case template.Before:
				length = int(s.firstSegment)
			case template.Before + 1 + template.Between:
				length = int(s.length-s.firstSegment) - fixed
			}
			fill(cells[:length], byte(id))
			cells = cells[length:]
		}
	}
}

func (c *Collator) writeTokenLabels(p *plan, t *Tensor, dst []byte) {
	var lossMask []byte
	if c.rows.split.Has(shards.FieldLossMask) {
		lossMask = c.lossMask[c.firstCell(p):]
	}
	switch ids, shift := c.payload[p.offset:], shiftOf(t.Key); {
	case t.Stored == Int16:
		copyLabels(p, shards.Cast[int16](dst), shards.Cast[uint16](ids), lossMask, shift)
	case c.rows.idType == Uint16:
		copyLabels(p, shards.Cast[int32](dst), shards.Cast[uint16](ids), lossMask, shift)
	default:
		copyLabels(p, shards.Cast[int32](dst), shards.Cast[int32](ids), lossMask, shift)
	}
}

// copyLabels makes a label of each token but a sequence's first, shift places before the token.
func copyLabels[Label int16 | int32, ID uint16 | int32](p *plan, dst []Label, ids []ID, lossMask []byte, shift int) {
	fill(dst, Ignore)
	for _, s := range p.sequences {
		first, end := p.columnsOf(s, 1-shift, shift)
		if first >= end {
			continue
		}
		labels, from := dst[int(s.row)*p.columns:][first:end], int(s.row)*p.stride+first+shift
		convert(labels, ids[from:])
		if lossMask == nil {
			continue
		}
		for i, predicted := range lossMask[from:][:len(labels)] {
			if predicted == 0 {
				labels[i] = Ignore
			}
		}
	}
}
