package loader

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/tokenfeed/tokenfeed/shards"
	"github.com/tokenfeed/tokenfeed/shards/format"
)

// Rows are a split as a layout cuts it, or a mixture of such. They are safe for concurrent use.
type Rows struct {
	// Options are resolved: every default is filled in.
	Options Options
	// Dataset is, for a mixture, what its sources have in common.
	Dataset *shards.Dataset
	// Examples counts those that the slice, the view and the filters leave. It is 0 for windows of token
	// files that have no index.
	Examples int64
	// Tokens counts those in the slice and the view.
	Tokens   int64
	Filtered Filtered
	// Identity changes whenever any row would.
	Identity string

	variant
	padGiven bool
	blend    *blend // nil unless the rows are a mixture
	split    *shards.Split
	slices   string // as they were given
	// view is the examples before the filters, and examples those after.
	view, examples subset
	picker         picker
	content        content
	idType         Type
	label          format.Field
	masker         *masker
	// drawsTexts says that some of a row's texts are drawn from lists.
	drawsTexts bool
	// sources are those of a mixture, or else these rows alone.
	sources []source
	// sourceOf has, for each dataset of a mixture, its number among the sources.
	sourceOf []int

	sorting   sync.Mutex
	sorted    *byLength
	groups    recent[string, *sortedGroups]
	prefixes  recent[int64, *Rows] // by their split's examples
	variants  recent[variant, *Rows]
	cutCounts recent[string, int64]
	logs      changeLogs
	// segmentBounds has the room for fixed_edges under each set of OrderOptions.
	segmentBounds recent[string, int64]
	marked        recent[struct{}, []*shards.List]
	reorderings   stepCache[[]int32]
	labelCounts   stepCache[int64]
	distinctRuns  stepCache[*distinctRun]
	fillChecks    recent[string, []string]
}

// A source is some rows, and where their split lies in one that joins several.
type source struct {
	*Rows
	template                 *format.Template
	firstExample, firstToken int64
}

// Open applies options, a JSON object, to a dataset. Filters and packing scan it once, and keep
// the result in the cache.
func Open(ctx context.Context, d *shards.Dataset, options string) (*Rows, error) {
	r := &Rows{Dataset: d}
	o := &r.Options
	if err := checkViewSize(options); err != nil {
		return nil, err
	}
	if err := decodeOptions(options, o); err != nil {
		return nil, err
	}
	r.version, r.padGiven = valueOr(o.OrderVersion, latestOrder), o.PadID != nil
	name, slices := cutSplitName(o.Split)
	o.Split = cmp.Or(name, "train")
	split, err := d.Split(o.Split)
	if err != nil {
		return nil, err
	}
	if err := o.resolve(d, split); err != nil {
		return nil, err
	}
	if !o.layout.joinsExamples || o.SeparateDocuments || slices != "" || o.View != nil || o.Balanced != nil {
		if split, err = split.WithExamples(ctx); err != nil {
			return nil, err
		}
	}
	if err := d.Sign(ctx); err != nil {
		return nil, DataError{err}
	}
	if err := r.open(ctx, split, slices); err != nil {
		return nil, err
	}
	return r, nil
}

// reopen applies the same options to a split.
func (r *Rows) reopen(ctx context.Context, split *shards.Split, v variant) (*Rows, error) {
	other := &Rows{Dataset: r.Dataset, Options: r.Options, variant: v}
	other.Options.Split, _ = cutSplitName(r.Options.Split)
	return other, other.open(ctx, split, r.slices)
}

// open applies the resolved options to a split.
func (r *Rows) open(ctx context.Context, split *shards.Split, slices string) error {
	r.sources, r.slices = []source{{Rows: r, template: templateOf(r.Dataset, split)}}, slices
	r.useSplit(split)
	if err := r.layOut(ctx); err != nil {
		return err
	}
	if r.Count() == 0 && len(r.Options.View) == 0 { // a view may be empty, but gives no loader
		return r.tooSmall()
	}
	r.identify(r.describeContent())
	return nil
}

func (r *Rows) useSplit(split *shards.Split) {
	r.split, r.label, r.idType = split, labelField(split), Uint16
	if split.Wide || max(largestID(r.Dataset), *r.Options.PadID) > math.MaxUint16 {
		r.idType = Int32
	}
	if r.Dataset.Task == format.TaskMLM {
		r.masker = newMasker(r.Dataset, &r.Options, r.version)
	}
	isList := func(c format.TextColumn) bool { return c.List }
	r.drawsTexts = r.drawsTexts || slices.ContainsFunc(r.Dataset.Texts, isList)
}

// variesByEpoch says that an example's row takes random draws, which its epoch's key decides.
func (r *Rows) variesByEpoch() bool { return r.masker != nil || r.drawsTexts }

func (r *Rows) identify(c content) {
	r.content, r.Identity = c, fmt.Sprintf("%016x", xxh3.HashString(mustJSON(c)))
}

func (r *Rows) layOut(ctx context.Context) error {
	o := &r.Options
	whole := wholeSplit(r.Dataset, r.split)
	s, err := whole.sliced(ctx, r.slices)
	if err != nil {
		return err
	}
	if s.count < whole.count {
		o.Split += fmt.Sprintf("[%d:%d]", s.first, s.first+s.count)
	}
	if r.view, err = s.narrowed(ctx, whole, o.View); err != nil {
		return err
	}
	r.examples = r.view
	if r.Filtered, err = r.filter(ctx); err != nil {
		return err
	}
	r.Examples, r.Tokens = r.examples.count, int64(r.view.tokens.Length)
	if r.picker, err = o.layout.picker(ctx, r); err != nil || o.Balanced == nil {
		return err
	}
	return r.balance(ctx, o.Balanced)
}

func (r *Rows) sortedByLength(ctx context.Context) (*byLength, error) {
	r.sorting.Lock()
	defer r.sorting.Unlock()
	if r.sorted == nil {
		sorted, err := r.examples.sortByLength(ctx)
		if err != nil {
			return nil, err
		}
		r.sorted = sorted
	}
	return r.sorted, nil
}

// Count is the number of rows in the default order.
func (r *Rows) Count() int64 { return r.picker.count(false) }

// Longest is the greatest length that a row can have, or 0 where that is not known.
func (r *Rows) Longest() (longest int64) {
	if fixed := r.fixedLength(); fixed > 0 {
		return fixed
	}
	for _, s := range r.sources {
		if s.split.Longest == 0 {
			return valueOr(r.Options.MaxLength, 0)
		}
		longest = max(longest, min(int64(s.split.Longest), valueOr(s.Options.DropLongerThan, math.MaxInt64)))
	}
	return r.cutLength(longest)
}

// fixedLength is the length of every row, or 0 if it depends on the batch.
func (r *Rows) fixedLength() int64 {
	if !r.Options.layout.rowPerExample || r.Options.Padding == padToMaxLength {
		return *cmp.Or(r.Options.MaxLength, r.Options.longestText())
	}
	return 0
}

// cutLength bounds the length of the rows that an example of this length gives.
func (r *Rows) cutLength(length int64) int64 {
	return min(length, valueOr(r.Options.longestText(), length))
}

// paddedLength is the width of a batch whose longest row has this length.
func (r *Rows) paddedLength(length int64) int64 {
	if r.Options.Padding == padToMaxLength {
		return r.cutLength(math.MaxInt64)
	}
	multiple := valueOr(r.Options.PadToMultipleOf, 1)
	return roundUp(max(length, 1), multiple)
}

// rowsEach is the rows of ids that one example gives a model's input.
func (r *Rows) rowsEach() (rows int64) {
	for _, t := range r.Options.texts {
		if !t.isTarget && !t.onRequest {
			rows++
		}
	}
	return rows
}

func (r *Rows) tooSmall() error {
	if len(r.Options.View) > 0 && r.Examples == 0 {
		return fmt.Errorf("this view of the split %q is empty, so it gives no batch\nhint: check its condition", r.Options.Split)
	}
	return fmt.Errorf("split %q is too small for one row: it has %d tokens, and a row takes max_length + 1, which is %d\nhint: lower max_length, or add data",
		r.Options.Split, r.Tokens, valueOr(r.Options.MaxLength, 0)+1)
}
