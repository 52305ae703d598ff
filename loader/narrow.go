package loader

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/tokenfeed/tokenfeed/shards"
)

// Narrow gives, as a JSON object, the options that add a step to the rows' view. A user means the rows as
// they are now, so what depends on their filters or on their number is fixed here.
//
// The step is a [ViewStep], except that "without" has all the options of the other rows. For a mixture,
// see [Rows.narrowMixture].
func (r *Rows) Narrow(ctx context.Context, step string) (options string, err error) {
	switch {
	case r.blend != nil:
		return r.narrowMixture(ctx, step)
	case r.Options.Balanced != nil:
		return "", errBalanced
	}
	if err := checkViewSize(step); err != nil {
		return "", err
	}
	var next ViewStep
	var other struct{ Without *Options }
	if json.Unmarshal([]byte(step), &other) == nil && other.Without != nil {
		next.Without, err = r.describeOther(other.Without)
	} else {
		err = next.UnmarshalJSON([]byte(step))
	}
	earlier := r.Options.View
	switch {
	case err != nil:
	case next.Slice != "":
		next.Slice, err = r.fixSlice(ctx, next.Slice)
		if len(earlier) == 0 {
			return mustJSON(map[string]string{"split": r.Options.Split + next.Slice}), err
		}
	case next.Examples != "":
		earlier = nil
	case next.Part != nil && next.Part.Count != nil:
		next.Part.Among = r.view.count
	}
	return mustJSON(map[string]View{"view": slices.Concat(earlier, View{next})}), err
}

var errMixture = errors.New("a mixture has no splits or slices\nhint: take them of its datasets, or change its rows")

var errBalanced = errors.New("a balanced dataset draws its rows anew in each epoch, so it has no parts or slices\n" +
	"hint: narrow or split the dataset first, and call balanced last")

// stepsOf describes the examples of some rows: after their filters, or before.
func stepsOf(o *Options, filtered bool) (*otherView, error) {
	if o.Balanced != nil {
		return nil, errBalanced
	}
	other := &otherView{Split: o.Split, View: o.View}
	if filtered {
		other.Filters = new(o.filters())
	}
	return other, nil
}

// describeOther describes the examples of other rows of the split.
func (r *Rows) describeOther(o *Options) (*otherView, error) {
	if err := checkSameSplit(r.split, o.Split); err != nil {
		return nil, err
	}
	other, err := newFilterRows(r.Dataset, r.split, o.filters())
	if err != nil {
		return nil, err
	}
	// A filter that both have hides the same examples from both. It stays out of the view, or those would
	// be on both sides once it is loosened.
	f := other.newFilter()
	return stepsOf(o, f != nil && f.cacheKey() != r.newFilter().cacheKey())
}

// fixSlice turns a slice of the rows, such as "[10:-5]", into plain bounds among the view's examples.
func (r *Rows) fixSlice(ctx context.Context, slice string) (string, error) {
	if !r.Options.layout.rowPerExample {
		name, _ := cutSplitName(r.Options.Split)
		return "", fmt.Errorf("under layout=%q a dataset's length counts rows, which are made anew in each epoch "+
			"and cannot be sliced\nhint: slice its examples when you open it, as in split=\"%s[:50%%]\", or use select",
			r.Options.Layout, name)
	}
	first, end, err := applySlices(slice, r.Count())
	if err == nil && r.examples.count < r.view.count {
		// Some examples give no row, so the bounds are the places of those that give the first and the last.
		first, end, err = r.view.placesOf(ctx, &r.examples, first, end-1)
		end++
	}
	return fmt.Sprintf("[%d:%d]", first, end), err
}

// placesOf finds where two places of a filtered subset lie in this one, which it was made from.
func (s *subset) placesOf(ctx context.Context, filtered *subset, first, last int64) (int64, int64, error) {
	var reader shards.Reader
	var kept []int64
	found := [2]int64{first, last}
	if s.kept == nil {
		err := reader.Read(func() error {
			found = [2]int64{first, last}
			return filtered.resolve(&reader, found[:])
		})
		return found[0] - s.first, found[1] - s.first, err
	}
	// A filter keeps the order, and keeps all or none of an example's repeats.
	var place, matched int64
	err := s.each(ctx, s.all(), func(examples []int64, _ []shards.Extent) (err error) {
		kept, err = readList(filtered.kept, matched, min(int64(len(examples)), filtered.count-matched))
		for _, example := range examples {
			if len(kept) > 0 && kept[0] == example {
				if matched == first {
					found[0] = place
				}
				if matched == last {
					found[1] = place
				}
				kept, matched = kept[1:], matched+1
			}
			place++
		}
		return err
	})
	return found[0], found[1], err
}
