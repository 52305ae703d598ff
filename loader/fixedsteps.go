package loader

import (
	"context"
	"errors"
	"fmt"
)

// MaxStepTexts bounds the texts, over all ranks, of an optimizer step that has no duplicates.
const MaxStepTexts = 1 << 19

// stepRule names an option under which the order depends on the rows in an optimizer step, or is empty. Steps then
// start at multiples of that number, counted from the epoch's start.
func (o *OrderOptions) stepRule() string {
	switch {
	case o.NoDuplicates:
		return "no_duplicates"
	case o.OneSource:
		return "one_source"
	}
	return ""
}

// stepRows counts the rows of all ranks in an optimizer step.
func (s *Schedule) stepRows() int64 {
	return valueOr(s.BatchSize, 1) * *s.WorldSize * valueOr(s.Accumulation, 1)
}

// needsWholeSteps says that each epoch must be filled or cut to whole steps. Otherwise a step would go on from one
// epoch into the next, and all later ones would lie across two that no_duplicates has arranged.
func (s *Schedule) needsWholeSteps() bool {
	stepsCrossEpochs := s.Epochs == nil || *s.Epochs > 1 && valueOr(s.Accumulation, 1) > 1
	return s.NoDuplicates && stepsCrossEpochs
}

func roundUp(count, multiple int64) int64 { return ceilDiv(count, multiple) * multiple }

func (s *Schedule) checkStepRules(r *Rows) error {
	switch rule := s.stepRule(); {
	case rule == "":
	case s.GroupByLength || s.MaxTokens != nil:
		return fmt.Errorf("%s chooses which rows share a step, as group_by_length and max_tokens do\n"+
			"hint: leave one of them out", rule)
	case s.OneSource && r.blend == nil:
		return errors.New("one_source applies to a mixture\nhint: leave it out")
	case s.NoDuplicates && r.Dataset.Texts == nil:
		return errors.New("no_duplicates compares the texts of examples that were built with --texts\n" +
			"hint: leave it out; to remove copies from a corpus, build with --clean dedup")
	case s.NoDuplicates && s.stepRows() > MaxStepTexts/int64(len(r.Options.texts)):
		return fmt.Errorf("a step has %d rows (batch_size x world_size x accumulation) of %d texts, and no_duplicates "+
			"takes at most %d texts", s.stepRows(), len(r.Options.texts), MaxStepTexts)
	case s.stepRows() > MaxStepRows:
		return fmt.Errorf("a step has %d rows (batch_size x world_size x accumulation), and %s takes at most %d",
			s.stepRows(), rule, MaxStepRows)
	}
	return nil
}

// pickerFor arranges some rows as the schedule says, and counts the positions in their epochs.
func (o *Order) pickerFor(ctx context.Context, r *Rows) (_ picker, positions int64, _ error) {
	s := &o.Schedule
	arranged, err := r.arrange(ctx, s.OrderOptions)
	if err == nil && s.OneSource {
		arranged, err = arranged.(*mixturePicker).inSteps(s.stepRows())
	}
	if err != nil {
		return nil, 0, err
	}
	positions = arranged.count(s.shuffled())
	switch {
	case !s.needsWholeSteps():
	case s.DropLast && s.Epochs != nil:
		positions -= positions % s.stepRows()
	default:
		positions = roundUp(positions, s.stepRows())
	}
	return arranged, positions, nil
}

// inSteps gives the plan under which each draw is a whole step of one source. A step belongs to the phase that
// holds its first position.
func (l *mixturePicker) inSteps(size int64) (*mixturePicker, error) {
	var phases [][]int64
	for number, counts := range l.planned {
		whole := l.phases[number].whole
		shares := sharesInSteps(counts, roundUp(whole.end, size)-roundUp(whole.first, size), size)
		for source := range counts {
			if counts[source] > 0 && shares[source] == 0 {
				return nil, fmt.Errorf("one_source would never draw from source %d (%s): "+
					"its share is %d rows, and a step has %d\nhint: raise its weight or the mixture's rows",
					source, l.sources[source].Dataset.Path, counts[source], size)
			}
		}
		phases = append(phases, shares)
	}
	stepped := newMixturePicker(l.sources, phases, size)
	stepped.pickers = l.pickers
	return stepped, nil
}

// sharesInSteps shares out rows, which are whole steps of some size, in proportion to weights.
func sharesInSteps(weights []int64, rows, size int64) []int64 {
	shares := sharesOf(weights, rows/size)
	for i := range shares {
		shares[i] *= size
	}
	return shares
}

// checkStepRows refuses to go on within an epoch whose steps had another size.
func (o *Order) checkStepRows(saved state) error {
	rule, now := o.Schedule.stepRule(), o.Schedule.stepRows()
	if rule == "" || saved.StepRows == 0 || saved.StepRows == now || saved.Position == 0 {
		return nil
	}
	return fmt.Errorf("the state does not fit this loader: under %s the order depends on the rows in a step, "+
		"which were %d and are now %d\n"+
		"hint: keep batch_size x world_size x accumulation at %[2]d until the epoch ends", rule, saved.StepRows, now)
}

// checkStepsStay refuses a resumed run whose steps would start in the middle of those that the order has made.
func (o *Order) checkStepsStay(saved []Pace) error {
	rule := o.Schedule.stepRule()
	if rule == "" || o.latestPace().Position%o.Schedule.stepRows() == 0 {
		return nil
	}
	hint := "load a state from between two steps"
	if nth := paceAt(saved, o.latestPace().Cursor); nth >= 0 {
		p := saved[nth]
		hint = fmt.Sprintf("finish it with the same data and loader options "+
			"(batch_size=%d, world_size=%d, accumulation=%d), or %s",
			p.BatchSize, p.WorldSize, p.Accumulation, hint)
	}
	return fmt.Errorf("the state was saved in the middle of a step, which %s must keep whole\nhint: %s", rule, hint)
}

// checkStart refuses a cursor from which a batch would have rows of two steps. A seek leaves one if it is made
// before the number of ranks is known.
func (o *Order) checkStart(at Cursor) error {
	if o.Schedule.stepRule() != "" && at.Position%o.StepPositions() != 0 {
		return errBetweenSteps
	}
	return nil
}
