package loader

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// MaxStepRows bounds the rows of all ranks in an optimizer step that is balanced, or whose labels are counted.
const MaxStepRows = 1 << stepBits

const stepBits = 20

var errBetweenSteps = RequestError{errors.New("the loader stands where none of its batches starts, so it cannot tell " +
	"which form a step\nhint: seek or load the state again, now that batch_size, world_size and accumulation are final")}

func (o *Order) accumulation() int64 { return valueOr(o.Schedule.Accumulation, 1) }

// groupsBatches says that it matters which batches form a step.
func (o *Order) groupsBatches() bool { return o.accumulation() > 1 || o.Schedule.Balance }

// checkWholeSteps refuses a feature that needs the rows of all ranks in a step, if the run cannot give them.
func (o *Order) checkWholeSteps(what string) error {
	s := &o.Schedule
	if s.LastStep == lastStepExact && *s.WorldSize > 1 && *s.Epochs > 1 && o.accumulation() > 1 {
		return RequestError{fmt.Errorf("with last_step=\"exact\" a rank may lack an epoch's last batch, so in later epochs the "+
			"ranks would not agree which batches form a step, as %s needs\nhint: use epochs=1, or another last_step", what)}
	}
	if rows := o.StepPositions() * o.accumulation(); rows > MaxStepRows {
		return RequestError{fmt.Errorf("a step has %d rows (batch_size x world_size x accumulation), and %s takes at most %d",
			rows, what, MaxStepRows)}
	}
	return nil
}

// stepAround lists the places of the batches in the optimizer step that holds the batch at a cursor.
func (o *Order) stepAround(at Cursor) ([]Cursor, error) {
	if o.accumulation() == 1 {
		return []Cursor{at}, nil
	}
	next, ok := o.startOfStep(o.latestPace().Cursor, at)
	if !ok {
		return nil, errBetweenSteps
	}
	var batches []Cursor
	endEpoch, ends := o.EndEpoch(at)
	for int64(len(batches)) < o.accumulation() && (!ends || next.Epoch < endEpoch) {
		batches, next = append(batches, next), o.settle(Cursor{next.Epoch, next.Position + o.StepPositions()})
	}
	return batches, nil
}

func (o *Order) latestPace() *Pace {
	paces := o.paces()
	return &paces[len(paces)-1]
}

// startOfStep finds where the optimizer step starts that holds the batch at a cursor. Steps are counted from an earlier
// place, and afresh in each iteration. It fails if the batches from that place do not include one at the cursor.
func (o *Order) startOfStep(from, at Cursor) (_ Cursor, ok bool) {
	if at.before(from) {
		return at, false
	}
	// An endless run's batches go on across epochs, so its distance is in positions. Any other's is in batches.
	measure, unit := func(rows int64) int64 { return rows }, o.StepPositions()
	if end, ends := o.EndEpoch(at); ends {
		measure, unit = o.stepsOf, 1
		if first := (Cursor{Epoch: end - *o.Schedule.Epochs}); from.before(first) {
			from = first
		}
	}
	distance := measure(at.Position - from.Position)
	if later := at.Epoch - from.Epoch; later > 0 {
		distance = measure(o.rowsIn(from.Epoch)-from.Position) + (later-1)*measure(o.EpochRows) + measure(at.Position)
		if e := o.Schedule.BeforeAppend; e != nil && from.Epoch < e.Epoch && e.Epoch < at.Epoch {
			distance += measure(e.Rows) - measure(o.EpochRows)
		}
	}
	batches := distance / unit
	reached, err := o.Seek(from, batches)
	start, startErr := o.Seek(from, batches-batches%o.accumulation())
	return start, cmp.Or(err, startErr) == nil && reached == at
}

// StartIteration gives the order of a run after a seek from the start of an epoch to a cursor.
//
// A loop that seeks by whole steps starts a step at the cursor. If the run's steps start elsewhere, it gets a new pace
// that counts them from the epoch's start. Any other seek keeps the run's steps, unless it lands between their batches.
func (o *Order) StartIteration(from, at Cursor) (*Order, error) {
	start, ok := o.startOfStep(from, at)
	if !ok || !o.groupsBatches() {
		return o, nil
	}
	if own, ok := o.startOfStep(o.latestPace().Cursor, at); ok && (own == at || start != at) {
		return o, nil
	}
	paces := o.paces()
	appended := slices.ContainsFunc(paces, func(p Pace) bool { return p.Appended && !p.before(start) })
	started := *o
	started.Schedule.Paces = started.withPace(paces, start, nil, appended)
	return &started, checkPaces(started.Schedule.Paces)
}

// checkBalancedStep refuses to go on from the middle of a balanced step, unless the rest comes as it would have.
func (o *Order) checkBalancedStep(saved []Pace, at Cursor, sameData bool) error {
	nth := paceAt(saved, at)
	if nth < 0 || saved[nth].BalancedWidth == 0 {
		return nil
	}
	p := &saved[nth]
	batch, into := p.batchAt(at)
	_, done := p.stepOf(batch)
	isInStep, isUnchanged := done > 0 && into == 0, sameData && mustJSON(p) == mustJSON(o.latestPace())
	if isInStep && !isUnchanged {
		return fmt.Errorf("the state was saved after %d of the %d batches of a balanced step, whose other rows would "+
			"be lost or repeated\nhint: finish that step with the same data and loader options (batch_size=%d, "+
			"world_size=%d, accumulation=%[2]d, balance=True, model_width=%[5]d), or load a state from between two steps",
			done, p.Accumulation, p.BatchSize, p.WorldSize, p.BalancedWidth)
	}
	return nil
}
