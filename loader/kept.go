package loader

import (
	"fmt"
	"math"
	"slices"

	"github.com/tokenfeed/tokenfeed/internal/arrays"
	"github.com/tokenfeed/tokenfeed/loader/condition"
	"github.com/tokenfeed/tokenfeed/shards"
	"github.com/tokenfeed/tokenfeed/shards/format"
)

// keptKey is the key of a kept column, which is one of the split's [shards.Split.NumberColumns].
func keptKey(column *shards.Attribute) batchKey {
	kind := Float32
	if column.Kind == shards.Integer {
		kind = Int64
	}
	return batchKey{name: column.Name, reads: column, plan: perExample(kind, kind, writeKept)}
}

func writeKept(c *Collator, p *plan, t *Tensor, dst []byte) error {
	if c.SkipsKept {
		return nil
	}
	values := &c.values[findKey(c.rows.Options.keys, t.Key)]
	if len(values.Missing) > 0 {
		if at := slices.Index(values.Missing[p.first:p.end], true); at >= 0 {
			d, example := c.exampleOf(p.first + at)
			return RequestError{fmt.Errorf("example %d of %s has no value in the kept column %q\n"+
				"hint: leave such examples out, as with dataset.where(%q), or leave the column out with keys",
				example, d.Path, t.Key, hasValue(shards.AttributeName(&d.Meaning, t.Key)))}
		}
	}
	if t.Type == Int64 {
		copy(arrays.Cast[int64](dst), values.Integers[p.first:p.end])
		return nil
	}
	out := arrays.Cast[float32](dst)
	for i, value := range values.Reals[p.first:p.end] {
		out[i] = float32(value)
		if math.Abs(value) <= 1<<24 {
			continue
		}
		// In a mixture, one source's integers may share a tensor with another's fractions.
		d, example := c.exampleOf(p.first + i)
		changed := float64(out[i]) != value || math.Abs(value) >= format.MaxExact // value may lack the last bits
		if changed && findKept(d, t.Key).Whole {
			return RequestError{fmt.Errorf("the kept column %q is float32 in the mixture, which would change "+
				"the integer of example %d of %s\nhint: leave the column out with keys", t.Key, example, d.Path)}
		}
	}
	return nil
}

// hasValue is the condition that leaves out the examples which lack a column's value.
func hasValue(column string) string { return condition.Spell(column) + " is not None" }

// exampleOf returns an item's dataset, and its number there.
func (c *Collator) exampleOf(item int) (*shards.Dataset, int64) {
	source := &c.rows.sources[c.source(item)]
	return source.Dataset, c.examples[item] - source.firstExample
}

// findKept returns nil if the dataset has no such column.
func findKept(d *shards.Dataset, name string) *format.KeptColumn {
	if i := slices.IndexFunc(d.Kept, func(c format.KeptColumn) bool { return c.Name == name }); i >= 0 {
		return &d.Kept[i]
	}
	return nil
}

// whyUnbatched explains a kept column that is not among a split's keys.
func whyUnbatched(column *format.KeptColumn) error {
	reason := "has no value in this split"
	switch {
	case column.IsText():
		reason = "is text, which a batch cannot hold"
	case column.Unbatched:
		reason = "has fractions, which need float32, and numbers that float32 would change"
	}
	return fmt.Errorf("the kept column %q %s\n"+
		"hint: add \"example_ids\" to keys, and look the values up with dataset.column", column.Name, reason)
}

// ownKeys lists the keys that are not kept columns.
func (o *Options) ownKeys() (names []string) {
	for _, k := range o.keys {
		if k.reads == nil {
			names = append(names, k.name)
		}
	}
	return names
}

// KeptKeys lists the keys that are kept columns.
func (r *Rows) KeptKeys() []string {
	own := r.Options.ownKeys()
	return slices.DeleteFunc(slices.Clone(r.Options.Keys), func(name string) bool { return slices.Contains(own, name) })
}

// resolveMixedKeys gives a mixture the keys that its sources name, or else those that they all have.
func (r *Rows) resolveMixedKeys(sources []*Rows) error {
	o := &r.Options
	o.Keys, o.keys = nil, nil
	for i, s := range sources {
		if !s.Options.keysGiven {
			continue
		}
		if o.Keys != nil && !slices.Equal(o.Keys, s.Options.Keys) {
			return fmt.Errorf("keys is %q in source %d, and %q in an earlier one\n"+
				"hint: open both with the same options", s.Options.Keys, i, o.Keys)
		}
		o.Keys = s.Options.Keys
	}
	shared := r.split.NumberColumns()
	for _, name := range o.Keys {
		if shards.LookUpAttribute(shared, name) == nil && !MayBeKey(r.Dataset.Task, name) {
			return fmt.Errorf("keys names the kept column %q, which not every source has as numbers\n"+
				"hint: leave it out, or keep it in every build", name)
		}
	}
	return o.resolveKeys(r.Dataset, r.split)
}
