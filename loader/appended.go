package loader

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/tokenfeed/tokenfeed/internal/arrays"
	"github.com/tokenfeed/tokenfeed/shards"
)

// A Size is what an append can raise: a split's examples, and its dataset's labels and largest id.
type Size struct {
	Examples  int64
	Labels    int
	LargestID uint32
}

// Size is that of the data when the rows were opened. It is not for a mixture.
func (r *Rows) Size() Size {
	return Size{r.content.SplitExamples, r.content.LabelCount, r.Dataset.LargestID}
}

// AtSize gives a dataset as it was when the split that options name had this size, or nil if it has
// not grown from there. Only the identity of its rows tells whether an append is all that happened.
func AtSize(d *shards.Dataset, options string, size Size) *shards.Dataset {
	var o Options
	if decodeOptions(options, &o) != nil {
		return nil
	}
	name, _ := cutSplitName(o.Split)
	split, err := d.Split(cmp.Or(name, "train"))
	if err != nil {
		return nil
	}
	prefix, ok := split.Prefix(size.Examples)
	if !ok {
		return nil
	}
	then := *d
	then.Splits, then.LargestID = []*shards.Split{prefix}, min(size.LargestID, d.LargestID)
	if d.Labels != nil && size.Labels > 0 && size.Labels < d.Labels.Count {
		labels := *d.Labels
		labels.Count, labels.Names = size.Labels, labels.Names[:min(size.Labels, len(labels.Names))]
		then.Labels = &labels
	}
	if size.Examples == split.Examples() && then.Labels == d.Labels && then.LargestID == d.LargestID {
		return nil
	}
	return &then
}

// An EarlierEpoch was begun before the data was appended to, and ends on the examples that it knew.
// [Order.Resume] puts it in the schedule, so that any later call can continue that epoch.
type EarlierEpoch struct {
	knownData
	// Rows and Steps stand for this epoch in place of the order's EpochRows and EpochSteps.
	Rows  int64 `json:"rows"`
	Steps int64 `json:"steps"`
}

// knownData is what each source was when an epoch began.
type knownData struct {
	Epoch   int64     `json:"epoch"`
	Sources []content `json:"sources"`
}

// useKnownData makes one epoch keep to the data that it knew.
func (o *Order) useKnownData(ctx context.Context, known knownData) error {
	if err := within("epoch", &known.Epoch, 0, maxEpoch); err != nil {
		return err
	}
	then, err := o.Rows.beforeAppend(ctx, known.Sources)
	if err != nil {
		return err
	}
	// Sources that only later phases draw from are taken as they are now.
	saved := then.content.withSources(known.Sources)
	if differences := saved.differences(then.content); len(differences) > 0 {
		return misfit(differences)
	}
	earlier, rows, err := o.pickerFor(ctx, then)
	if err != nil {
		return err
	}
	o.earlier, o.earlierRows = earlier, then
	o.forgetPlace()
	o.Notices = append(slices.Clip(o.Notices), o.Rows.appendNotices(then)...)
	o.Schedule.BeforeAppend = &EarlierEpoch{known, rows, o.stepsOf(rows)}
	o.mostSegments, err = o.findMostSegments(ctx)
	return err
}

// beforeAppend gives the rows as they were when their sources were these, as far as an append is
// what has changed them. Examples keep their numbers, so the result's pickers pick from the present
// split. It brings the known label names up to date where names were only added.
func (r *Rows) beforeAppend(ctx context.Context, known []content) (*Rows, error) {
	sources := slices.Clone(r.sources)
	for i := range min(len(sources), len(known)) {
		now := sources[i].Rows
		if labels := now.Dataset.Labels; labels != nil && known[i].Labels == hashLabels(labels, known[i].LabelCount) {
			known[i].Labels, known[i].LabelCount = now.content.Labels, now.content.LabelCount
		}
		var err error
		if sources[i].Rows, err = now.onPrefix(ctx, known[i]); err != nil {
			return nil, err
		}
	}
	if r.content.Phases == nil {
		return sources[0].Rows, nil
	}
	then := &Rows{sources: sources}
	then.mix(r.content.Phases)
	return then, nil
}

// onPrefix applies the options anew to the known data, if the split starts with that and has more.
func (r *Rows) onPrefix(ctx context.Context, known content) (*Rows, error) {
	if known.Data == r.content.Data {
		return r, nil
	}
	prefix, ok := r.split.Prefix(known.SplitExamples)
	if !ok || prefix.Fingerprint != known.Data {
		return r, nil
	}
	return r.prefixes.get(known.SplitExamples, func() (*Rows, error) { return r.reopen(ctx, prefix, r.variant) })
}

// checkSlicesStay refuses a slice that an append has moved over the examples that were there before.
// Those that a run held out would be trained on, or those that it trained on held out.
func (r *Rows) checkSlicesStay(known []content) error {
	for i, then := range known[:min(len(known), len(r.sources))] {
		now := r.sources[i]
		count := then.SplitExamples
		if prefix, ok := now.split.Prefix(count); !ok || count == now.split.Examples() || prefix.Fingerprint != then.Data {
			continue
		}
		name, saved := cutSplitName(then.Options.Split)
		first, end, err := applySlices(saved, count)
		nowFirst, nowEnd, _ := applySlices(now.slices, now.split.Examples())
		if err != nil || first == nowFirst && end == min(nowEnd, count) {
			continue
		}
		fixed := fmt.Sprintf("%s[%d:%d]", name, first, end)
		if end == count {
			fixed = fmt.Sprintf("%s[%d:]", name, first)
		}
		return fmt.Errorf("the state does not fit this loader: %s has grown from %d to %d examples, so the slice that was %d to %d is now %d to %d, "+
			"and examples would change sides\nhint: keep the saved run's bounds with split=%q, and likewise for the part that is held out",
			now.Dataset.Path, count, now.split.Examples(), first, end, nowFirst, nowEnd, fixed)
	}
	return nil
}

// checkViewsStay refuses a view that has other examples than it had, of those that were there before an append.
func (r *Rows) checkViewsStay(ctx context.Context, then *Rows) error {
	for i, now := range r.sources {
		before := then.sources[i]
		if len(now.Options.View) == 0 || before.Rows == now.Rows {
			continue
		}
		known := before.split.Examples()
		was, err := before.view.hashBelow(ctx, known)
		is, nowErr := now.view.hashBelow(ctx, known)
		if err = cmp.Or(err, nowErr); err != nil {
			return err
		}
		if was != is {
			return fmt.Errorf("the state does not fit this loader: %s has grown from %d to %d examples, and "+
				"some of the old ones would change sides in its view\nhint: open it with split=\"%s[:%d]\" to go on "+
				"without the new ones; a test_size that is a share, not a count, lets the data grow",
				now.Dataset.Path, known, now.split.Examples(), now.split.Name, known)
		}
	}
	return nil
}

// hashBelow hashes those of the examples whose numbers are below a bound.
func (s *subset) hashBelow(ctx context.Context, bound int64) (uint64, error) {
	hash := xxh3.New()
	err := s.each(ctx, s.all(), func(examples []int64, _ []shards.Extent) error {
		_, err := hash.Write(arrays.Cast[byte](slices.DeleteFunc(examples, func(n int64) bool { return n >= bound })))
		return err
	})
	return hash.Sum64(), err
}

// pickerOf gives the picker of an epoch.
func (o *Order) pickerOf(epoch int64) picker {
	own := o.picker
	if e := o.Schedule.BeforeAppend; e != nil && e.Epoch == epoch {
		own = o.earlier
	}
	if o.stages != nil {
		return o.stageOf(epoch, own.(*mixturePicker))
	}
	return own
}

// rowsIn is the number of positions in an epoch.
func (o *Order) rowsIn(epoch int64) int64 {
	if e := o.Schedule.BeforeAppend; e != nil && e.Epoch == epoch {
		return e.Rows
	}
	return o.EpochRows
}

// carry finds the epoch in which a count from some epoch's start ends, and what is left of the count
// there. measure turns an epoch's positions into what is counted.
func (o *Order) carry(epoch, count int64, measure func(rows int64) int64) (int64, int64) {
	usual := measure(o.EpochRows)
	if e := o.Schedule.BeforeAppend; e != nil && e.Epoch >= epoch && count/usual >= e.Epoch-epoch {
		if count -= (e.Epoch - epoch) * usual; count < measure(e.Rows) {
			return e.Epoch, count
		}
		epoch, count = e.Epoch+1, count-measure(e.Rows)
	}
	return epoch + count/usual, count % usual
}
