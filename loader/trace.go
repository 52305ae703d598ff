package loader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/tokenfeed/tokenfeed/shards"
)

// MaxTraced bounds the places that one question may find, and the rows that it may look at.
const MaxTraced = 1 << 20

var errTooManyTraced = RequestError{fmt.Errorf("the answer has over %d examples\nhint: ask about fewer", MaxTraced)}

var errTooManySought = RequestError{fmt.Errorf("at most %d examples can be traced, counting those that the run excludes, "+
	"since any other may stand in for them\nhint: ask about fewer, or ask a loader without the exclusions", 16*MaxTraced)}

// A Place is an example in a row of a run.
type Place struct {
	Source, Example int64
	// Batch numbers those that a rank has in an optimizer step, and Row the rows of that batch.
	Step, Batch, Rank, Row int64
	// Substitute says that the row stands in for one that was excluded.
	Substitute bool
}

// A slot is one position of a run, and where it is dealt to. A row that fills a last step lies past its epoch's end.
type slot struct {
	Cursor
	step, batch, rank, row int64
}

// Records lists the examples of an optimizer step, on all ranks. Those that are excluded are not among them.
func (o *Order) Records(ctx context.Context, step int64) ([]Place, error) {
	nth, batches, err := o.batchesOf(step)
	if err != nil {
		return nil, err
	}
	p := &o.paces()[nth]
	if p.positions()*p.Accumulation > MaxTraced {
		return nil, errTooManyTraced
	}
	then, err := o.atPace(ctx, p, 0)
	if err != nil {
		return nil, err
	}
	var slots []slot
	s := then.newSurveyor(new(Collator))
	for batch := batches.first; batch < batches.end; batch++ {
		if slots, err = s.appendSlots(ctx, slots, p, batch); err != nil {
			return nil, err
		}
	}
	return then.trace(ctx, slots, func(Place) bool { return true })
}

// batchesOf finds a step's pace, and its batches under that.
func (o *Order) batchesOf(step int64) (nth int, batches run, _ error) {
	paces := o.paces()
	nth = max(0, sort.Search(len(paces), func(i int) bool { return paces[i].Step > step })-1)
	p := &paces[nth]
	if err := within("step", &step, paces[0].Step, p.Step+maxEpoch/p.positions()/p.Accumulation); err != nil {
		return 0, run{}, fmt.Errorf("%w\nhint: these count from 0, so Trainer logs each as one more", err)
	}
	batches = run{p.firstBatchOf(step), p.firstBatchOf(step + 1)}
	// The run may have been resumed in the middle of this step.
	for nth+1 < len(paces) && batches.first < batches.end && !p.startOf(batches.end-1).before(paces[nth+1].Cursor) {
		batches.end--
	}
	return nth, batches, o.checkTraceable(p.startOf(batches.first).Epoch)
}

// rowsAt gives the positions that each rank takes at a cursor, as [Order.step] deals them, and those that all hand out.
func (p *Pace) rowsAt(at Cursor) (size, count int64) {
	size = p.BatchSize
	left := p.rowsIn(at.Epoch) - at.Position
	if p.LastStep == lastStepEven {
		size = min(size, ceilDiv(left, p.WorldSize))
	}
	count = size * p.WorldSize
	if p.Epochs > 0 && (p.WorldSize == 1 || p.LastStep == lastStepExact) {
		count = min(count, left)
	}
	return size, count
}

// appendSlots adds those of one batch of every rank.
func (s *surveyor) appendSlots(ctx context.Context, slots []slot, p *Pace, batch int64) ([]slot, error) {
	at := p.startOf(batch)
	size, count := p.rowsAt(at)
	step, nth := p.stepOf(batch)
	r, err := s.reorderingAt(ctx, at)
	for i := range count {
		slots = append(slots, slot{r.rowAt(Cursor{at.Epoch, at.Position + i}), step, nth, i / size, i % size})
	}
	return slots, err
}

// applyTo gives a schedule the pace's sizes.
func (p *Pace) applyTo(s Schedule, rank int64) askedSchedule {
	s.Paces, s.FirstStep, s.OrderOptions, s.DropLast, s.LastStep = nil, nil, p.Order, p.DropLast, p.LastStep
	s.BatchSize, s.Rank, s.WorldSize, s.Accumulation, s.Epochs = &p.BatchSize, &rank, &p.WorldSize, &p.Accumulation, &p.Epochs
	if p.Order.MaxTokens != nil {
		s.BatchSize = nil
	}
	if p.Epochs == 0 {
		s.Epochs = nil
	}
	s.Balance, s.ModelWidth = p.BalancedWidth > 0, nil
	if s.Balance {
		s.ModelWidth = &p.BalancedWidth
	}
	return askedSchedule{s, true}
}

// atPace gives the order that a rank of the run had under one of its paces.
func (o *Order) atPace(ctx context.Context, p *Pace, rank int64) (*Order, error) {
	then, err := o.Rows.order(ctx, p.applyTo(o.Schedule, rank))
	if err != nil {
		return nil, err
	}
	then.Schedule.Paces = []Pace{*p}
	return then.withLog(o.log), nil
}

// checkTraceable refuses an epoch that read the data as it was before an append, unless that is still known.
func (o *Order) checkTraceable(epoch int64) error {
	e := o.Schedule.BeforeAppend
	// A pace takes all epochs after its first to have one length.
	if p := o.latestPace(); e != nil && p.Epoch < e.Epoch && e.Epoch <= epoch && p.EpochRows != e.Rows {
		return fmt.Errorf("the run went back over an append, and cannot number its steps from epoch %d on, which is shorter\n"+
			"hint: load a state from before it went back, and ask again", e.Epoch)
	}
	if e != nil && e.Epoch == epoch {
		return nil
	}
	for _, p := range o.paces() {
		if p.Appended && (Cursor{Epoch: epoch}).before(p.Cursor) {
			return fmt.Errorf("epoch %d read the data as it was before an append, which this state no longer describes\n"+
				"hint: load a state from that epoch, and ask again", epoch)
		}
	}
	return nil
}

// trace finds the wanted examples in some slots, just as a stream would pick them.
func (o *Order) trace(ctx context.Context, slots []slot, wants func(Place) bool) (found []Place, _ error) {
	t := tracer{order: o}
	for _, source := range o.Rows.sources {
		whole, err := source.whole(ctx)
		if err != nil {
			return nil, err
		}
		t.splits = append(t.splits, whole.split)
	}
	// Few at a time, since a slot may hold very many examples.
	for chunk := range slices.Chunk(slots, 256) {
		err := t.reader.ReadContext(ctx, func() error { return t.read(ctx, chunk) })
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		found = append(found, slices.DeleteFunc(t.found, func(a Place) bool { return !wants(a) })...)
		if len(found) > MaxTraced {
			return nil, errTooManyTraced
		}
	}
	return found, nil
}

type tracer struct {
	order    *Order
	splits   []*shards.Split // each source's, with its examples known
	reader   shards.Reader
	picks    picks
	excluder excluder
	found    []Place
}

func (t *tracer) read(ctx context.Context, slots []slot) error {
	steps := make([]step, len(slots))
	for i, s := range slots {
		steps[i] = step{first: s.Cursor, units: 1}
	}
	o, p := t.order, &t.picks
	p.reset(&t.reader, false)
	d := dealer{order: o, picks: p}
	if err := d.deal(ctx, steps); err != nil {
		return err
	}
	if err := t.excluder.apply(ctx, o, p, steps); err != nil {
		return err
	}
	t.found = t.found[:0]
	blanks := t.excluder.blanks
	for item := range p.items() {
		unit, source := p.unitOf(item), p.source(item)
		s, own := slots[unit], takeBlanks(&blanks, item+1)
		a := Place{Source: int64(source), Step: s.step, Batch: s.batch, Rank: s.rank, Row: s.row}
		_, a.Substitute = slices.BinarySearch(p.substitutes, item)
		if o.Schedule.MaxTokens != nil {
			a.Row = int64(item - p.start(unit))
		}
		if len(p.windows) > 0 {
			if err := t.readWindow(item, a, own); err != nil {
				return err
			}
		} else if a.Example = p.examples[item] - o.Rows.sources[source].firstExample; len(own) == 0 {
			t.found = append(t.found, a)
		}
	}
	return nil
}

// readWindow counts the token after the row too, since that is a label.
func (t *tracer) readWindow(item int, a Place, blanks []blank) error {
	var offset int64
	for _, tokens := range joinRuns(nil, t.picks.runsOf(item)) {
		tokens.Start -= t.order.Rows.sources[a.Source].firstToken
		err := eachExampleIn(&t.reader, t.splits[a.Source], tokens, func(example int64, _ shards.Extent, length int) {
			for len(blanks) > 0 && blanks[0].end <= offset {
				blanks = blanks[1:]
			}
			if a.Example = example; len(blanks) == 0 || blanks[0].first > offset {
				t.found = append(t.found, a)
			}
			offset += int64(length)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// StepsOf lists where some examples appear in an epoch, in the order of the run.
func (o *Order) StepsOf(ctx context.Context, epoch int64, examples ExampleSet) (found []Place, _ error) {
	err := cmp.Or(within("epoch", &epoch, 0, min(maxEpoch, maxEpoch/o.EpochRows)), o.checkTraceable(epoch))
	if err != nil {
		return nil, err
	}
	named, err := o.Rows.name(ctx, examples)
	if err != nil {
		return nil, err
	}
	wanted, sought, err := o.examplesToSeek(ctx, epoch, named)
	if err != nil {
		return nil, err
	}
	paces := o.paces()
	if paceAt(paces, Cursor{Epoch: epoch + 1}) < 0 {
		return nil, errors.New("the run no longer remembers how that epoch was cut into steps\nhint: load a state from then")
	}
	for nth := max(0, paceAt(paces, Cursor{Epoch: epoch})); nth < len(paces) && paces[nth].Epoch <= epoch; nth++ {
		then, err := o.atPace(ctx, &paces[nth], 0)
		if err != nil {
			return nil, err
		}
		slots, err := then.slotsOf(ctx, epoch, sought, func(at Cursor) bool { return paceAt(paces, at) == nth })
		if err != nil {
			return nil, err
		}
		own, err := then.trace(ctx, slots, func(a Place) bool {
			_, is := slices.BinarySearch(wanted[a.Source], a.Example)
			return is
		})
		if err != nil {
			return nil, err
		}
		found = append(found, own...)
	}
	return found, nil
}

// examplesToSeek gives, for each source, the named examples in order. sought has the excluded ones too, since
// a named example may stand in for any of those.
func (o *Order) examplesToSeek(ctx context.Context, epoch int64, named []exclusion) (wanted, sought [][]int64, err error) {
	r := o.Rows
	wanted, sought = make([][]int64, len(r.sources)), make([][]int64, len(r.sources))
	collect := func(numbers []int64, e *exclusion) ([]int64, error) {
		whole, err := r.sources[e.Source].whole(ctx)
		if err != nil {
			return nil, err
		}
		err = whole.eachNamed(ctx, e, func(examples []int64, _ []shards.Extent) error {
			if numbers = append(numbers, examples...); len(numbers) > 16*MaxTraced {
				return errTooManySought
			}
			return nil
		})
		return numbers, err
	}
	for _, e := range named {
		if wanted[e.Source], err = collect(wanted[e.Source], &e); err != nil {
			return nil, nil, err
		}
	}
	for source, numbers := range wanted {
		slices.Sort(numbers)
		numbers = slices.Clone(numbers)
		if len(numbers) > 0 && o.log.excluded != nil && o.log.excluded[source] != nil {
			for _, change := range o.log.excluded[source].named {
				if change.Epoch <= epoch && err == nil {
					numbers, err = collect(numbers, change.Exclude)
				}
			}
		}
		if err != nil {
			return nil, nil, err
		}
		slices.Sort(numbers)
		sought[source] = slices.Compact(numbers)
	}
	for source, data := range r.dataOf() {
		wanted[source], sought[source] = wanted[data], sought[data]
	}
	return wanted, sought, nil
}

// slotsOf gives, in order, the slots of an epoch that may hold the examples. holds says which places the run dealt
// under the order's one pace.
func (o *Order) slotsOf(
	ctx context.Context, epoch int64, examples [][]int64, holds func(Cursor) bool,
) (slots []slot, _ error) {
	p, s := o.latestPace(), o.newSurveyor(new(Collator))
	positions, err := o.positionsOf(ctx, epoch, examples)
	if err != nil {
		return nil, err
	}
	var back reordering
	// The last step is dealt in a way of its own, and may be filled with any of the first rows.
	last, _ := p.batchAt(Cursor{epoch, p.rowsIn(epoch) - 1})
	for _, position := range positions {
		at := Cursor{epoch, position}
		if batch, _ := p.batchAt(at); p.BalancedWidth > 0 && !at.before(p.Cursor) && !back.holds(at) {
			r, err := s.reorderingAt(ctx, p.startOf(batch))
			if err != nil {
				return nil, err
			}
			back = r.inverse()
		}
		place := back.rowAt(at)
		if batch, into := p.batchAt(place); holds(place) && (batch < last || p.Epochs == 0) {
			step, within := p.stepOf(batch)
			slots = append(slots, slot{at, step, within, into / p.BatchSize, into % p.BatchSize})
		}
	}
	slices.SortFunc(slots, func(a, b slot) int {
		return cmp.Compare(cmp.Or(a.step-b.step, a.batch-b.batch, a.rank-b.rank, a.row-b.row), 0)
	})
	if start := p.startOf(last); p.Epochs > 0 && start.Epoch == epoch && holds(start) {
		if p.positions() > MaxTraced {
			return nil, errTooManyTraced
		}
		return s.appendSlots(ctx, slots, p, last)
	}
	return slots, nil
}
