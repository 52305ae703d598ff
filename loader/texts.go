package loader

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tokenfeed/tokenfeed/shards"
	"github.com/tokenfeed/tokenfeed/shards/format"
)

// MaxNegatives bounds the texts that a row draws from one list.
const MaxNegatives = 1024

// A text is one of the runs of ids that an example gives a batch, such as its query. Each is cut and padded apart.
type text struct {
	// name goes before the names of its keys. If it is empty, the first text has the plain keys, and another none.
	name string
	// column is the one, among the example's stored texts, that it is taken from.
	column int
	// limit is the length to which it is cut, or nil. limitName is the option that gave it.
	limit     *int64
	limitName string
	// isTarget says that its ids are the labels.
	isTarget bool
	// isStacked says that its rows follow those of the text before, in the same tensors.
	isStacked bool
	// onRequest says that its keys are made only if the keys option names them, and isShown that some key is made.
	onRequest, isShown bool
	// place makes its rows.
	place func(c *Collator, p *plan, nth int) (grid, error)
}

// taskTexts lists the texts of each task that has several. Each function gets the one text of any other task, which
// is the whole example, and makes its own from that.
var taskTexts = map[string]func(o *Options, d *shards.Dataset, whole text) ([]text, error){
	format.TaskSeq2Seq: func(o *Options, _ *shards.Dataset, source text) ([]text, error) {
		o.MaxTargetLength = cmp.Or(o.MaxTargetLength, o.MaxLength)
		target := source
		target.column, target.isTarget, target.limit, target.limitName = 1, true, o.MaxTargetLength, "max_target_length"
		return []text{source, target}, nil
	},
	format.TaskPreference: func(_ *Options, _ *shards.Dataset, chosen text) ([]text, error) {
		rejected := chosen
		rejected.column, rejected.isStacked = 1, true
		return []text{chosen, rejected}, nil
	},
	format.TaskUnpaired: func(_ *Options, _ *shards.Dataset, own text) ([]text, error) {
		mismatched := own
		mismatched.name, mismatched.onRequest, mismatched.place = "KL", true, placeMismatched
		return []text{own, mismatched}, nil
	},
	format.TaskEmbed: (*Options).namedTexts,
}

func (o *Options) resolveTexts(d *shards.Dataset) (err error) {
	if o.MaxLengths != nil && d.Texts == nil {
		return errors.New("max_length has a length for each text, and this data was not built with --texts\n" +
			"hint: give one number")
	}
	o.texts = []text{{limit: o.MaxLength, limitName: "max_length", place: placeText}}
	if list := taskTexts[d.Task]; list != nil {
		o.texts, err = list(o, d, o.texts[0])
	}
	return err
}

// namedTexts has one for each column. With the option negatives, the last column gives that many, numbered from 1.
func (o *Options) namedTexts(d *shards.Dataset, whole text) (texts []text, _ error) {
	names := d.TextColumnNames()
	for _, name := range slices.Sorted(maps.Keys(o.MaxLengths)) {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("max_length names %q, which is no text of this data\n"+
				"hint: choose from %q", name, names)
		}
	}
	for column, name := range names {
		t := whole
		t.name, t.column = name, column
		if limit, ok := o.MaxLengths[name]; ok {
			t.limit, t.limitName = &limit, fmt.Sprintf("max_length[%q]", name)
		}
		if err := within(t.limitName, t.limit, 1, MaxLength); err != nil {
			return nil, err
		}
		texts = append(texts, t)
	}
	if o.Negatives == nil {
		return texts, nil
	}
	if err := cmp.Or(within("negatives", o.Negatives, 1, MaxNegatives), o.checkNegatives(d)); err != nil {
		return nil, err
	}
	last, texts := texts[len(texts)-1], texts[:len(texts)-1]
	for nth := range *o.Negatives {
		t := last
		t.name = fmt.Sprint(last.name, "_", nth+1)
		if slices.Contains(names, t.name) {
			return nil, fmt.Errorf("a negative would have the name of the text %q\n"+
				"hint: build the data with another name for one of them, as in --texts NAME=%[1]s", t.name)
		}
		texts = append(texts, t)
	}
	return texts, nil
}

func (o *Options) checkNegatives(d *shards.Dataset) error {
	switch last := d.Texts[len(d.Texts)-1]; {
	case len(d.Texts) < 3:
		return fmt.Errorf("negatives are drawn from a third text or a later one, and this data has only %q\n"+
			"hint: leave it out, or build with --texts query,positive,negatives", d.TextColumnNames())
	case !last.List && *o.Negatives > 1:
		return fmt.Errorf("negatives is %d, and the last text, %q, holds no lists\n"+
			"hint: leave it out, or name the column of lists last in --texts", *o.Negatives, last.Name)
	}
	return nil
}

// TextNames has, for each of a row's texts, what goes before the names of its keys. It is nil unless all have names.
func (r *Rows) TextNames() (names []string) {
	for i := 0; i < len(r.Options.texts) && r.Dataset.Texts != nil; i++ {
		names = append(names, r.Options.texts[i].name)
	}
	return names
}

// needsLongLists says that an example may have too few texts for a row.
func (o *Options) needsLongLists() bool { return valueOr(o.Negatives, 0) > 1 }

// longestText is the greatest of the texts' limits, or nil if one has none.
func (o *Options) longestText() (longest *int64) {
	for i := range o.texts {
		limit := o.texts[i].limit
		if limit == nil {
			return nil
		}
		if longest == nil || *limit > *longest {
			longest = limit
		}
	}
	return longest
}
