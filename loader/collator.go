package loader

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tokenfeed/tokenfeed/internal/arrays"
	"github.com/tokenfeed/tokenfeed/shards"
	"github.com/tokenfeed/tokenfeed/shards/format"
)

const (
	// A message's bookkeeping grows with its batches and rows, whatever their size.
	maxMessageBatches = 256
	maxMessageRows    = 16384
	// maxSurveyedRows bounds the rows of all ranks that are surveyed for one message, unless one step has more.
	maxSurveyedRows = 1 << 17
)

// A Message is some consecutive batches and the bytes that their tensors view.
type Message struct {
	Payload []byte
	Batches []Batch
	// Need is set in place of the others if the buffer is too small for even one batch. A buffer of
	// that size may in turn be found too small, but only once.
	Need int
}

// A RequestError is a collator's refusal of what was asked. Its other errors are faults of the data.
type RequestError struct{ Cause error }

func (e RequestError) Error() string { return e.Cause.Error() }

// A Collator writes batches. The zero value is ready, and is for one goroutine at a time. A
// message's batches are valid until the collator's next use.
type Collator struct {
	// SkipsKept leaves the tensors of kept columns unwritten, so that a missing value is no error.
	SkipsKept bool
	// Compact allows a [Tensor]'s Cells and Segments. A client must ask for them, or it would pass over them unawares.
	Compact bool
	// CountsLabels has a stream's batches come with their StepLabels.
	CountsLabels bool

	reader shards.Reader
	rows   *Rows
	// byIndex says that a client will cut the batch into rows.
	byIndex bool
	// mostSegments is the room that fixed_edges leaves for each row, or 0.
	mostSegments int

	steps []step
	// reordered has the steps' rows under balance, and surveying is the scratch for that and for counting labels.
	reordered []step
	surveying *Collator

	dealer   dealer
	excluder excluder
	picks

	// For each item.
	extents    []shards.Extent
	boundaries []uint32
	// texts has those that each item's row takes. It is empty where a row takes its whole example.
	texts shards.Texts

	// What has been planned so far.
	size      int
	plans     []plan
	sequences []sequence
	copies    []shards.Copy
	cells     []int64
	tensors   []Tensor
	batches   []Batch

	payload []byte
	column  []shards.Extent // scratch
	// Read for all planned batches at once: the first two for each item, the others for each cell.
	labels   []uint32
	values   []shards.Values
	lossMask []byte
	tags     []uint32
}

// Stream writes into buffer up to count batches of an order, from a cursor that [Order.Seek] gave.
// It stops at the run's end.
func (c *Collator) Stream(ctx context.Context, o *Order, at Cursor, count int, buffer []byte) (Message, error) {
	if err := o.checkStart(at); err != nil {
		return Message{}, err
	}
	count = min(count, maxMessageBatches, max(1, maxMessageRows/int(o.units)))
	surveys := o.Schedule.Balance || c.CountsLabels
	if surveys {
		count = min(count, int(max(o.accumulation(), maxSurveyedRows/o.StepPositions())))
	}
	endEpoch, ends := o.EndEpoch(at)
	c.steps = c.steps[:0]
	for next := at; len(c.steps) < count && (!ends || next.Epoch < endEpoch); {
		s := o.step(next)
		c.steps, next = append(c.steps, s), s.next
	}
	c.rows, c.byIndex, c.steps = o.Rows, false, c.steps[:o.awaitGroups(ctx, at, c.steps)]
	c.mostSegments = int(o.mostSegments)
	c.reader.Expect(o.Rows.split, o.access())
	picked := c.steps
	if surveys {
		if err := c.survey(ctx, o); err != nil {
			return Message{}, err
		}
		picked = c.reordered
	}
	message, err := c.collateSteps(ctx, o, picked, buffer)
	if n := len(message.Batches); n > 0 && (!ends || message.Batches[n-1].Next.Epoch < endEpoch) {
		o.readAhead(ctx, message.Batches[n-1].Next, c.reader.Waited())
	}
	return message, err
}

// survey balances the steps and counts their labels, as far as those are asked for.
func (c *Collator) survey(ctx context.Context, o *Order) (err error) {
	if c.surveying == nil {
		c.surveying = new(Collator)
	}
	s := o.newSurveyor(c.surveying)
	c.reordered, err = s.reorder(ctx, c.reordered[:0], c.steps)
	if err != nil || !c.CountsLabels {
		return err
	}
	return s.countLabels(ctx, c.steps)
}

// collateSteps writes the collator's steps, whose rows are those of picked.
func (c *Collator) collateSteps(ctx context.Context, o *Order, picked []step, buffer []byte) (Message, error) {
	return c.collate(ctx, buffer, func() error {
		err := c.deal(ctx, o, picked)
		for i := 0; i < len(c.steps) && err == nil; i++ {
			c.steps[i].lastRows, err = c.dealer.countLastRows(c.steps[i].at)
		}
		if err != nil {
			return err
		}
		return c.excluder.apply(ctx, o, &c.picks, picked)
	})
}

func (c *Collator) deal(ctx context.Context, o *Order, steps []step) error {
	c.dealer = dealer{order: o, picks: &c.picks, positions: c.dealer.positions[:0]}
	return c.dealer.deal(ctx, steps)
}

// Fetch writes into buffer one batch of these rows of the default order. Every tensor has an
// entry for each row. Packed rows are joined into one, which stays safe with fewer keys.
func (c *Collator) Fetch(ctx context.Context, r *Rows, numbers []int64, buffer []byte) (Message, error) {
	if err := r.checkFetch(numbers); err != nil {
		return Message{}, RequestError{err}
	}
	c.steps = append(c.steps[:0], step{units: int64(len(numbers)), real: int64(len(numbers))})
	c.rows, c.byIndex = r, true
	c.reader.Expect(r.split, shards.Scattered)
	return c.collate(ctx, buffer, func() error {
		c.dealer.positions, c.excluder.blanks = append(c.dealer.positions[:0], numbers...), nil
		return c.add(r.picker, c.dealer.positions, newEpoch(0, 0, r.defaultShuffle() != ShuffleNone))
	})
}

func (r *Rows) checkFetch(numbers []int64) error {
	if r.masker != nil && !r.Options.FixedMasks {
		return errors.New("masks must change each epoch, but a stock Trainer or DataLoader tells a dataset no epoch\n" +
			"hint: use tokenfeed.wrap(Trainer) or dataset.loader(), or ask for the same masks in every epoch with fixed_masks=True")
	}
	if r.drawsTexts {
		return errors.New("texts must be drawn anew from their lists in each epoch, " +
			"but a reader by index tells a dataset no epoch\n" +
			"hint: use dataset.loader() or tokenfeed.wrap; dataset.records() gives the lists")
	}
	if err := r.checkSourceSizes(r.defaultShuffle() != ShuffleNone); err != nil {
		return err
	}
	for _, number := range numbers {
		if number < 0 || number >= r.Count() {
			return fmt.Errorf("there is no row %d among %d", number, r.Count())
		}
	}
	size := int64(len(numbers))
	if err := within("the number of rows", &size, 1, MaxBatchSize); err != nil {
		return err
	}
	return checkBatchTokens(size, r.fixedLength())
}

// collate works in passes over all rows, so that their waits for memory and disk overlap.
func (c *Collator) collate(ctx context.Context, buffer []byte, pick func() error) (message Message, err error) {
	// The ids alone may not fit, and then nothing need be planned.
	if need := int(c.steps[0].units*c.rows.fixedLength()) * c.rows.idType.Size(); need > len(buffer) {
		return Message{Need: need}, nil
	}
	err = c.reader.ReadContext(ctx, func() error {
		c.reset(&c.reader, c.rows.variesByEpoch())
		if err := pick(); err != nil {
			return err
		}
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

// readExtents finds the tokens of each item, and of each text that its row takes.
func (c *Collator) readExtents() error {
	r := c.rows
	c.extents, c.texts.All = arrays.Resize(c.extents, len(c.examples)), c.texts.All[:0]
	err := c.reader.Extents(r.split, c.examples, c.extents)
	if err == nil && r.split.Has(format.FieldBoundary) {
		c.boundaries = arrays.Resize(c.boundaries, len(c.examples))
		err = c.reader.Values(r.split, format.FieldBoundary, c.examples, arrays.Cast[byte](c.boundaries))
	}
	if err != nil || !r.cutsTexts() {
		return err
	}
	if err := r.readTexts(&c.reader, c.examples, c.extents, c.boundaries, &c.texts); err != nil {
		return err
	}
	return r.drawTexts(&c.texts, &c.picks)
}

// textOf gives the tokens of an item's nth text. The extents must have been read.
func (c *Collator) textOf(item, nth int) shards.Extent {
	if len(c.texts.All) == 0 {
		return c.extents[item]
	}
	return c.texts.All[item*len(c.rows.Options.texts)+nth].Extent
}

// planBatches plans as many steps as fit. If none does, it returns the bytes that one needs.
func (c *Collator) planBatches(capacity int) (need int, err error) {
	c.size, c.sequences, c.copies, c.tensors, c.batches = 0, c.sequences[:0], c.copies[:0], c.tensors[:0], c.batches[:0]
	c.plans, c.cells = arrays.Resize(c.plans, len(c.steps)), c.cells[:0]
	unit := 0
	for i, s := range c.steps {
		size, copies, tensors := c.size, len(c.copies), len(c.tensors)
		p := &c.plans[i]
		*p = plan{firstUnit: unit, units: int(s.units), others: p.others[:0]}
		p.first, p.end = c.start(unit), c.start(unit+p.units)
		if err := c.planBatch(p); err != nil || c.size > capacity {
			// Batches before one that is too large are still good, and it comes first next time.
			if i == 0 {
				return c.size, err
			}
			c.size, c.copies = size, c.copies[:copies]
			break
		}
		real := s.real
		if c.rows.Options.layout.rowPerExample {
			real = int64(c.start(unit+int(real)) - p.first) // a token budget's unit is a whole batch
		}
		c.batches = append(c.batches, Batch{
			Tensors: c.tensors[tensors:], RealRows: real, StepRows: s.lastRows, StepLabels: s.labels,
			Substitutes: c.countSubstitutes(p), Next: s.next, Seed: uint64(s.seed), plan: p,
		})
		unit += p.units
	}
	return 0, nil
}

// countSubstitutes counts a batch's rows that stand in for others.
func (c *Collator) countSubstitutes(p *plan) (rows int64) {
	first, _ := slices.BinarySearch(c.substitutes, p.first)
	end, _ := slices.BinarySearch(c.substitutes, p.end)
	for _, item := range c.substitutes[first:end] {
		if c.rows.Options.layout.rowPerExample || item == c.start(c.unitOf(item)) {
			rows++
		}
	}
	return rows
}

// Large reports whether the collator's scratch has grown too large to be worth keeping.
func (c *Collator) Large() bool {
	if c.surveying != nil && c.surveying.Large() {
		return true
	}
	return cap(c.examples)+cap(c.runs)+cap(c.texts.All)/4 > 4*maxMessageRows || cap(c.lossMask)+4*cap(c.tags) > 8<<20
}

// reserve takes room in the payload. Every tensor starts aligned for any type.
func (c *Collator) reserve(size int) (offset int) {
	offset = c.size
	c.size += (size + 7) &^ 7
	return offset
}
