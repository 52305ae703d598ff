package loader

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/tokenfeed/tokenfeed/shards"
	"github.com/tokenfeed/tokenfeed/shards/format"
)

// StepLabels counts the labels that all ranks get in the optimizer step which holds the batch at a cursor. They
// are those of shift_labels if batches have that key, and else those of labels.
func (o *Order) StepLabels(ctx context.Context, at Cursor) (int64, error) {
	batches, err := o.stepAround(at)
	if err != nil {
		return 0, err
	}
	return o.newSurveyor(new(Collator)).countStep(ctx, batches)
}

// countLabels gives each of a message's steps its count.
func (s *surveyor) countLabels(ctx context.Context, steps []step) (err error) {
	var batches []Cursor
	var count int64
	for i := range steps {
		if at := steps[i].at; i == 0 || batches[len(batches)-1].before(at) {
			if batches, err = s.order.stepAround(at); err != nil {
				return err
			}
			if count, err = s.countStep(ctx, batches); err != nil {
				return err
			}
		}
		steps[i].labels = count
	}
	return nil
}

func (s *surveyor) countStep(ctx context.Context, batches []Cursor) (int64, error) {
	o := s.order
	if !s.rows.Options.hasLabels() {
		return 0, RequestError{errors.New("step_labels counts labels or shift_labels, and these batches have neither\n" +
			"hint: add one to keys. A loss over whole examples, such as preference pairs, is divided by their number")}
	}
	if err := o.checkWholeSteps("step_labels"); err != nil {
		return 0, err
	}
	return s.rows.labelCounts.get(ctx, s.keyOf(batches[0], len(batches)), 0, func() (total int64, _ error) {
		for _, at := range batches {
			pace := o.paceFrom(0, at)
			_, rows := pace.rowsAt(at)
			count, err := s.countRows(ctx, at, rows)
			if err != nil {
				return 0, err
			}
			total += count
		}
		return total, nil
	})
}

// countedKey is the index of the key whose labels count, or -1.
func (o *Options) countedKey() int {
	if at := findKey(o.keys, KeyShiftLabels); at >= 0 {
		return at
	}
	return findKey(o.keys, KeyLabels)
}

func (o *Options) hasLabels() bool { return o.countedKey() >= 0 }

// countRows counts the labels at some positions, in the cheapest way that is exact.
func (s *surveyor) countRows(ctx context.Context, from Cursor, rows int64) (int64, error) {
	r := s.rows
	if r.masker != nil || r.label == format.FieldTags || r.HasLossMask() && r.split.Has(format.FieldBoundary) {
		return s.countWritten(ctx, from, rows)
	}
	marked, err := r.markedLabels(ctx)
	if err != nil {
		return 0, err
	}
	depth := outlines
	if marked != nil || s.order.log.excluded != nil {
		depth = contents
	}
	// A chunk's count is added only once the next begins, since it may be read again.
	var total, inChunk, chunk int64
	err = s.each(ctx, from, rows, depth, func(before int64) (err error) {
		if before != chunk {
			total, chunk = total+inChunk, before
		}
		inChunk, err = s.countPicked(marked)
		return err
	})
	return total + inChunk, err
}

// countPicked counts from lengths, and for a source with a loss mask from its list.
func (s *surveyor) countPicked(marked []*shards.List) (count int64, _ error) {
	r, blanks := s.rows, s.excluder.blanks
	if r.label != "" { // a label for each example
		return int64(s.items()), nil
	}
	for _, size := range s.sizes {
		count += int64(size.tokens - size.items)
	}
	limit := valueOr(r.Options.MaxLength, 0)
	if findKey(r.Options.keys, KeyShiftLabels) >= 0 {
		limit++
	}
	for item := range s.windows {
		count += r.countInWindow(s.runsOf(item), takeBlanks(&blanks, item+1), limit)
	}
	if r.Options.layout.rowPerExample {
		if err := s.readExtents(); err != nil {
			return 0, err
		}
	}
	listed := map[*shards.List][]int64{}
	for item, example := range s.examples {
		switch source := s.source(item); {
		case len(takeBlanks(&blanks, item+1)) > 0:
		case marked != nil && marked[source] != nil:
			listed[marked[source]] = append(listed[marked[source]], example-r.sources[source].firstExample)
		case len(s.pieces) > 0:
			count += int64(s.pieces[item].Length) - 1
		case r.Dataset.Task == format.TaskSeq2Seq:
			count += s.keptLength(item, 1)
		default:
			count += max(s.keptLength(item, 0)-1, 0)
		}
	}
	for list, numbers := range listed {
		if err := s.reader.Lookup(list, numbers); err != nil {
			return 0, err
		}
		for _, labels := range numbers {
			count += labels
		}
	}
	return count, nil
}

// countWritten collates the rows, for labels such as masks and tags, which no length foretells.
func (s *surveyor) countWritten(ctx context.Context, from Cursor, rows int64) (count int64, _ error) {
	o := s.order
	var buffer []byte
	for done := int64(0); done < rows; {
		s.steps = append(s.steps[:0], step{first: Cursor{from.Epoch, from.Position + done}, units: min(o.units, rows-done)})
		message, err := s.collateSteps(ctx, o, s.steps, buffer)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return 0, err
		}
		if message.Need > 0 {
			buffer = make([]byte, message.Need)
			continue
		}
		for _, label := range message.Batches[0].Tensors[o.Rows.Options.countedKey()].Values(message.Payload) {
			if label != Ignore {
				count++
			}
		}
		done += s.steps[0].units
	}
	return count, nil
}

// markedLabels gives, for each source with a loss mask, a cached list of the labels that each example of its split
// keeps within max_length. It is nil if there is no such source.
func (r *Rows) markedLabels(ctx context.Context) ([]*shards.List, error) {
	if !r.HasLossMask() {
		return nil, nil
	}
	return r.marked.get(struct{}{}, func() (lists []*shards.List, err error) {
		lists = make([]*shards.List, len(r.sources))
		for i := 0; i < len(lists) && err == nil; i++ {
			if s := r.sources[i]; s.HasLossMask() {
				lists[i], err = s.listMarkedLabels(ctx)
			}
		}
		return lists, err
	})
}

func (r *Rows) listMarkedLabels(ctx context.Context) (*shards.List, error) {
	whole, check := wholeSplit(r.Dataset, r.split), r.newLabelCheck()
	key := fmt.Sprint(whole.key, " marked 1", check.cacheKey())
	return whole.cached(ctx, key, 4, func(w *shards.ListWriter) error {
		return whole.each(ctx, whole.all(), func(examples []int64, extents []shards.Extent) error {
			return check.countMarked(ctx, examples, extents, func(_ int, labels []int) { w.Append(uint64(labels[0])) })
		})
	})
}
