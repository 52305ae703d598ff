package loader

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tokenfeed/tokenfeed/shards"
	"github.com/tokenfeed/tokenfeed/shards/format"
)

// The keys that other packages look for.
const (
	KeyInputIDs       = "input_ids"
	KeyLabels         = "labels"
	KeyLabel          = "label"
	KeyShiftLabels    = "shift_labels"
	KeyCompletionMask = "completion_mask"
)

const keyQueryEdges, keyKeyEdges = "cu_seq_lens_q", "cu_seq_lens_k"

// Ignore is the label of a place that has no loss.
const Ignore = -100

// A batchKey describes one tensor of a batch.
type batchKey struct {
	name string
	// applies says whether the data has the key, under a layout.
	applies func(l *layout, d *shards.Dataset, split *shards.Split) bool
	// onRequest keys are made only if the keys option names them.
	onRequest bool
	// ofEachText keys come once for each text that has a name, which goes before their own.
	ofEachText bool
	// text is the one whose rows the tensor goes with. [offeredKeys] sets it.
	text int
	// ofBatch keys describe a whole batch, so a row that is fetched by number lacks them.
	ofBatch bool
	// readsLabels has whatever holds the split's labels read before the tensor is written.
	readsLabels bool
	// reads is an attribute to read as well. The writer finds it in the collator's values, at the key's place.
	reads *shards.Attribute
	// plan shapes the tensor, which comes as int64 in the shape of the ids, and names its [writer].
	plan func(c *Collator, p *plan, t *Tensor)
}

// batchKeys are in the order in which a batch has them. Each kept column adds one after these.
var batchKeys = []batchKey{
	{
		name: KeyInputIDs, ofEachText: true,
		applies: always,
		plan:    func(c *Collator, _ *plan, t *Tensor) { c.viewIDs(t, t.grid, 0) },
	},
	{
		name: "token_type_ids",
		applies: func(_ *layout, d *shards.Dataset, split *shards.Split) bool {
			return len(d.Template.TypeIDs) > 0 && isPairs(d, split)
		},
		plan: perCell(Uint8, writeTypeIDs),
	},
	{name: "attention_mask", ofEachText: true, applies: ifRowPerExample, plan: (*Collator).planAttentionMask},
	{
		name: KeyCompletionMask, ofEachText: true, readsLabels: true,
		applies: func(_ *layout, d *shards.Dataset, _ *shards.Split) bool { return HasReplies(d) },
		plan:    perCell(Uint8, writeCompletionMask),
	},
	{
		name: KeyLabels, readsLabels: true,
		applies: func(_ *layout, d *shards.Dataset, split *shards.Split) bool {
			ownLabels := d.Task == format.TaskLM || d.Task == format.TaskMLM || d.Task == format.TaskSeq2Seq
			return ownLabels || labelField(split) != "" && !LabelIsForLoss(d)
		},
		plan: (*Collator).planLabels,
	},
	{
		name: KeyLabel, readsLabels: true,
		applies: func(_ *layout, d *shards.Dataset, split *shards.Split) bool {
			return labelField(split) != "" && LabelIsForLoss(d)
		},
		plan: (*Collator).planLabels,
	},
	{
		name: KeyShiftLabels, readsLabels: true,
		applies: func(_ *layout, d *shards.Dataset, split *shards.Split) bool {
			return d.Task == format.TaskLM && labelField(split) == ""
		},
		plan: (*Collator).planLabels,
	},

	// Together these keep attention inside each example, with every kind of attention.
	{name: "position_ids", applies: ifSegments, plan: (*Collator).planPositions},
	{name: keyQueryEdges, applies: ifSegments, ofBatch: true, plan: (*Collator).planSegmentEnds},
	{name: keyKeyEdges, applies: ifSegments, ofBatch: true, plan: (*Collator).planSegmentEnds},
	{name: "max_length_q", applies: ifSegments, ofBatch: true, plan: number(Int64, writeLongestSegment)},
	{name: "max_length_k", applies: ifSegments, ofBatch: true, plan: number(Int64, writeLongestSegment)},
	{name: "use_cache", applies: ifSegments, plan: number(Bool, writeZeros)},

	{name: "example_ids", applies: ifRowPerExample, onRequest: true, plan: perExample(Int64, Int64, writeExampleIDs)},
	{
		name: "source_ids", onRequest: true,
		applies: always,
		plan:    (*Collator).planSourceIDs,
	},
}

func always(*layout, *shards.Dataset, *shards.Split) bool                { return true }
func ifRowPerExample(l *layout, _ *shards.Dataset, _ *shards.Split) bool { return l.rowPerExample }
func ifSegments(l *layout, _ *shards.Dataset, _ *shards.Split) bool      { return l.hasSegments }

// perCell plans a tensor in the shape of the ids.
func perCell(stored Type, write writer) func(*Collator, *plan, *Tensor) {
	return func(c *Collator, _ *plan, t *Tensor) { c.own(t, stored, write) }
}

// perExample plans a vector with a value for each example or window.
func perExample(wide, stored Type, write writer) func(*Collator, *plan, *Tensor) {
	return func(c *Collator, p *plan, t *Tensor) {
		t.Type = wide
		c.ownVector(t, p.end-p.first, stored, write)
	}
}

// number plans one plain number. A row that is fetched by number gets it as a vector of one.
func number(stored Type, write writer) func(*Collator, *plan, *Tensor) {
	return func(c *Collator, _ *plan, t *Tensor) {
		t.Type = stored
		c.ownVector(t, 1, stored, write)
		if !c.byIndex {
			t.Dimensions = 0
		}
	}
}

func (c *Collator) planAttentionMask(_ *plan, t *Tensor) {
	g := t.grid
	if !c.hasFewRuns(g) {
		c.own(t, Uint8, writeAttentionMask)
		return
	}
	// Every row views the same ones.
	t.Stored, t.Offset, t.Runs, t.write = Uint8, c.reserve(g.columns), g.runsOutside(0, 0), writeOnes
}

// planSourceIDs gives each row its source. Where packed rows are joined into one, each token has its own.
func (c *Collator) planSourceIDs(p *plan, t *Tensor) {
	switch o := &c.rows.Options; {
	case !o.layout.hasSegments:
		c.ownVector(t, p.end-p.first, Uint16, writeSourceIDs)
	case o.Flatten || c.byIndex:
		c.own(t, Uint16, writeSourceOfTokens)
	default:
		c.ownVector(t, p.units, Uint16, writeSourceOfRows)
	}
}

func (c *Collator) planPositions(p *plan, t *Tensor) {
	switch g := &p.inputs; {
	case c.Compact && !c.byIndex && c.hasFewRuns(g):
		t.Segments, t.Stored, t.write = g.countSegments(), Int32, writeSegmentLengths
		t.Offset = c.reserve(t.ownSize())
	case *c.rows.Options.MaxLength <= math.MaxUint16+1:
		c.own(t, Uint16, writePositions[uint16])
	default:
		c.own(t, Int32, writePositions[int32])
	}
}

func (c *Collator) planSegmentEnds(p *plan, t *Tensor) {
	ends := 1
	if c.mostSegments > 0 {
		ends += p.units * c.mostSegments
	} else {
		ends += p.inputs.countSegments()
	}
	t.Type = Int32
	c.ownVector(t, ends, Int32, writeSegmentEnds)
}

// offeredKeys lists the keys that the data has under the options: those of each text in turn, and then the rest.
func (o *Options) offeredKeys(d *shards.Dataset, split *shards.Split) (keys []batchKey, _ error) {
	for nth, t := range o.texts {
		for _, k := range batchKeys {
			if k.ofEachText && t.name != "" && k.applies(o.layout, d, split) {
				k.name, k.text, k.onRequest = t.name+"_"+k.name, nth, t.onRequest
				keys = append(keys, k)
			}
		}
	}
	for _, k := range batchKeys {
		if k.applies(o.layout, d, split) && (!k.ofEachText || o.texts[0].name == "") {
			if k.name == KeyLabels {
				k.text = max(0, slices.IndexFunc(o.texts, func(t text) bool { return t.isTarget }))
			}
			keys = append(keys, k)
		}
	}
	if !o.layout.rowPerExample {
		return keys, nil
	}
	for _, column := range split.NumberColumns() {
		if findKey(keys, column.Name) >= 0 {
			return nil, fmt.Errorf("the kept column %q has the name of a batch key\nhint: rename it, and build again", column.Name)
		}
		keys = append(keys, keptKey(&column))
	}
	return keys, nil
}

// MayBeKey reports whether batches for a task may have a key of this name, apart from kept columns.
func MayBeKey(task, name string) bool {
	d := &shards.Dataset{Meaning: format.Meaning{Task: task}}
	return slices.ContainsFunc(batchKeys, func(k batchKey) bool {
		if k.name == KeyLabel {
			return name == KeyLabel && LabelIsForLoss(d)
		}
		return name == k.name || k.ofEachText && LabelIsForLoss(d) && strings.HasSuffix(name, "_"+k.name)
	})
}

func findKey(keys []batchKey, name string) int {
	return slices.IndexFunc(keys, func(k batchKey) bool { return k.name == name })
}

// resolveKeys checks the keys that were asked for, or chooses those that a model expects.
func (o *Options) resolveKeys(d *shards.Dataset, split *shards.Split) error {
	offered, err := o.offeredKeys(d, split)
	if err != nil {
		return err
	}
	var usual, onRequest []string
	for _, k := range offered {
		if k.onRequest {
			onRequest = append(onRequest, k.name)
		} else {
			usual = append(usual, k.name)
		}
	}
	if o.keysGiven = o.Keys != nil; !o.keysGiven {
		o.Keys = usual
	}
	names := slices.Concat(usual, onRequest)
	if d.Task == format.TaskMLM && !slices.Contains(o.Keys, KeyLabels) {
		return errors.New("masked tokens are of no use without their labels\nhint: add \"labels\" to keys")
	}
	if len(o.Keys) == 0 {
		return fmt.Errorf("keys is empty\nhint: choose from %q", names)
	}
	for _, name := range o.Keys {
		at := findKey(offered, name)
		if kept := findKept(d, name); at < 0 && kept != nil && o.layout.rowPerExample {
			return whyUnbatched(kept)
		}
		if at < 0 {
			return fmt.Errorf("this data with layout=%q has no key %q\nhint: choose from %q", o.Layout, name, names)
		}
		if findKey(o.keys, name) >= 0 {
			return fmt.Errorf("keys names %q twice", name)
		}
		o.keys = append(o.keys, offered[at])
	}
	o.texts = slices.Clone(o.texts) // a mixture starts with those of a source
	for nth := range o.texts {
		o.texts[nth].isShown = slices.ContainsFunc(o.keys, func(k batchKey) bool { return k.text == nth })
	}
	return nil
}
