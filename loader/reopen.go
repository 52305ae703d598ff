package loader

import (
	"context"
	"fmt"
	"slices"

	"github.com/tokenfeed/tokenfeed/shards"
)

// OpenSaved opens the run that a state describes, given the datasets that it read, in any order. It also returns the
// number of the run's next step.
func OpenSaved(ctx context.Context, datasets []*shards.Dataset, text string) (_ *Order, nextStep int64, _ error) {
	saved, err := decodeState(text)
	if err != nil {
		return nil, 0, err
	}
	if len(saved.Paces) == 0 {
		return nil, 0, fmt.Errorf("the state is too old to say how its run was cut into steps\n" +
			"hint: load it into the run's loader, and use state_dict() or records(step) of that")
	}
	rows, err := saved.openRows(ctx, datasets)
	if err != nil {
		return nil, 0, err
	}
	if err := checkPaces(saved.Paces); err != nil {
		return nil, 0, err
	}
	order, err := rows.order(ctx, saved.Paces[len(saved.Paces)-1].applyTo(Schedule{Seed: &saved.Seed}, 0))
	if err != nil {
		return nil, 0, err
	}
	order, at, err := order.Resume(ctx, text)
	if err != nil {
		return nil, 0, err
	}
	nextStep, _ = order.nextStep(at)
	return order, nextStep, nil
}

func (s *state) openRows(ctx context.Context, datasets []*shards.Dataset) (*Rows, error) {
	var sources []*Rows
	used := make([]bool, len(datasets))
	leader := leaderOf(s.ofSources(), func(c content) bool { return c.Tokenizer != "" })
	for i, source := range s.ofSources() {
		at := slices.IndexFunc(datasets, source.isIn)
		if at < 0 {
			return nil, fmt.Errorf("none of the datasets has the data of source %d: the split %q, with %d tokens\n"+
				"hint: name each dataset that the run read", i, source.Options.Split, source.Tokens)
		}
		o := Options{RowOptions: source.Options, View: s.Views[i].View, Balanced: s.Views[i].Balance}
		if o.OrderVersion = new(valueOr(s.OrderVersion, firstOrder)); i != leader {
			o.PadID = nil
		}
		rows, err := Open(ctx, datasets[at], mustJSON(o))
		if err != nil {
			return nil, err
		}
		sources, used[at] = append(sources, rows), true
	}
	if at := slices.Index(used, false); at >= 0 {
		return nil, fmt.Errorf("the run did not read %s\nhint: leave it out", datasets[at].Path)
	}
	if s.Sources == nil {
		return sources[0], nil
	}
	var options mixtureOptions
	for _, counts := range s.Phases {
		phase := phaseOptions{Rows: new(int64)}
		for _, count := range counts {
			phase.Weights, *phase.Rows = append(phase.Weights, float64(count)), *phase.Rows+count
		}
		options.Phases = append(options.Phases, phase)
	}
	return Mix(ctx, sources, mustJSON(options))
}

// isIn reports whether a dataset has this data, perhaps with more after it.
func (c content) isIn(d *shards.Dataset) bool {
	name, _ := cutSplitName(c.Options.Split)
	split, err := d.Split(name)
	if err != nil {
		return false
	}
	prefix, ok := split.Prefix(c.SplitExamples)
	return split.Fingerprint == c.Data || ok && prefix.Fingerprint == c.Data
}

// EachBatch visits the batches of an optimizer step: those of one rank, or of all if that is negative.
func (o *Order) EachBatch(ctx context.Context, step, rank int64, visit func(*Order, Cursor) error) error {
	nth, batches, err := o.batchesOf(step)
	if err != nil {
		return err
	}
	p := &o.paces()[nth]
	ranks := run{0, p.WorldSize}
	if rank >= 0 {
		ranks = run{rank, rank + 1}
	}
	for batch := batches.first; batch < batches.end; batch++ {
		for rank := ranks.first; rank < ranks.end; rank++ {
			then, err := o.atPace(ctx, p, rank)
			if err == nil {
				err = visit(then, p.startOf(batch))
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
