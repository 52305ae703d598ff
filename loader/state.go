package loader

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/tokenfeed/tokenfeed/shards"
	"github.com/tokenfeed/tokenfeed/shards/format"
)

const stateVersion = 1

// content is all that decides the rows. Saved states hold it, so its hashes never change.
type content struct {
	Data      string     `json:"data,omitzero"`
	Examples  int64      `json:"examples,omitzero"`
	Tokens    int64      `json:"tokens,omitzero"`
	Tokenizer string     `json:"tokenizer,omitzero"`
	Labels    string     `json:"labels,omitzero"`
	Options   RowOptions `json:"options,omitzero"`
	// View is the hash of a view's list of examples.
	View    string `json:"view,omitzero"`
	Balance string `json:"balance,omitzero"`
	// These two tell, after an append, which part of the split and of the label names was known.
	SplitExamples int64 `json:"split_examples,omitzero"`
	LabelCount    int   `json:"label_count,omitzero"`
	// A mixture has these two alone. Each phase has the rows that it draws from each source.
	Sources []content `json:"sources,omitzero"`
	Phases  [][]int64 `json:"phases,omitzero"`
}

type state struct {
	Version int `json:"version"`
	// OrderVersion is absent for the first.
	OrderVersion *int64 `json:"order_version,omitempty"`
	content
	// TokenFiles has, by their source's number, what tells other tools' files from changed ones.
	TokenFiles map[int]shards.Signature `json:"token_files,omitempty"`
	savedOrder
	Seed uint64 `json:"seed"`
	Cursor
	BeforeAppend *knownData `json:"before_append,omitempty"`
	Changes      []Change   `json:"changes,omitempty"`
	Paces        []Pace     `json:"paces,omitempty"`
	// Views has, by their source's number, the options behind the content's hashes. They serve to open the data again.
	Views map[int]savedView `json:"views,omitempty"`
}

type savedView struct {
	View    View     `json:"view,omitempty"`
	Balance *Balance `json:"balance,omitempty"`
}

type savedOrder struct {
	OrderOptions
	// DropLast is set only where it changes the order.
	DropLast bool `json:"drop_last,omitempty"`
	// StepRows is likewise. It counts the rows of all ranks in an optimizer step.
	StepRows int64 `json:"step_rows,omitempty"`
}

func (s *Schedule) saved() savedOrder {
	saved := savedOrder{OrderOptions: s.OrderOptions, DropLast: s.turnsLastGroup()}
	if s.stepRule() != "" {
		saved.StepRows = s.stepRows()
	}
	return saved
}

func (r *Rows) describeContent() content {
	c := content{Data: r.split.Fingerprint, Examples: r.Examples, Tokens: r.Tokens, SplitExamples: r.split.Examples(), Options: r.Options.RowOptions}
	c.View = r.view.hash
	if balanced, ok := r.picker.(*balancedPicker); ok {
		c.Balance = balanced.name
	}
	if tokenizer := r.Dataset.Tokenizer; tokenizer != nil {
		c.Tokenizer = tokenizer.Hash
	}
	if labels := r.Dataset.Labels; labels != nil {
		c.Labels, c.LabelCount = hashLabels(labels, labels.Count), labels.Count
	}
	return c
}

// hashLabels names the first count of the labels.
func hashLabels(labels *format.Labels, count int) string {
	count = min(max(count, 0), labels.Count)
	hash := xxh3.New()
	fmt.Fprintf(hash, "%s %d\x00%s", labels.Type, count, strings.Join(labels.Names[:min(count, len(labels.Names))], "\x00"))
	return fmt.Sprintf("%016x", hash.Sum64())
}

// ofSources has the content of each of a mixture's sources, or else this one alone.
func (c content) ofSources() []content {
	if c.Sources == nil {
		return []content{c}
	}
	return c.Sources
}

// withSources replaces the first few of what ofSources gives.
func (c content) withSources(sources []content) content {
	all := slices.Clone(c.ofSources())
	if copy(all, sources); c.Sources == nil {
		return all[0]
	}
	c.Sources = all
	return c
}

// State is the JSON that restores a run at a cursor, on any world size and batch size. A client
// may advance its epoch and position.
func (o *Order) State(at Cursor) string {
	s := state{Version: stateVersion, content: o.Rows.content, savedOrder: o.Schedule.saved(), Seed: *o.Schedule.Seed, Cursor: at}
	if o.Rows.version > firstOrder {
		s.OrderVersion = &o.Rows.version
	}
	s.Changes, _ = decodeChanges(o.log.text)
	s.Paces, s.TokenFiles, s.Views = o.paces(), map[int]shards.Signature{}, map[int]savedView{}
	for i, source := range o.Rows.sources {
		if own := &source.Options; len(own.View) > 0 || own.Balanced != nil {
			s.Views[i] = savedView{own.View, own.Balanced}
		}
		if source.Dataset.IsForeign() {
			s.TokenFiles[i] = source.Dataset.Signature()
		}
	}
	if earlier := o.Schedule.BeforeAppend; earlier != nil {
		s.BeforeAppend = &earlier.knownData
	}
	return mustJSON(s)
}

// Resume checks that a state belongs to these rows, and returns the order that continues it and
// its cursor. The state's seed stands in for one that was not given. If the data has been
// appended to, the state's epoch ends on the examples that it knew.
func (o *Order) Resume(ctx context.Context, text string) (*Order, Cursor, error) {
	saved, err := decodeState(text)
	if err != nil {
		return nil, Cursor{}, err
	}
	asked, version := o.asked, valueOr(saved.OrderVersion, firstOrder)
	asked.Seed, asked.OrderVersion, asked.BeforeAppend = cmp.Or(asked.Seed, &saved.Seed), cmp.Or(asked.OrderVersion, o.Rows.Options.OrderVersion, &version), nil
	restored, at, err := o.Rows.resume(ctx, asked, saved)
	if err != nil && len(o.Rows.sourceOf) > len(o.Rows.sources) {
		// Datasets that are equal now may have been sources of their own in the saved run.
		asked.SourcesApart = true
		if apart, at, err := o.Rows.resume(ctx, asked, saved); err == nil {
			return apart, at, nil
		}
	}
	return restored, at, err
}

func decodeState(text string) (saved state, _ error) {
	var required struct{ Version, Epoch, Position *int64 }
	_ = json.Unmarshal([]byte(text), &required)
	if version := valueOr(required.Version, 0); version > stateVersion {
		return saved, fmt.Errorf("the state has version %d, and this tokenfeed reads up to version %d\nhint: upgrade tokenfeed", version, stateVersion)
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&saved); err != nil {
		return saved, fmt.Errorf("this is not a state that this tokenfeed can read: %w\nhint: pass what state_dict() returned", err)
	}
	if required.Version == nil || required.Epoch == nil || required.Position == nil {
		return saved, fmt.Errorf("the state lacks its version, epoch or position\nhint: pass what state_dict() returned")
	}
	version := valueOr(saved.OrderVersion, firstOrder)
	if version > latestOrder {
		return saved, fmt.Errorf("the state's order has version %d, and this tokenfeed knows up to version %d\nhint: upgrade tokenfeed", version, latestOrder)
	}
	return saved, nil
}

func (r *Rows) resume(ctx context.Context, asked askedSchedule, saved state) (*Order, Cursor, error) {
	restored, err := r.order(ctx, asked)
	if err != nil {
		return nil, Cursor{}, err
	}
	// The order within a balanced step depends on all its rows, and those may lie in a phase that has not begun.
	sameData, savedAt := saved.drawsAs(restored.Rows.content), saved.Cursor
	if err := cmp.Or(restored.checkStepRows(saved), saved.alignTo(restored.Rows.content)); err != nil {
		return nil, Cursor{}, err
	}
	appended, err := restored.continueFrom(ctx, saved)
	if err != nil {
		return nil, Cursor{}, err
	}
	at, err := restored.Seek(saved.Cursor, 0)
	if err != nil {
		return nil, Cursor{}, err
	}
	var step *int64
	if asked.FirstStep != nil {
		step = &asked.FirstStep.Step
	}
	if err := restored.continuePaces(saved.Paces, saved.Cursor, step, appended); err != nil {
		return nil, Cursor{}, err
	}
	err = cmp.Or(restored.checkBalancedStep(saved.Paces, savedAt, sameData), restored.checkStepsStay(saved.Paces))
	if err != nil {
		return nil, Cursor{}, err
	}
	restored, err = restored.WithChanges(ctx, strings.TrimPrefix(mustJSON(saved.Changes), "null"))
	return restored, at, err
}

// checkTokenFiles compares what a fingerprint of other tools' files has not sampled.
func (r *Rows) checkTokenFiles(ctx context.Context, saved map[int]shards.Signature) error {
	for i, source := range r.sources {
		if signature, ok := saved[i]; ok {
			if err := source.Dataset.CheckSignature(ctx, signature, source.Options.TrustCopy); err != nil {
				return fmt.Errorf("the state does not fit this loader: %w", err)
			}
		}
	}
	return nil
}

// continueFrom checks a state against the data as that knew it, and keeps an unfinished epoch to that. It
// reports whether the data has grown since.
func (o *Order) continueFrom(ctx context.Context, saved state) (appended bool, _ error) {
	known := saved.ofSources()
	if err := o.Rows.checkSlicesStay(known); err != nil {
		return false, err
	}
	then, err := o.Rows.beforeAppend(ctx, known)
	if err != nil {
		return false, err
	}
	saved.content = saved.withSources(known)
	if differences := o.differences(saved, then.content); len(differences) > 0 {
		return false, misfit(differences)
	}
	if err := o.Rows.checkViewsStay(ctx, then); err != nil {
		return false, err
	}
	if err := o.Rows.checkTokenFiles(ctx, saved.TokenFiles); err != nil {
		return false, err
	}
	appended = then.Identity != o.Rows.Identity
	switch earlier := saved.BeforeAppend; {
	case earlier != nil && earlier.Epoch == saved.Epoch:
		err = o.useKnownData(ctx, *earlier)
	case appended && saved.Position > 0:
		err = o.useKnownData(ctx, knownData{saved.Epoch, known})
	case earlier != nil && earlier.Epoch > saved.Epoch:
		err = o.useKnownData(ctx, *earlier)
	}
	return appended, err
}

func misfit(differences []string) error {
	return fmt.Errorf("the state does not fit this loader: %s\nhint: resume with the data and options of the saved run, or start afresh without the state",
		strings.Join(differences, "; "))
}

const wasAndIs = "%s was %v and is now %v"

func (o *Order) differences(saved state, data content) []string {
	// Between epochs, no position depends on how the last one was cut into batches.
	now := o.Schedule.saved()
	if saved.Position == 0 {
		saved.MaxTokens, saved.GroupByLength, saved.DropLast = now.MaxTokens, now.GroupByLength, now.DropLast
		saved.NoDuplicates, saved.OneSource, saved.StepRows = now.NoDuplicates, now.OneSource, now.StepRows
		// A mixture's sources are in the middle of their own epochs.
		if saved.shuffled() && now.shuffled() && saved.Sources == nil {
			saved.savedOrder = now
		}
	}
	found := append(saved.differences(data), differentOptions(saved.savedOrder, now, wasAndIs)...)
	if version := valueOr(saved.OrderVersion, firstOrder); version != o.Rows.version {
		found = append(found, fmt.Sprintf(wasAndIs, "order_version", version, o.Rows.version))
	}
	if saved.Seed != *o.Schedule.Seed {
		found = append(found, fmt.Sprintf(wasAndIs, "seed", saved.Seed, *o.Schedule.Seed))
	}
	return found
}

func (c content) differences(now content) (found []string) {
	differ := func(what string, then, now any) {
		if then != now {
			found = append(found, fmt.Sprintf(wasAndIs, what, then, now))
		}
	}
	if differ("the number of mixed sources", len(c.Sources), len(now.Sources)); len(found) > 0 {
		return found
	}
	leader := leaderOf(c.Sources, func(s content) bool { return s.Tokenizer != "" })
	for i, source := range c.Sources {
		if i != leader {
			source.Options.PadID = now.Sources[i].Options.PadID // the leader's pads every row
		}
		for _, difference := range source.differences(now.Sources[i]) {
			found = append(found, fmt.Sprintf("in source %d, %s", i, difference))
		}
	}
	amount := func(c content) string {
		if c.Examples == 0 { // plain windows of token files do not look for them
			return fmt.Sprintf("%d tokens (fingerprint %q)", c.Tokens, c.Data)
		}
		return fmt.Sprintf("%d examples of %d tokens (fingerprint %q)", c.Examples, c.Tokens, c.Data)
	}
	differ("the view", cmp.Or(c.View, "all examples"), cmp.Or(now.View, "all examples"))
	differ("the balanced view", cmp.Or(c.Balance, "none"), cmp.Or(now.Balance, "none"))
	differ("the data", amount(c), amount(now))
	differ("the tokenizer", fmt.Sprintf("%q", c.Tokenizer), fmt.Sprintf("%q", now.Tokenizer))
	differ("the hash of the label names", fmt.Sprintf("%q", c.Labels), fmt.Sprintf("%q", now.Labels))
	return append(found, differentOptions(c.Options, now.Options, wasAndIs)...)
}

// differentOptions formats the name and both values of each option in which two structs differ.
func differentOptions(a, b any, format string) (found []string) {
	first, second := optionValues(a), optionValues(b)
	names := maps.Clone(first)
	maps.Copy(names, second)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if x, y := cmp.Or(string(first[name]), "not set"), cmp.Or(string(second[name]), "not set"); x != y {
			found = append(found, fmt.Sprintf(format, name, x, y))
		}
	}
	return found
}
