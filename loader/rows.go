package loader

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/zeebo/xxh3"

	"github.com/tokenfeed/tokenfeed/shards"
)

// Rows are a split as a layout cuts it. They are safe for concurrent use.
type Rows struct {
	// Options are resolved: every default is filled in.
	Options Options
	Dataset *shards.Dataset
	// Examples counts those in the slice. It is 0 for token files whose examples were not needed.
	Examples int64
	Tokens   int64
	// Identity changes whenever any row would.
	Identity string

	split   *shards.Split
	layout  layout
	content content
	idType  Type
	label   shards.Field
}

// A layout turns examples into rows.
type layout interface {
	// count is the number of rows in an epoch.
	count(shuffled bool) int64
	// pick adds these rows of an epoch to p.
	pick(p *picks, numbers []int64, epoch *epoch)
}

// Open applies options, a JSON object, to a dataset.
func Open(ctx context.Context, d *shards.Dataset, options string) (*Rows, error) {
	r := &Rows{Dataset: d}
	o := &r.Options
	if err := decodeOptions(options, o); err != nil {
		return nil, err
	}
	name, slices := cutSplitName(o.Split)
	o.Split = cmp.Or(name, "train")
	split, err := d.Split(o.Split)
	if err != nil {
		return nil, err
	}
	if err := o.resolve(d, split); err != nil {
		return nil, err
	}
	if o.Layout != layoutWindow || slices != "" {
		if split, err = split.WithExamples(ctx); err != nil {
			return nil, err
		}
	}
	r.split, r.label, r.idType = split, labelField(split), Uint16
	if split.Wide || *o.PadID > math.MaxUint16 {
		r.idType = Int32
	}
	first, firstToken, err := r.applySlices(slices)
	if err != nil {
		return nil, err
	}
	if o.Layout == layoutWindow {
		r.layout = &windowLayout{first: firstToken, tokens: r.Tokens, length: *o.MaxLength}
	} else {
		r.layout = &padLayout{first: first, examples: r.Examples}
	}
	if r.Count() == 0 {
		return nil, r.tooSmall()
	}
	r.content = r.describeContent()
	r.Identity = hashText(mustJSON(r.content))
	return r, nil
}

// applySlices sets the counts of examples and tokens, and returns the first of each.
func (r *Rows) applySlices(slices string) (first, firstToken int64, err error) {
	r.Examples, r.Tokens = r.split.Examples(), r.split.Tokens()
	if slices == "" {
		return 0, 0, nil
	}
	first, end, err := applySlices(slices, r.Examples)
	if err != nil || end-first == r.Examples {
		return 0, 0, err
	}
	var reader shards.Reader
	var edges [2]shards.Extent
	err = reader.Read(func() error { return reader.Extents(r.split, []int64{first, end - 1}, edges[:]) })
	r.Examples, r.Tokens = end-first, edges[1].Start+int64(edges[1].Length)-edges[0].Start
	r.Options.Split += fmt.Sprintf("[%d:%d]", first, end)
	return first, edges[0].Start, err
}

// Count is the number of rows in the unshuffled order.
func (r *Rows) Count() int64 { return r.layout.count(false) }

// Longest is the greatest length that a row can have, or 0 where that is not known.
func (r *Rows) Longest() int64 {
	longest := int64(r.split.Longest)
	if limit := r.Options.MaxLength; limit != nil && (r.fixedLength() > 0 || longest == 0 || longest > *limit) {
		return *limit
	}
	return longest
}

// fixedLength is the length of every row, or 0 if it depends on the batch.
func (r *Rows) fixedLength() int64 {
	if r.Options.Layout != layoutPad || r.Options.Padding == padToMaxLength {
		return *r.Options.MaxLength
	}
	return 0
}

func (r *Rows) tooSmall() error {
	return fmt.Errorf("split %q is too small for one row: it has %d tokens, and a row takes max_length + 1, which is %d\nhint: lower max_length, or add data",
		r.Options.Split, r.Tokens, valueOr(r.Options.MaxLength, 0)+1)
}

func hashText(text string) string { return fmt.Sprintf("%016x", xxh3.HashString(text)) }
