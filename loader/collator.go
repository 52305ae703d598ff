package loader

import (
	"fmt"
	"slices"

	"github.com/tokenfeed/tokenfeed/shards"
)

const (
	// A message's bookkeeping grows with its batches and rows, whatever their size.
	maxMessageBatches = 256
	maxMessageRows    = 16384
)

// A Message is some consecutive batches and the bytes that their tensors view.
type Message struct {
	Payload []byte
	Batches []Batch
	// Need is set in place of the others if the buffer is too small for even one batch.
	Need int
}

// A RequestError is a collator's refusal of what was asked. Its other errors are faults of the data.
type RequestError struct{ error }

// A Collator writes batches. The zero value is ready, and is for one goroutine at a time. A
// message's batches are valid until the collator's next use.
type Collator struct {
	reader shards.Reader
	rows   *Rows
	steps  []step
	dealer dealer
	picks

	// What has been planned so far.
	size      int
	plans     []plan
	sequences []sequence
	copies    []shards.Copy
	tensors   []Tensor
	batches   []Batch

	payload            []byte
	boundaries, labels []uint32
	lossMask           []byte
}

// Stream writes into buffer up to count batches of an order, from a cursor that [Order.Seek] gave.
// It stops at the run's end.
func (c *Collator) Stream(o *Order, at Cursor, count int, buffer []byte) (Message, error) {
	count = min(count, maxMessageBatches, max(1, maxMessageRows/int(*o.Schedule.BatchSize)))
	endEpoch, ends := o.EndEpoch(at)
	c.steps = c.steps[:0]
	for len(c.steps) < count && (!ends || at.Epoch < endEpoch) {
		s := o.step(at)
		c.steps, at = append(c.steps, s), s.next
	}
	return c.collate(o.Rows, buffer, func() {
		c.dealer = dealer{order: o, picks: &c.picks, numbers: c.dealer.numbers[:0]}
		for _, s := range c.steps {
			c.dealer.deal(s)
		}
		c.dealer.flush()
	})
}

// Fetch writes into buffer one batch of these rows of the unshuffled order.
func (c *Collator) Fetch(r *Rows, numbers []int64, buffer []byte) (Message, error) {
	size := int64(len(numbers))
	if err := within("the number of rows", &size, 1, MaxBatchSize); err != nil {
		return Message{}, RequestError{err}
	}
	for _, number := range numbers {
		if number < 0 || number >= r.Count() {
			return Message{}, RequestError{fmt.Errorf("there is no row %d among %d", number, r.Count())}
		}
	}
	c.steps = append(c.steps[:0], step{rows: size, real: size})
	return c.collate(r, buffer, func() { r.layout.pick(&c.picks, numbers, newEpoch(r.layout, 0, 0, false)) })
}

// collate works in passes over all rows, so that their waits for memory and disk overlap.
func (c *Collator) collate(r *Rows, buffer []byte, pick func()) (message Message, err error) {
	c.rows = r
	err = c.reader.Read(func() error {
		c.reset()
		pick()
		if err := c.readExtents(); err != nil {
			return err
		}
		need, err := c.planBatches(len(buffer))
		if message = (Message{Need: need}); need > 0 || err != nil {
			return err
		}
		c.payload = buffer[:c.size]
		message = Message{Payload: c.payload, Batches: c.batches}
		return c.write()
	})
	c.payload = nil
	if err != nil {
		return Message{}, err
	}
	return message, nil
}

func (c *Collator) readExtents() error {
	if len(c.examples) == 0 {
		return nil
	}
	split := c.rows.split
	c.extents = resize(c.extents, len(c.examples))
	if err := c.reader.Extents(split, c.examples, c.extents); err != nil || !split.Has(shards.FieldBoundary) {
		return err
	}
	c.boundaries = resize(c.boundaries, len(c.examples))
	return c.reader.Values(split, shards.FieldBoundary, c.examples, c.boundaries)
}

// planBatches plans as many steps as fit. If none does, it returns the bytes that one needs.
func (c *Collator) planBatches(capacity int) (need int, err error) {
	c.size, c.plans, c.sequences, c.copies = 0, c.plans[:0], c.sequences[:0], c.copies[:0]
	c.tensors, c.batches = c.tensors[:0], c.batches[:0]
	firstRow := 0
	for _, s := range c.steps {
		size, copies, tensors := c.size, len(c.copies), len(c.tensors)
		p, err := c.planBatch(firstRow, int(s.rows))
		if err != nil || c.size > capacity {
			// Batches before one that is too large are still good, and it comes first next time.
			if len(c.plans) == 0 {
				return c.size, err
			}
			c.size, c.copies = size, c.copies[:copies]
			break
		}
		c.plans = append(c.plans, p)
		c.batches = append(c.batches, Batch{Tensors: c.tensors[tensors:], RealRows: s.real, Next: s.next})
		firstRow += int(s.rows)
	}
	return 0, nil
}

// reserve takes room in the payload. Every tensor starts aligned for any type.
func (c *Collator) reserve(size int) (offset int) {
	offset = c.size
	c.size += (size + 7) &^ 7
	return offset
}

// resize returns a slice of this length with whatever contents.
func resize[T any](values []T, length int) []T { return slices.Grow(values[:0], length)[:length] }
