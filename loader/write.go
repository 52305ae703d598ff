package loader

import (
	"slices"

	"github.com/tokenfeed/tokenfeed/internal/arrays"
	"github.com/tokenfeed/tokenfeed/shards"
	"github.com/tokenfeed/tokenfeed/shards/format"
)

// write fills the payload as planned. It sets every byte, the gaps between tensors too, since the
// buffer last held another client's data.
func (c *Collator) write() error {
	r := c.rows
	for _, batch := range c.batches {
		c.pad(&batch.plan.inputs)
		for i := range batch.plan.others {
			c.pad(&batch.plan.others[i])
		}
	}
	if err := c.reader.Tokens(r.split, c.copies, c.payload, r.idType.Size()); err != nil {
		return err
	}
	if err := c.readFields(); err != nil {
		return err
	}
	for _, batch := range c.batches {
		c.blankIDs(batch.plan)
		if err := c.checkVocabulary(&batch.plan.inputs); err != nil {
			return err
		}
		for i := range batch.Tensors {
			t := &batch.Tensors[i]
			copy(c.payload[t.CellsOffset:], arrays.Cast[byte](t.cells))
			if t.write != nil {
				if err := t.write(c, batch.plan, t, c.room(t.Offset, t.ownSize())); err != nil {
					return err
				}
			}
		}
		if len(c.excluder.blanks) > 0 {
			c.blankAll(batch)
		}
		for i := 0; i < len(batch.Tensors) && c.joinsWindows(); i++ {
			c.join(&batch.Tensors[i])
		}
	}
	return nil
}

// room returns size bytes of the payload, having cleared the gap that follows them.
func (c *Collator) room(offset, size int) []byte {
	clear(c.payload[offset+size : offset+(size+7)&^7])
	return c.payload[offset : offset+size]
}

func (c *Collator) ids(g *grid) []byte {
	return c.room(g.offset, (g.rows*g.stride+1)*c.rows.idType.Size())
}

func (c *Collator) pad(g *grid) {
	if g.rows == 0 {
		return
	}
	ids := c.ids(g)
	if !g.padded {
		ids = ids[len(ids)-c.rows.idType.Size():]
	}
	c.fillWithPad(ids)
}

func (c *Collator) fillWithPad(ids []byte) {
	if id := *c.rows.Options.PadID; c.rows.idType == Uint16 {
		fill(arrays.Cast[uint16](ids), uint16(id))
	} else {
		fill(arrays.Cast[int32](ids), int32(id))
	}
}

// checkVocabulary is for other tools' files, whose largest id nobody recorded.
func (c *Collator) checkVocabulary(g *grid) error {
	r := c.rows
	if r.Options.VocabSize == nil || r.Dataset.LargestIDKnown {
		return nil
	}
	var largest int64
	if ids := c.ids(g); r.idType == Uint16 {
		largest = int64(slices.Max(arrays.Cast[uint16](ids)))
	} else {
		largest = int64(slices.Max(arrays.Cast[int32](ids)))
	}
	if largest >= *r.Options.VocabSize {
		return tooLargeID(largest, *r.Options.VocabSize)
	}
	return nil
}

// readFields reads, for all planned batches at once, what their other tensors are made from.
func (c *Collator) readFields() error {
	r := c.rows
	examples := c.examples[:min(len(c.examples), c.batches[len(c.batches)-1].plan.end)]
	cells := len(c.payload) / r.idType.Size()
	for i := range r.Options.keys {
		if attribute := r.Options.keys[i].reads; attribute != nil {
			c.values = append(c.values, make([]shards.Values, max(0, i+1-len(c.values)))...)
			if err := c.reader.Attribute(r.split, attribute, examples, &c.values[i]); err != nil {
				return err
			}
		}
	}
	if !slices.ContainsFunc(r.Options.keys, func(k batchKey) bool { return k.readsLabels }) {
		return nil
	}
	if r.HasLossMask() {
		c.lossMask = arrays.Resize(c.lossMask, cells)
		if err := c.reader.LossMask(r.split, c.copies, c.lossMask); err != nil {
			return err
		}
	}
	switch r.label {
	case format.FieldClass, format.FieldValue:
		c.labels = arrays.Resize(c.labels, len(examples))
		return c.reader.Values(r.split, r.label, examples, arrays.Cast[byte](c.labels))
	case format.FieldTags:
		c.tags = arrays.Resize(c.tags, cells)
		return c.reader.Tags(r.split, c.copies, c.tags)
	}
	return nil
}
