package loader

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/zeebo/xxh3"
)

// Limits on what a run may have been changed by, in all.
const (
	MaxChanges = 100_000
	// MaxListedExamples bounds the examples that are excluded by their numbers, and MaxExcludedViews the exclusions by a view.
	MaxListedExamples = 1_000_000
	MaxExcludedViews  = 1024
	// MaxChangeBytes bounds the changes as JSON.
	MaxChangeBytes = 12 << 20
	// MaxChangedPlans bounds the epochs that have new weights, times the mixture's sources and phases.
	MaxChangedPlans = 1 << 21
)

// A Change applies to a run from its cursor on. It has one of the two other members.
type Change struct {
	Cursor
	Exclude *exclusion `json:"exclude,omitempty"`
	// Weights has a whole number for each source of a mixture. Those that are left off the end have 0.
	Weights []int64 `json:"weights,omitempty"`
}

// A changeLog is a run's changes, in the order in which they were made, and what follows from them whatever the
// seed. It is never modified.
type changeLog struct {
	// text is the changes as a JSON list, or empty.
	text  string
	hash  uint64
	count int
	// reweights are in the order of their places.
	reweights []reweight
	// excluded has an entry for each source, which sources with the same data share. It is nil if nothing is.
	excluded      []*exclusions
	listed, views int
}

// changeLogs remembers the last few logs. A run's next log starts with its last one, so only the end is new.
type changeLogs struct {
	mu   sync.Mutex
	logs []*changeLog
}

func (c *changeLogs) longestStart(text string) *changeLog {
	c.mu.Lock()
	defer c.mu.Unlock()
	longest := &changeLog{}
	for _, log := range c.logs {
		rest, starts := strings.CutPrefix(text, strings.TrimSuffix(log.text, "]"))
		if starts && (rest == "]" || strings.HasPrefix(rest, ",")) && len(log.text) > len(longest.text) {
			longest = log
		}
	}
	return longest
}

func (c *changeLogs) remember(log, old *changeLog) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// A run's new log takes the place of its old one, and so pushes out no other run's.
	c.logs = slices.DeleteFunc(c.logs, func(l *changeLog) bool { return l == old })
	c.logs = append(slices.Clone(c.logs[max(0, len(c.logs)+1-keptRecent):]), log)
}

func decodeChanges(text string) (changes []Change, err error) {
	if len(text) > MaxChangeBytes {
		return nil, errTooManyChanges
	}
	decoder := json.NewDecoder(strings.NewReader(cmp.Or(text, "[]")))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&changes); err != nil {
		return nil, fmt.Errorf("the run's changes cannot be read: %w\nhint: pass what state_dict() returned", err)
	}
	return changes, nil
}

var errTooManyChanges = fmt.Errorf("a run may have %d changes, of %d MiB in all\n"+
	"hint: change the weights less often, and exclude many examples at once, or by a condition", MaxChanges, MaxChangeBytes>>20)

// readLog applies changes, a JSON list, to the rows.
func (r *Rows) readLog(ctx context.Context, text string) (*changeLog, error) {
	log := r.logs.longestStart(text)
	if log.text == text {
		return log, nil
	}
	if log.text != "" {
		text = "[" + text[len(log.text):]
	}
	changes, err := decodeChanges(text)
	if err != nil {
		return nil, err
	}
	return r.extendLog(ctx, log, changes)
}

func (r *Rows) extendLog(ctx context.Context, old *changeLog, changes []Change) (*changeLog, error) {
	if len(changes) == 0 {
		return old, nil
	}
	log := *old
	log.text, log.count = mustJSON(changes), old.count+len(changes)
	if old.text != "" {
		log.text = strings.TrimSuffix(old.text, "]") + "," + log.text[1:]
	}
	if log.count > MaxChanges || len(log.text) > MaxChangeBytes {
		return nil, errTooManyChanges
	}
	log.hash, log.reweights = xxh3.HashString(log.text), slices.Clone(log.reweights)
	var exclusions []Change
	for _, change := range changes {
		err := cmp.Or(within("epoch", &change.Epoch, 0, maxEpoch), within("position", &change.Position, 0, maxEpoch))
		switch {
		case err != nil:
		case (change.Exclude == nil) == (change.Weights == nil):
			err = errors.New("a change must either exclude examples or give weights")
		case change.Exclude != nil:
			exclusions = append(exclusions, change)
		default:
			err = log.addReweight(r, change)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := log.checkPlans(r); err != nil {
		return nil, err
	}
	if err := log.addExclusions(ctx, r, exclusions); err != nil {
		return nil, err
	}
	r.logs.remember(&log, old)
	return &log, nil
}

// WithChanges gives the order of a run that has had these changes: what [Order.Changes] returned.
func (o *Order) WithChanges(ctx context.Context, text string) (*Order, error) {
	if text == o.log.text {
		return o, nil
	}
	log, err := o.Rows.readLog(ctx, text)
	if err != nil {
		return nil, err
	}
	return o.withLog(log), nil
}

func (o *Order) withLog(log *changeLog) *Order {
	changed := *o
	changed.log, changed.stages = log, o.reweighted(log.reweights)
	changed.forgetPlace()
	return &changed
}

// Unchanged gives the order of the same run without its changes.
func (o *Order) Unchanged() *Order { return o.withLog(new(changeLog)) }

// Changes is the run's changes as a JSON list, or empty if it has had none.
func (o *Order) Changes() string { return o.log.text }

// A Changed is what came of a request to change a run.
type Changed struct {
	Order *Order
	// Step is the first to which the change applies, and At its place.
	Step int64
	At   Cursor
	// Made has the request as changes, even those that did nothing. [Order.ChangeAgain] can make them again.
	// Only weights have a cursor: the one from which they hold.
	Made []Change
}

// change makes changes at the first step from a cursor on, whatever their own cursors. It passes over what
// would do nothing.
func (o *Order) change(ctx context.Context, at Cursor, changes []Change) (result Changed, err error) {
	var added []Change
	result.Step, result.At = o.nextStep(at)
	next := result.At
	for _, asked := range changes {
		change := Change{Cursor: next, Exclude: asked.Exclude, Weights: asked.Weights}
		if change.Exclude != nil {
			result.Made = append(result.Made, Change{Exclude: asked.Exclude})
			if change.Exclude, err = o.log.newPart(ctx, o.Rows, change); err != nil {
				return result, err
			}
			if change.Exclude != nil {
				added = append(added, change)
			}
			continue
		}
		if change.Cursor, err = o.placeWeights(next); err != nil {
			return result, err
		}
		result.At = change.Cursor
		result.Step, _ = o.nextStep(change.Cursor)
		if since, holds := o.holdsAlready(change); holds {
			change.Cursor = since
		} else {
			added = append(added, change)
		}
		result.Made = append(result.Made, change)
	}
	log, err := o.Rows.extendLog(ctx, o.log, added)
	if err != nil {
		return result, err
	}
	result.Order = o.withLog(log)
	if err := result.Order.checkChangesFill(ctx, added); err != nil {
		return result, err
	}
	return result, result.Order.checkSubstitutes(ctx, added)
}

// ChangeAgain makes, at a saved run's cursor, the changes that a loader had before it loaded the state: a JSON
// list. reached is how far the loader has read since its weights, or zero. They count only if they still held there.
func (o *Order) ChangeAgain(ctx context.Context, at, reached Cursor, text string) (*Order, error) {
	made, err := decodeChanges(text)
	if err != nil || len(made) == 0 {
		return o, err
	}
	var again []Change
	listed := map[int]*exclusion{} // by source, so that an example counts once
	for _, change := range made {
		switch e := change.Exclude; {
		case e == nil:
			if o.carriesOver(change, at, reached) {
				again = append(again, change)
			}
		case e.View != nil:
			again = append(again, change)
		case listed[e.Source] == nil:
			listed[e.Source] = e
			again = append(again, change)
		default:
			listed[e.Source].Examples = append(listed[e.Source].Examples, e.Examples...)
		}
	}
	for _, e := range listed {
		slices.Sort(e.Examples)
		e.Examples = slices.Compact(e.Examples)
	}
	changed, err := o.change(ctx, at, again)
	return changed.Order, err
}
