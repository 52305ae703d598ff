package loader

import "github.com/tokenfeed/tokenfeed/shards"

// placeMismatched gives each example's prompt the reply of the example before it in the batch, and the first that of
// the last. From such rows KTO estimates how far a model has drifted.
func placeMismatched(c *Collator, p *plan, nth int) (grid, error) {
	partsOf := func(item int) (prompt, reply shards.Extent) {
		other := item - 1
		if item == p.first {
			other = p.end - 1
		}
		prompt, _ = halve(c.extents[item], c.boundaries[item])
		_, reply = halve(c.extents[other], c.boundaries[other])
		return prompt, reply
	}
	c.column = c.column[:0]
	for item := p.first; item < p.end; item++ {
		prompt, reply := partsOf(item)
		c.column = append(c.column, shards.Extent{Length: prompt.Length + reply.Length})
	}
	g, err := c.newPaddedGrid(p, c.column, &c.rows.Options.texts[nth])
	for row := range g.sequences {
		s := &g.sequences[row]
		prompt, reply := partsOf(int(s.item))
		to, room, skip := g.firstCell+g.cell(s), int(s.length), 0
		if c.rows.Options.TruncationSide == sideLeft {
			skip = prompt.Length + reply.Length - room
		}
		for _, part := range [...]shards.Extent{prompt, reply} {
			skipped := min(skip, part.Length)
			part.Start, part.Length = part.Start+int64(skipped), min(part.Length-skipped, room)
			c.copies = append(c.copies, shards.Copy{Extent: part, To: to})
			to, room, skip = to+part.Length, room-part.Length, skip-skipped
		}
	}
	return g, err
}
