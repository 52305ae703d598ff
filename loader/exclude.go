package loader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tokenfeed/tokenfeed/shards"
)

// An exclusion names examples of a source's split: by their numbers, or by a view that can be made again. It
// applies to every source that has the same data.
type exclusion struct {
	Source   int        `json:"source"`
	Examples []int64    `json:"examples,omitempty"`
	View     *otherView `json:"view,omitempty"`
	// Hash is that of the view's examples, when the split had Among. The same steps may later give others,
	// since a condition can name files, and a slice can count from the end.
	Hash  string `json:"hash,omitempty"`
	Among int64  `json:"among,omitempty"`
}

// An ExampleSet is some of a run's examples: those of a view, or else each of Numbers in the source of the same index.
// A source of -1 is the only one.
type ExampleSet struct {
	View             *Rows
	Sources, Numbers []int64
}

// Exclude leaves examples out of a run, from the next step after a cursor on.
func (o *Order) Exclude(ctx context.Context, at Cursor, examples ExampleSet) (Changed, error) {
	named, err := o.Rows.name(ctx, examples)
	if err != nil {
		return Changed{}, err
	}
	var changes []Change
	for _, e := range named {
		if e.View != nil {
			if e.Hash, e.Among, err = o.Rows.sources[e.Source].hashView(ctx, e.View, math.MaxInt64); err != nil {
				return Changed{}, err
			}
		}
		changes = append(changes, Change{Exclude: &e})
	}
	return o.change(ctx, at, changes)
}

// hashView hashes those of a view's examples that are among the split's first ones, and says how many of those
// first ones there are.
func (r *Rows) hashView(ctx context.Context, view *otherView, among int64) (string, int64, error) {
	whole, err := r.whole(ctx)
	if err != nil {
		return "", 0, err
	}
	s, err := whole.view(ctx, view)
	if err != nil {
		return "", 0, err
	}
	hash, err := s.hashBelow(ctx, among)
	return fmt.Sprintf("%016x", hash), min(among, whole.count), err
}

// checkView refuses a saved exclusion whose view has other examples now.
func (r *Rows) checkView(ctx context.Context, e *exclusion) error {
	hash, among, err := r.hashView(ctx, e.View, e.Among)
	if err == nil && among == e.Among && hash != e.Hash {
		return fmt.Errorf("the run excludes the view %.300s, which now gives other examples of %s\n"+
			"hint: resume on the dataset as it was built then, with the same names of files", mustJSON(e.View), r.Dataset.Path)
	}
	return err
}

// dataOf has, for each source, the first that has the same data.
func (r *Rows) dataOf() []int {
	firsts, dataOf := map[string]int{}, make([]int, len(r.sources))
	for i, s := range r.sources {
		key := s.Dataset.CacheKey(s.split)
		if _, seen := firsts[key]; !seen {
			firsts[key] = i
		}
		dataOf[i] = firsts[key]
	}
	return dataOf
}

// whole is all the examples of the rows' split, which windows of token files may not have looked for yet.
func (r *Rows) whole(ctx context.Context) (subset, error) {
	split, err := r.split.WithExamples(ctx)
	if err != nil {
		return subset{}, err
	}
	return wholeSplit(r.Dataset, split), nil
}

// name gives examples in the form in which a state keeps them.
func (r *Rows) name(ctx context.Context, examples ExampleSet) (named []exclusion, err error) {
	if examples.View != nil {
		for _, view := range examples.View.sources {
			own, err := r.nameView(ctx, view.Rows)
			if err != nil {
				return nil, err
			}
			named = append(named, own...)
		}
		return named, nil
	}
	if len(examples.Sources) != len(examples.Numbers) {
		return nil, errors.New("each example needs a source")
	}
	dataOf, byData := r.dataOf(), map[int][]int64{}
	for i, source := range examples.Sources {
		if source == -1 && slices.Max(dataOf) > 0 {
			return nil, errors.New("a record names no source, and the mixture's sources have different data\n" +
				"hint: give records of the loader or of the mixture, or a view of one of its datasets")
		}
		if err := within("source", &source, -1, int64(len(dataOf))-1); err != nil {
			return nil, err
		}
		data := dataOf[max(source, 0)]
		byData[data] = append(byData[data], examples.Numbers[i])
	}
	for source, s := range r.sources {
		numbers := slices.Compact(slices.Sorted(slices.Values(byData[source])))
		if len(numbers) == 0 {
			continue
		}
		whole, err := s.whole(ctx)
		last := whole.count - 1
		if err = cmp.Or(err, within("example", &numbers[0], 0, last), within("example", &numbers[len(numbers)-1], 0, last)); err != nil {
			return nil, err
		}
		named = append(named, exclusion{Source: source, Examples: numbers})
	}
	return named, nil
}

func (r *Rows) nameView(ctx context.Context, view *Rows) (named []exclusion, _ error) {
	steps, err := stepsOf(&view.Options, view.Filtered != Filtered{})
	if err != nil {
		return nil, err
	}
	isUsed := false
	for source, first := range r.dataOf() {
		s := r.sources[source]
		if first != source || !sharesExamples(s.Rows, view) {
			continue
		}
		isUsed = true
		e := exclusion{Source: source, View: steps}
		// The steps must give the same examples from the source's own columns, now and in a later run.
		if sameColumns := s.Dataset.Path == view.Dataset.Path; !sameColumns || !steps.View.standsAlone() {
			if e.Examples, err = view.listExamples(ctx, steps); err != nil {
				return nil, err
			}
			e.View = nil
		}
		if e.View != nil || len(e.Examples) > 0 {
			named = append(named, e)
		}
	}
	if !isUsed {
		return nil, fmt.Errorf("the loader does not read the split %q of %s\nhint: give a view of the data that it reads",
			view.split.Name, view.Dataset.Path)
	}
	return named, nil
}

// sharesExamples reports whether two splits are the same, but for what was appended to one.
func sharesExamples(a, b *Rows) bool {
	if a.split.Examples() < b.split.Examples() {
		a, b = b, a
	}
	if prefix, ok := a.split.Prefix(b.split.Examples()); ok {
		return prefix.Fingerprint == b.split.Fingerprint
	}
	return a.Dataset.CacheKey(a.split) == b.Dataset.CacheKey(b.split)
}

// standsAlone reports whether the steps name nothing that a client had to send.
func (v View) standsAlone() bool {
	return !slices.ContainsFunc(v, func(step ViewStep) bool {
		if step.Without != nil {
			return !step.Without.View.standsAlone()
		}
		return step.Where == nil && step.MixedWhere == nil && step.Slice == "" && step.Part == nil
	})
}

// listExamples gives a view's examples in order of their numbers.
func (r *Rows) listExamples(ctx context.Context, view *otherView) (numbers []int64, _ error) {
	whole, err := r.whole(ctx)
	if err != nil {
		return nil, err
	}
	s, err := whole.view(ctx, view)
	if err != nil {
		return nil, err
	}
	if s.count > MaxListedExamples {
		return nil, errTooManyListed
	}
	err = s.each(ctx, s.all(), func(examples []int64, _ []shards.Extent) error {
		numbers = append(numbers, examples...)
		return nil
	})
	slices.Sort(numbers)
	return slices.Compact(numbers), err
}

var errTooManyListed = fmt.Errorf("at most %d examples can be listed one by one, in all of a run's exclusions\n"+
	"hint: describe them with where, which has no limit", MaxListedExamples)

// newPart gives what a change excludes that is not excluded by its place already, or nil.
func (log *changeLog) newPart(ctx context.Context, r *Rows, change Change) (*exclusion, error) {
	e := change.Exclude
	if log.excluded == nil || e.Source < 0 || e.Source >= len(log.excluded) || log.excluded[e.Source] == nil {
		return e, nil
	}
	old, source := log.excluded[e.Source], r.sources[e.Source]
	if e.View != nil {
		if since, known := old.views[mustJSON(e.View)]; known && !change.before(since) {
			return nil, nil
		}
		return e, nil
	}
	whole, err := source.whole(ctx)
	if err != nil {
		return nil, err
	}
	part := &exclusion{Source: e.Source}
	err = whole.eachNamed(ctx, e, func(examples []int64, extents []shards.Extent) error {
		for i, example := range examples {
			want := source.unitsOf(example, extents[i])
			at := old.search(want.first)
			isKnown := at < len(old.ranges) && old.ranges[at].run == want && !change.before(old.ranges[at].since)
			if !isKnown && want.first < want.end {
				part.Examples = append(part.Examples, example)
			}
		}
		return nil
	})
	if len(part.Examples) == 0 {
		return nil, err
	}
	return part, err
}

func (log *changeLog) addExclusions(ctx context.Context, r *Rows, changes []Change) error {
	if len(changes) == 0 {
		return nil
	}
	if !r.Options.hasLabels() && !r.Options.layout.rowPerExample {
		return errors.New("an excluded example becomes pad ids with no label, and these batches have no labels to say so\n" +
			"hint: add \"labels\" or \"shift_labels\" to keys, and compute the loss from those")
	}
	dataOf, byData := r.dataOf(), map[int][]Change{}
	for _, change := range changes {
		e := change.Exclude
		if e.Source >= len(dataOf) {
			return errLacksSources(e.Source+1, len(dataOf))
		}
		if log.listed += len(e.Examples); e.View != nil {
			log.views++
		}
		switch {
		case e.Source < 0 || (e.View == nil) == (e.Examples == nil) || e.View != nil && !e.View.View.standsAlone():
			return errors.New("an exclusion needs a source, and either examples or a view")
		case log.listed > MaxListedExamples:
			return errTooManyListed
		case log.views > MaxExcludedViews:
			return fmt.Errorf("a run may exclude %d views\nhint: join their conditions with or", MaxExcludedViews)
		}
		byData[dataOf[e.Source]] = append(byData[dataOf[e.Source]], change)
	}
	excluded := make([]*exclusions, len(dataOf))
	copy(excluded, log.excluded)
	for source, data := range dataOf {
		if data != source {
			excluded[source] = excluded[data]
		} else if own := byData[data]; own != nil {
			var err error
			if excluded[source], err = excluded[source].with(ctx, r.sources[source].Rows, own); err != nil {
				return err
			}
		}
	}
	log.excluded = excluded
	return nil
}
