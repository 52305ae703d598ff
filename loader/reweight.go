package loader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"sort"
	"sync/atomic"
)

// Saved positions mean nothing if any choice in this file changes.

// weightUnits is what new weights are scaled to add up to. It keeps tenths, thirds and the like exact.
const weightUnits = 720_720_000

// A reweight is a change of weights.
type reweight struct {
	Cursor
	weights []int64
	// counts has the rows that each source gives in what is left of the phase.
	counts []int64
	// cut is kept for the latest seed, since every call of a run makes its plans again.
	cut *atomic.Pointer[phaseCut]
}

var errNoWeights = errors.New("only a mixture has weights to change\nhint: start from Mixture({dataset: 1}, rows=...)")

// Reweight gives a mixture new weights, one for each of its datasets, from the next step after a cursor on.
func (o *Order) Reweight(ctx context.Context, at Cursor, weights []float64) (Changed, error) {
	if o.Rows.blend == nil {
		return Changed{}, errNoWeights
	}
	whole, err := apportion(weights, weightUnits, o.Rows.sourceOf)
	if err != nil {
		return Changed{}, err
	}
	var common big.Int
	for _, weight := range whole {
		common.GCD(nil, nil, &common, big.NewInt(weight))
	}
	for source := range whole {
		whole[source] /= common.Int64()
	}
	for whole[len(whole)-1] == 0 {
		whole = whole[:len(whole)-1]
	}
	return o.change(ctx, at, []Change{{Weights: whole}})
}

// placeWeights says where new weights can start, from a step's place on.
func (o *Order) placeWeights(at Cursor) (Cursor, error) {
	mixture, ok := o.Rows.picker.(*mixturePicker)
	if !ok {
		return at, errNoWeights
	}
	start, end := mixture.phaseAround(at.Position)
	// Rows change places within a run, so that must end first.
	option := "group_by_length"
	if o.Schedule.GroupByLength {
		at.Position = start + roundUp(at.Position-start, groupSize)
	}
	if o.Schedule.NoDuplicates {
		if b := o.runAround(at); at.Position > b.first {
			option, at.Position = "no_duplicates", b.end
		}
	}
	switch {
	case at.Position < end:
		return at, nil
	case len(mixture.phases) == 1:
		return Cursor{Epoch: at.Epoch + 1}, nil
	}
	return at, fmt.Errorf("under %s, new weights wait for the next run of rows, and the phase ends first\n"+
		"hint: change them once the next phase has begun, at position %d", option, end)
}

// holdsAlready reports whether a change's weights are in force for all of its time, and since when.
func (o *Order) holdsAlready(change Change) (since Cursor, holds bool) {
	mixture, reweights := o.Rows.picker.(*mixturePicker), o.log.reweights
	start, end := mixture.phaseAround(change.Position)
	if len(reweights) > 0 {
		last := reweights[len(reweights)-1]
		if change.before(last.Cursor) {
			return since, false
		}
		if o.lastsUntil(last.Cursor, change.Cursor) {
			return last.Cursor, slices.Equal(last.weights, change.Weights)
		}
	}
	own, counts := o.Rows.content.Phases[runAt(mixture.starts, start)], sharesOf(change.Weights, end-start)
	counts = append(counts, make([]int64, max(0, len(own)-len(counts)))...)
	return change.Cursor, slices.Equal(own, counts)
}

// lastsUntil reports whether weights that were given at one place have not run out by another.
func (o *Order) lastsUntil(given, at Cursor) bool {
	mixture, ok := o.Rows.picker.(*mixturePicker)
	if !ok || len(mixture.phases) == 1 {
		return true
	}
	_, end := mixture.phaseAround(max(given.Position, 0))
	return at.before(Cursor{given.Epoch, end})
}

// carriesOver reports whether a loader's weights should apply at the cursor of a state that it loads.
func (o *Order) carriesOver(change Change, at, reached Cursor) bool {
	isSame := func(r reweight) bool { return slices.Equal(r.weights, change.Weights) }
	saved := o.log.reweights
	if reached == (Cursor{}) {
		// A script that is run again must not give them anew to a later phase.
		last := len(saved) - 1
		return last < 0 || !isSame(saved[last]) || at.before(saved[last].Cursor)
	}
	isSaved := slices.ContainsFunc(saved, func(r reweight) bool { return r.Cursor == change.Cursor && isSame(r) })
	return !isSaved && o.lastsUntil(change.Cursor, reached)
}

// reweightsUpTo counts those at or before a cursor.
func (log *changeLog) reweightsUpTo(at Cursor) int {
	return sort.Search(len(log.reweights), func(i int) bool { return at.before(log.reweights[i].Cursor) })
}

func (log *changeLog) addReweight(r *Rows, change Change) error {
	mixture, ok := r.picker.(*mixturePicker)
	weights := change.Weights
	switch {
	case !ok:
		return errNoWeights
	case len(weights) > len(r.sources):
		return errLacksSources(len(weights), len(r.sources))
	case len(weights) == 0 || slices.Min(weights) < 0 || slices.Max(weights) == 0:
		return fmt.Errorf("a change has the weights %.200s", fmt.Sprint(weights))
	case change.Position >= mixture.rows:
		return nil // its phase had not begun, and has been taken out
	}
	_, end := mixture.phaseAround(change.Position)
	added := reweight{change.Cursor, weights, sharesOf(weights, end-change.Position), new(atomic.Pointer[phaseCut])}
	// After a seek back, the weights that were given for later places no longer hold.
	log.reweights = append(log.reweights[:log.reweightsUpTo(change.Cursor)], added)
	return nil
}

// checkPlans bounds the memory that [Order.reweighted] takes.
func (log *changeLog) checkPlans(r *Rows) error {
	epochs := 0
	for i, change := range log.reweights {
		if i == 0 || change.Epoch != log.reweights[i-1].Epoch {
			epochs++
		}
	}
	if each := len(r.sources) * len(r.content.Phases); epochs*each > MaxChangedPlans {
		return fmt.Errorf("a mixture of so many sources and phases can have new weights in %d epochs\n"+
			"hint: give it more rows, so that the run has fewer epochs", MaxChangedPlans/each)
	}
	return nil
}

func errLacksSources(saved, now int) error {
	return fmt.Errorf("the saved run's phases and changes name %d sources, and this mixture has %d\n"+
		"hint: list each in its old order. One that a change added comes last, with a weight of 0 in the last phase", saved, now)
}

// reweighted gives a mixture's plans, each of which holds from its first epoch until the next one's. An epoch
// with changes has a plan of its own. It is nil if there are none.
func (o *Order) reweighted(reweights []reweight) (stages []*mixturePicker) {
	if len(reweights) == 0 {
		return nil
	}
	usual := o.picker.(*mixturePicker)
	phases := usual.planned
	if usual.drawSize > 1 {
		reweights = usual.inWholeDraws(reweights)
	}
	for stages = append(stages, usual); len(reweights) > 0; {
		e, latest := o.epoch(reweights[0].Epoch), reweights[0]
		jitter := jitterOf(e)
		changed := stages[len(stages)-1].emptyAt(e.number)
		changed.phases = slices.Grow(changed.phases, len(phases)+countInEpoch(reweights))
		for number, counts := range phases {
			changed.addPhase(counts, number)
			for len(reweights) > 0 && reweights[0].Epoch == e.number && reweights[0].Position < changed.rows {
				latest, reweights = reweights[0], reweights[1:]
				changed.cutPhase(latest, jitter)
			}
		}
		if len(phases) == 1 {
			phases = [][]int64{sharesInSteps(latest.weights, usual.rows, usual.drawSize)}
		}
		after := changed.emptyAt(e.number + 1)
		for number, counts := range phases {
			after.addPhase(counts, number)
		}
		stages = append(stages, changed, after)
	}
	return stages
}

// inWholeDraws moves each change back to the start of its step, and shares out whole steps. A change lies within a
// step only if it was made while steps had another size.
func (l *mixturePicker) inWholeDraws(reweights []reweight) (fitted []reweight) {
	for _, change := range reweights {
		change.Position -= change.Position % l.drawSize
		_, end := l.phaseAround(change.Position)
		change.counts = sharesInSteps(change.weights, end-change.Position, l.drawSize)
		change.cut = new(atomic.Pointer[phaseCut])
		fitted = append(fitted, change)
	}
	return fitted
}

// countInEpoch counts the leading reweights of one epoch.
func countInEpoch(reweights []reweight) int {
	return sort.Search(len(reweights), func(i int) bool { return reweights[i].Epoch > reweights[0].Epoch })
}

// emptyAt starts a plan, as yet with no phase, that goes on from this one at the start of an epoch.
func (l *mixturePicker) emptyAt(epoch int64) *mixturePicker {
	next := &mixturePicker{sources: l.sources, pickers: l.pickers, drawSize: l.drawSize, firstEpoch: epoch}
	next.totals, next.drawnBefore = make([]int64, len(l.sources)), make([]int64, len(l.sources))
	for source := range l.sources {
		next.drawnBefore[source] = l.drawnAt(source, epoch)
	}
	return next
}

// cutPhase ends the last phase where new weights start, and draws by those in what was left of it.
func (l *mixturePicker) cutPhase(change reweight, jitter key) {
	last := len(l.phases) - 1
	cut := change.cut.Load()
	if cut == nil || cut.jitter != jitter {
		cut = l.newCut(change, jitter)
		change.cut.Store(cut)
	}
	for nth, source := range l.phases[last].sources {
		l.totals[source] = cut.given[nth]
	}
	if change.Position == l.starts[last] {
		l.phases, l.starts = l.phases[:last], l.starts[:last]
	}
	l.rows = change.Position
	l.appendPhase(cut.next)
}

// A phaseCut is what new weights do to an epoch's plan.
type phaseCut struct {
	jitter key
	// given has the rows that each source of the phase before has given in the epoch.
	given []int64
	next  phase
}

func (l *mixturePicker) newCut(change reweight, jitter key) *phaseCut {
	last := len(l.phases) - 1
	before, totals := &l.phases[last], slices.Clone(l.totals)
	cut := &phaseCut{jitter: jitter, given: make([]int64, len(before.sources))}
	d := drawer{phase: before, jitter: jitter.at(before.number)}
	draws := (change.Position - l.starts[last]) / l.drawSize
	d.count(0, len(before.sources), before.turn+draws, -1, func(nth int, drawn int64) {
		cut.given[nth] = before.earlier[nth] + drawn*l.drawSize
		totals[before.sources[nth]] = cut.given[nth]
	})
	cut.next = l.newPhase(change.counts, totals, MaxPhases+int(change.Position))
	cut.next.whole = before.whole
	cut.next.turnAtRandom(jitter.at(cut.next.number))
	return cut
}

// turnAtRandom keeps frequent changes unbiased. The first rows of an order always round the same way.
func (p *phase) turnAtRandom(jitter key) {
	turn, skipped := jitter.derive(forTurn, 0).below(p.sums[len(p.sources)]/p.drawSize), make([]int64, len(p.sources))
	d := drawer{phase: p, jitter: jitter}
	d.count(0, len(p.sources), turn, -1, func(nth int, drawn int64) { skipped[nth] = drawn })
	p.turn, p.skipped = turn, skipped
}

// stageOf gives the plan of an epoch, with the sources and their pickers of another.
func (o *Order) stageOf(epoch int64, own *mixturePicker) *mixturePicker {
	after, _ := slices.BinarySearchFunc(o.stages, epoch+1, func(l *mixturePicker, epoch int64) int {
		return cmp.Compare(l.firstEpoch, epoch)
	})
	stage := *o.stages[after-1]
	stage.sources, stage.pickers = own.sources, own.pickers
	return &stage
}
