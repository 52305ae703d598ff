package loader

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tokenfeed/tokenfeed/internal/arrays"
)

// Saved positions mean nothing if any choice in this file or in separator.go changes.

const (
	// A run is about runRows positions, and within these numbers of steps.
	runRows, fewestRunSteps, mostRunSteps = 1 << 15, 8, 256
	// runTexts shortens a run whose rows have many texts, since all their hashes are in memory at once.
	runTexts = fewestRunSteps * MaxStepTexts
	// noticedShare of a run's rows may be replaced before the user hears of it.
	noticedShare = 0.01
	// MaxTracedEpoch bounds an epoch in which examples are looked for under no_duplicates.
	MaxTracedEpoch = 1 << 32
)

// A runBounds is some whole steps of an epoch, within which no_duplicates moves rows apart. The rows from movableEnd
// on are never moved. They complete the last step, and are the next phase's first rows or the epoch's first again.
type runBounds struct {
	epoch, first, movableEnd, end int64
}

// A distinctRun has the rows at a run's positions. It is never modified.
type distinctRun struct {
	runBounds
	rows         picks
	isSubstitute []bool
}

// runLength counts the rows of a run, from those of a step and the texts in each row.
func runLength(stepRows int64, texts int) int64 {
	rows := min(runRows, runTexts/int64(texts))
	return stepRows * min(max(rows/stepRows, fewestRunSteps), mostRunSteps)
}

// runAround finds the run that holds a position. Runs start afresh in each phase of a mixture, so that adding a
// phase changes none. A phase's last run also takes the remainder, which would be too short to move rows in.
func (o *Order) runAround(at Cursor) runBounds {
	s, picker := &o.Schedule, o.pickerOf(at.Epoch)
	size, count := s.stepRows(), picker.count(s.shuffled())
	stepStart := min(at.Position, count-1) / size * size
	start, end := int64(0), count
	if mixture, ok := picker.(*mixturePicker); ok {
		start, end = mixture.phaseAround(stepStart)
		start = roundUp(start, size)
	}
	length := runLength(size, len(o.Rows.Options.texts))
	last := max(roundUp(end-start, size)/length, 1) - 1
	nth := min((stepStart-start)/length, last)
	b := runBounds{epoch: at.Epoch, first: start + nth*length, movableEnd: end}
	if nth < last {
		b.movableEnd = b.first + length
	}
	dealt := max(count, o.rowsIn(at.Epoch))
	if *s.WorldSize > 1 && s.LastStep != lastStepExact && !s.DropLast {
		dealt = roundUp(dealt, o.StepPositions())
	}
	b.end = min(roundUp(b.movableEnd, size), dealt)
	return b
}

// distinctRunAt is the same on every rank, so those that share a server arrange it once.
func (o *Order) distinctRunAt(ctx context.Context, at Cursor) (*distinctRun, error) {
	if r := o.distinct.Load(); r != nil && r.epoch == at.Epoch && r.first <= at.Position && at.Position < r.end {
		return r, nil
	}
	b := o.runAround(at)
	key := stepKey{run: o.runKey(), first: Cursor{b.epoch, b.first}}
	r, err := o.Rows.distinctRuns.get(ctx, key, b.end-b.first, func() (*distinctRun, error) {
		return o.separate(ctx, b)
	})
	if err == nil {
		o.distinct.Store(r)
	}
	return r, err
}

// dealDistinct takes the place of [dealer.deal] under no_duplicates.
func (d *dealer) dealDistinct(ctx context.Context, steps []step) error {
	o, p := d.order, d.picks
	for _, s := range steps {
		for done := int64(0); done < s.units; {
			at := Cursor{s.first.Epoch, s.first.Position + done}
			if o.Schedule.Epochs == nil {
				at = o.settle(at)
			}
			r, err := o.distinctRunAt(ctx, at)
			if err != nil {
				return err
			}
			// Under last_step="exact", a rank that is past the end gets the last row, which its client skips.
			first := min(at.Position, r.end-1) - r.first
			end := min(first+s.units-done, r.end-r.first)
			for row := first; row < end; row++ {
				if r.isSubstitute[row] {
					p.substitutes = append(p.substitutes, len(p.examples)+int(row-first))
				}
			}
			p.addExamples(&r.rows, first, end)
			done += end - first
		}
	}
	return nil
}

// addExamples copies some items of picks whose rows are each one example.
func (p *picks) addExamples(from *picks, first, end int64) {
	p.examples = append(p.examples, from.examples[first:end]...)
	if len(from.sources) > 0 {
		p.sources = append(p.sources, from.sources[first:end]...)
	}
	if len(from.epochKeys) > 0 {
		p.epochKeys = append(p.epochKeys, from.epochKeys[first:end]...)
	}
}

// checkDistinct refuses data that cannot fill a step, before a batch would fail. It says so if many rows are replaced.
func (o *Order) checkDistinct(ctx context.Context) (notices []string, _ error) {
	if !o.Schedule.NoDuplicates {
		return nil, nil
	}
	return o.Rows.fillChecks.get(fmt.Sprint(o.runKey()), func() ([]string, error) {
		if err := o.checkSourcesFill(ctx); err != nil {
			return nil, err
		}
		r, err := o.distinctRunAt(ctx, Cursor{})
		if err != nil {
			return nil, err
		}
		replaced := arrays.CountTrue(r.isSubstitute[:r.movableEnd])
		if float64(replaced) <= noticedShare*float64(r.movableEnd) {
			return nil, nil
		}
		return []string{fmt.Sprintf("no_duplicates replaces %d of the first %d rows by other examples, "+
			"since some texts are in more rows than there are steps of %d\n"+
			"hint: make the steps smaller, shuffle, or remove the commonest texts",
			replaced, r.movableEnd, o.Schedule.stepRows())}, nil
	})
}

// checkSourcesFill refuses a mixture in which some source lacks enough different texts for its share of a step,
// in any phase. The first run alone would not show that of a later phase.
func (o *Order) checkSourcesFill(ctx context.Context) error {
	mixture, isMixture := o.picker.(*mixturePicker)
	if !isMixture {
		return nil
	}
	size := min(o.Schedule.stepRows(), o.EpochRows)
	needs := make([]int64, len(mixture.sources))
	for _, p := range mixture.phases {
		for nth, source := range p.sources {
			needs[source] = max(needs[source], p.share(nth, size))
			if o.Schedule.OneSource {
				needs[source] = size
			}
		}
	}
	for source, rows := range needs {
		if err := o.fillStepFrom(ctx, source, rows); err != nil {
			return err
		}
	}
	return nil
}

// checkChangesFill refuses changes after which the next steps cannot be filled, before a batch would fail.
func (o *Order) checkChangesFill(ctx context.Context, changes []Change) error {
	if !o.Schedule.NoDuplicates {
		return nil
	}
	for _, change := range changes {
		if _, err := o.distinctRunAt(ctx, change.Cursor); err != nil {
			return err
		}
	}
	return nil
}

// distinctPositionsOf looks through the whole epoch, since an example may stand in for a row anywhere in it.
func (o *Order) distinctPositionsOf(ctx context.Context, epoch int64, examples [][]int64) (positions []int64, _ error) {
	if o.rowsIn(epoch) > MaxTracedEpoch {
		return nil, RequestError{errors.New("under no_duplicates, steps_of looks at every row of an epoch, and this " +
			"one is too long\nhint: ask what a step holds, with records")}
	}
	for at := (Cursor{Epoch: epoch}); at.Position < o.rowsIn(epoch); {
		r, err := o.separate(ctx, o.runAround(at))
		if err != nil {
			return nil, err
		}
		for row, example := range r.rows.examples[:min(r.end, o.rowsIn(epoch))-r.first] {
			source := r.rows.source(row)
			if _, found := slices.BinarySearch(examples[source], example-o.Rows.sources[source].firstExample); found {
				positions = append(positions, r.first+int64(row))
			}
		}
		if len(positions) > MaxTraced {
			return nil, errTooManyTraced
		}
		at.Position = r.end
	}
	return positions, nil
}
