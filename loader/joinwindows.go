package loader

// joinsWindows says that the batch's windows are to be copied into one row. Packed rows that are fetched by index
// come as one row, and so must separated windows. But those do not adjoin in the payload, where each has one more token.
func (c *Collator) joinsWindows() bool { return c.byIndex && c.rows.Options.SeparateDocuments }

// planJoin takes room for the copy, if the tensor is a view of the ids. Any other is joined in place.
func (c *Collator) planJoin(t *Tensor) {
	t.joinedOffset = t.Offset
	if t.write == nil {
		t.joinedOffset = c.reserve(t.Rows * t.Columns * t.Stored.Size())
	}
}

// join makes one row of a tensor that has been written.
func (c *Collator) join(t *Tensor) {
	if t.Dimensions < 2 {
		return
	}
	size := t.Columns * t.Stored.Size()
	joined := c.room(t.joinedOffset, t.Rows*size)
	for row := range t.Rows {
		copy(joined[row*size:][:size], c.payload[t.Offset+row*t.RowStride:])
	}
	t.Offset, t.RowStride, t.Rows, t.Columns = t.joinedOffset, len(joined), 1, t.Rows*t.Columns
}
