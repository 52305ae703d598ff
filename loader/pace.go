package loader

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

const (
	// MaxAccumulation bounds the batches in an optimizer step.
	MaxAccumulation = 1 << 16
	// maxPaces is how many of its latest paces a run remembers.
	maxPaces = 1024
)

// A Pace says how a run was cut into optimizer steps, from some place on. A run gets a new one whenever it is
// resumed with other sizes. Paces say which batches form a step. Unless that is balanced, they affect no batch.
type Pace struct {
	// Step is the number of the step that starts at the cursor.
	Step int64 `json:"step"`
	Cursor
	// Appended says that the data had grown by then. Until an epoch starts afresh, the run read less than there is now.
	Appended bool `json:"appended,omitempty"`
	// FirstRows has the positions of the cursor's epoch, which an append may have left shorter than the next.
	FirstRows int64 `json:"first_rows"`
	paceSizes
}

type paceSizes struct {
	EpochRows    int64 `json:"epoch_rows"`
	BatchSize    int64 `json:"batch_size"` // 1 under max_tokens, where positions count batches
	WorldSize    int64 `json:"world_size"`
	Accumulation int64 `json:"accumulation"`
	// Epochs is 0 for an endless run.
	Epochs   int64        `json:"epochs"`
	DropLast bool         `json:"drop_last,omitempty"`
	LastStep string       `json:"last_step"`
	Order    OrderOptions `json:"order"`
	// BalancedWidth is the model's, or 0 if the steps were not balanced.
	BalancedWidth int64 `json:"balanced_width,omitempty"`
}

// paceFrom is the order's own pace, starting at a cursor.
func (o *Order) paceFrom(step int64, at Cursor) Pace {
	s := &o.Schedule
	return Pace{Step: step, Cursor: at, FirstRows: o.rowsIn(at.Epoch), paceSizes: paceSizes{
		o.EpochRows, o.units, *s.WorldSize, valueOr(s.Accumulation, 1), valueOr(s.Epochs, 0), s.DropLast, s.LastStep, s.OrderOptions,
		valueOr(s.ModelWidth, 0),
	}}
}

// paces has at least one. A run that was never resumed has had its present sizes from the start.
func (o *Order) paces() []Pace {
	if len(o.Schedule.Paces) == 0 {
		return []Pace{o.paceFrom(0, Cursor{})}
	}
	return o.Schedule.Paces
}

// continuePaces adds the order's own pace to those of a saved run, if it differs. It starts at the state's cursor even
// if drop_last leaves it no batch in that epoch, or the old pace would number the rows that are dropped. step, if not
// nil, is the number that a trainer gives the step at the cursor.
func (o *Order) continuePaces(saved []Pace, at Cursor, step *int64, appended bool) error {
	if err := checkPaces(saved); err != nil {
		return err
	}
	if len(saved) == 0 {
		saved = []Pace{o.paceFrom(0, Cursor{})} // an older state does not say
	}
	saved = saved[:1+max(0, paceAt(saved, at))] // a seek may have gone back before the later ones
	last := &saved[len(saved)-1]
	_, isInStep := o.startOfStep(last.Cursor, at)
	goesOn := !appended && last.Cursor != at && (step == nil || *step == last.stepAtOrAfter(at)) &&
		mustJSON(o.paceFrom(0, at).paceSizes) == mustJSON(last.paceSizes) && (isInStep || !o.groupsBatches())
	o.Schedule.Paces = saved
	if !goesOn {
		o.Schedule.Paces = o.withPace(saved, at, step, appended)
	}
	return nil
}

// withPace gives the paces before a cursor, and then the order's own.
func (o *Order) withPace(paces []Pace, at Cursor, step *int64, appended bool) []Pace {
	nth := max(0, paceAt(paces, at))
	last := &paces[nth]
	own := o.paceFrom(valueOr(step, last.stepAtOrAfter(at)), at)
	own.Appended = appended
	if last.before(at) {
		nth++
	} else { // own takes its place
		own.Appended = appended || last.Appended
	}
	return append(slices.Clip(paces[max(0, nth+1-maxPaces):nth]), own)
}

func checkPaces(paces []Pace) error {
	for i, p := range paces {
		err := cmp.Or(
			within("step", &p.Step, 0, maxEpoch), within("epoch", &p.Epoch, 0, maxEpoch),
			within("epoch_rows", &p.EpochRows, 1, maxEpoch), within("first_rows", &p.FirstRows, 1, maxEpoch),
			within("position", &p.Position, 0, p.FirstRows), within("batch_size", &p.BatchSize, 1, MaxBatchSize),
			within("world_size", &p.WorldSize, 1, MaxWorldSize), within("epochs", &p.Epochs, 0, maxEpoch),
			within("accumulation", &p.Accumulation, 1, MaxAccumulation),
			within("balanced_width", &p.BalancedWidth, 0, MaxModelWidth),
		)
		if err == nil && (i >= maxPaces || i > 0 && !paces[i-1].before(p.Cursor) || p.Epochs > 0 && p.batchesOf(p.EpochRows) == 0) {
			err = errors.New("they are too many, or do not follow one another")
		}
		if err != nil {
			return fmt.Errorf("the run's record of its steps is damaged: %w\nhint: pass what state_dict() returned", err)
		}
	}
	return nil
}

// paceAt finds the pace that holds a cursor, or -1 if it has been forgotten.
func paceAt(paces []Pace, at Cursor) int {
	after, _ := slices.BinarySearchFunc(paces, at, func(p Pace, at Cursor) int {
		if at.before(p.Cursor) {
			return 1
		}
		return -1
	})
	return after - 1
}

func (p *Pace) positions() int64 { return p.BatchSize * p.WorldSize }

func (p *Pace) batchesOf(rows int64) int64 {
	if p.DropLast {
		return rows / p.positions()
	}
	return ceilDiv(rows, p.positions())
}

func (p *Pace) rowsIn(epoch int64) int64 {
	if epoch == p.Epoch {
		return p.FirstRows
	}
	return p.EpochRows
}

// batchAt counts the batches that each rank has had, under this pace, before the one that holds a position.
// into is the position's place within that batch of all ranks.
func (p *Pace) batchAt(at Cursor) (batch, into int64) {
	positions := at.Position - p.Position
	switch later := at.Epoch - p.Epoch; {
	case later > 0 && p.Epochs == 0:
		positions += p.FirstRows + (later-1)*p.EpochRows
	case later > 0:
		batch, positions = p.batchesOf(p.FirstRows-p.Position)+(later-1)*p.batchesOf(p.EpochRows), at.Position
	}
	return batch + positions/p.positions(), positions % p.positions()
}

// startOf is the reverse of batchAt.
func (p *Pace) startOf(batch int64) Cursor {
	position := p.Position + batch*p.positions()
	if p.Epochs == 0 {
		if position < p.FirstRows {
			return Cursor{p.Epoch, position}
		}
		position -= p.FirstRows
		return Cursor{p.Epoch + 1 + position/p.EpochRows, position % p.EpochRows}
	}
	later, each := batch-p.batchesOf(p.FirstRows-p.Position), p.batchesOf(p.EpochRows)
	if later < 0 {
		return Cursor{p.Epoch, position}
	}
	return Cursor{p.Epoch + 1 + later/each, later % each * p.positions()}
}

// iterations gives the batches that are left of the pace's first iteration, and those of each later one.
// Accumulation starts afresh in each, as it does in Trainer.
func (p *Pace) iterations() (first, each int64) {
	if p.Epochs == 0 || p.Epochs > maxEpoch/p.batchesOf(p.EpochRows) {
		return maxEpoch, maxEpoch
	}
	first, _ = p.batchAt(Cursor{Epoch: (p.Epoch/p.Epochs + 1) * p.Epochs})
	return first, p.Epochs * p.batchesOf(p.EpochRows)
}

// stepOf gives the step that holds a batch, and the batch's number within it.
func (p *Pace) stepOf(batch int64) (step, nth int64) {
	step = p.Step
	if first, each := p.iterations(); batch >= first {
		batch -= first
		step, batch = step+ceilDiv(first, p.Accumulation)+batch/each*ceilDiv(each, p.Accumulation), batch%each
	}
	return step + batch/p.Accumulation, batch % p.Accumulation
}

// firstBatchOf is the reverse of stepOf.
func (p *Pace) firstBatchOf(step int64) int64 {
	first, each := p.iterations()
	later, steps := step-p.Step-ceilDiv(first, p.Accumulation), ceilDiv(each, p.Accumulation)
	if later < 0 {
		return (step - p.Step) * p.Accumulation
	}
	return first + later/steps*each + later%steps*p.Accumulation
}

// stepAtOrAfter is the first step that starts at a cursor or later.
func (p *Pace) stepAtOrAfter(at Cursor) int64 {
	if at.before(p.Cursor) {
		return p.Step
	}
	batch, into := p.batchAt(at)
	step, nth := p.stepOf(batch)
	if nth > 0 || into > 0 {
		step++
	}
	return step
}

// nextStep gives the number and the place of the first optimizer step that starts at a cursor or later.
func (o *Order) nextStep(at Cursor) (int64, Cursor) {
	paces := o.paces()
	p := &paces[max(0, paceAt(paces, at))]
	step := p.stepAtOrAfter(at)
	if batch, into := p.batchAt(at); into > 0 && p.Accumulation == 1 || at.before(p.Cursor) || batch < 0 {
		// After a seek the cursor may lie between this pace's batches. The next batch then starts a step.
		return step, at
	}
	return step, p.startOf(p.firstBatchOf(step))
}
