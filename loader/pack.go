package loader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/tokenfeed/tokenfeed/shards"
	"github.com/tokenfeed/tokenfeed/shards/format"
)

// The ways to pack.
const (
	packingBestFit = "best_fit"
	packingSpread  = "spread"
)

// packLayout fills each row with as many whole examples as fit.
var packLayout = layout{
	name:        "pack",
	options:     []string{"packing", "flatten", "fixed_edges", "drop_shorter_than", "drop_longer_than"},
	hasSegments: true,
	resolve: func(o *Options, d *shards.Dataset, split *shards.Split) error {
		if o.Flatten && o.FixedEdges {
			return errors.New("flatten gives each batch a length of its own, so fixed_edges cannot give it one shape\n" +
				"hint: leave one of them out")
		}
		return cmp.Or(o.checkSharedRows(d, split), choose("packing", &o.Packing, packingBestFit, packingSpread))
	},
	picker: func(ctx context.Context, r *Rows) (picker, error) { return r.cachePacking(ctx) },
	blockPicker: func(ctx context.Context, r *Rows, size blockSize) (picker, error) {
		b := newBlocks(r.Examples, r.Tokens, size)
		if b.groups == 1 {
			return oneGroup{r.picker, &r.examples}, nil
		}
		name := fmt.Sprint("pack ", *r.Options.MaxLength, r.Options.Packing, r.HasLossMask(), r.bareLength())
		return r.inGroups(ctx, b, name, func(sorted *byLength) (picker, error) { return r.newPackPicker(sorted), nil })
	},
	groupPickers: func(ctx context.Context, r *Rows, examples *subset, groups []run) (pickers []picker, _ error) {
		parts, err := examples.sortParts(ctx, examples.key+" each by length 1", int64(len(groups)),
			func(group int64) []run { return groups[group:][:1] })
		for group := 0; group < len(groups) && err == nil; group++ {
			var sorted *byLength
			sorted, err = parts.read(int64(group))
			pickers = append(pickers, r.newPackPicker(sorted))
		}
		return pickers, err
	},
	place: (*Collator).placePacked,
	costs: func(e *estimate) []Cost {
		if !e.isText || len(e.histogram) == 0 {
			return nil
		}
		classes := newPackItems(e.histogram, e.length, e.masked).classes
		return []Cost{
			e.cost("pack", planPacking(classes, e.length, packingBestFit, 1).rows, e.masked),
			e.cost("pack, spread", planPacking(classes, e.length, packingSpread, 1).rows, e.masked),
		}
	},
}

// maxPackedItems bounds the bookkeeping for one message.
const maxPackedItems = 1 << 21

var errTooManyItems = RequestError{
	fmt.Errorf("a batch holds over %d examples\nhint: lower batch_size or max_length", maxPackedItems),
}

// A packPicker gives each slot of its plan an item of the slot's length. An epoch's key decides which.
type packPicker struct {
	sorted *byLength
	items  packItems
	plan   packPlan
}

// packItems are what examples are packed as. An example that is longer than a row is cut to one
// item, or else gives an item for each full row and one for its remainder.
type packItems struct {
	length int64
	// classes counts the items of each length, shortest first. A class's items come from the
	// origins from firstOrigin[class] on, and starts has the first item of each among its class.
	classes     []LengthCount
	firstOrigin []int
	origins     []itemOrigin
	starts      []int64
}

// An itemOrigin is the examples of one length, each of which gives some items of one length.
type itemOrigin struct {
	entry              int // in the histogram
	length, each, skip int64
}

func newPackItems(histogram []LengthCount, length int64, cut bool) packItems {
	items := packItems{length: length, origins: make([]itemOrigin, 0, len(histogram)*3/2)}
	for entry, h := range histogram {
		full, rest := h.Length/length, h.Length%length
		if cut && full > 0 {
			full, rest = 1, 0
		}
		if full > 0 {
			items.origins = append(items.origins, itemOrigin{entry, length, full, 0})
		}
		if rest > 0 {
			items.origins = append(items.origins, itemOrigin{entry, rest, 1, full * length})
		}
	}
	// An entry gives at most one origin of each length, so no two compare equal.
	slices.SortFunc(items.origins, func(a, b itemOrigin) int {
		if a.length == b.length {
			return a.entry - b.entry
		}
		return cmp.Compare(a.length, b.length)
	})
	items.starts = make([]int64, 0, len(items.origins))
	for i, origin := range items.origins {
		if i == 0 || origin.length != items.origins[i-1].length {
			items.classes, items.firstOrigin = append(items.classes, LengthCount{Length: origin.length}), append(items.firstOrigin, i)
		}
		class := &items.classes[len(items.classes)-1]
		items.starts = append(items.starts, class.Count)
		class.Count += origin.each * histogram[origin.entry].Count
	}
	items.firstOrigin = append(items.firstOrigin, len(items.origins))
	return items
}

func (r *Rows) newPackPicker(sorted *byLength) *packPicker {
	length := *r.Options.MaxLength
	items := newPackItems(sorted.histogram, length, r.split.Has(format.FieldLossMask))
	return &packPicker{sorted, items, planPacking(items.classes, length, r.Options.Packing, r.bareLength())}
}

func (l *packPicker) count(bool) int64 { return l.plan.rows }

func (l *packPicker) pick(p *picks, positions []int64, e epoch) error {
	first := len(p.examples)
	if err := l.pickPlaces(p, positions, e); err != nil {
		return err
	}
	return l.sorted.resolve(p.reader, p.examples[first:])
}

// pickPlaces adds the rows' items, as places in the sorted list. It reads no file.
func (l *packPicker) pickPlaces(p *picks, positions []int64, e epoch) error {
	e.shuffle(positions, l.plan.rows)
	for _, row := range positions {
		rowStart := len(p.examples)
		pattern := runAt(l.plan.starts, row)
		if p.outlined {
			p.sizes = append(p.sizes, l.plan.sizes[pattern])
			continue
		}
		row -= l.plan.starts[pattern]
		for at := l.plan.patterns[pattern]; at >= 0; at = l.plan.runs[at].before {
			run := &l.plan.runs[at]
			if len(p.examples)+int(run.repeat) > maxPackedItems {
				return errTooManyItems
			}
			l.pickRun(p, run, row, e)
			row += run.offset
		}
		// The chain runs from a row's last item to its first.
		slices.Reverse(p.examples[rowStart:])
		slices.Reverse(p.pieces[rowStart:])
		p.ends = append(p.ends, len(p.examples))
	}
	return nil
}

// pickRun adds the run's items in its row-th row, as places in the sorted list.
func (l *packPicker) pickRun(p *picks, run *packRun, row int64, e epoch) {
	first, class := len(p.examples), l.items.classes[run.class]
	for i := int64(run.repeat) - 1; i >= 0; i-- {
		p.examples = append(p.examples, run.firstSlot+row*int64(run.repeat)+i)
	}
	slots := p.examples[first:]
	e.shuffleOfLength(class.Length, slots, class.Count)
	firstOrigin := l.items.firstOrigin[run.class]
	starts := l.items.starts[firstOrigin:l.items.firstOrigin[run.class+1]]
	for i, item := range slots {
		at := runAt(starts, item)
		origin, nth := &l.items.origins[firstOrigin+at], item-starts[at]
		piece := shards.Extent{Start: origin.skip, Length: int(class.Length)}
		if origin.each > 1 {
			nth, piece.Start = nth/origin.each, nth%origin.each*l.items.length
		}
		slots[i] = l.sorted.starts[origin.entry] + nth
		p.pieces = append(p.pieces, piece)
	}
}

func (c *Collator) placePacked(p *plan) (err error) {
	length, flatten := int(*c.rows.Options.MaxLength), c.rows.Options.Flatten
	rows, columns := p.units, length
	if flatten {
		rows, columns = 1, 0
		for _, piece := range c.pieces[p.first:p.end] {
			columns += piece.Length
		}
	} else if c.byIndex {
		rows, columns = 1, rows*length
	}
	if p.inputs, err = c.newGrid(rows, columns, columns, p.end-p.first); err != nil {
		return err
	}
	g, cell := &p.inputs, 0
	g.padded = !flatten
	for unit := range p.units {
		if !flatten {
			cell = unit * length
		}
		row := min(unit, rows-1)
		for item, end := c.start(p.firstUnit+unit), c.start(p.firstUnit+unit+1); item < end; item++ {
			piece, whole := c.pieces[item], c.extents[item]
			if piece.Start+int64(piece.Length) > int64(whole.Length) {
				return fmt.Errorf("example %d is shorter than when its length was cached\nhint: empty the folder TOKENFEED_CACHE", c.examples[item])
			}
			piece.Start += whole.Start
			c.copies = append(c.copies, shards.Copy{Extent: piece, To: g.firstCell + cell})
			g.sequences[item-p.first] = sequence{row: int32(row), column: int32(cell - row*columns), length: int32(piece.Length), item: int32(item)}
			cell += piece.Length
		}
	}
	return nil
}

func (l *packPicker) positionsOf(q *inquiry, e epoch) ([]int64, error) {
	originsOf, slots := map[int][]int{}, make([][]int64, len(l.items.classes))
	for i, origin := range l.items.origins {
		originsOf[origin.entry] = append(originsOf[origin.entry], i)
	}
	err := q.eachSorted(l.sorted, func(entry int, nth int64) {
		for _, at := range originsOf[entry] {
			class, each := sort.SearchInts(l.items.firstOrigin, at+1)-1, l.items.origins[at].each
			for item := range each {
				slots[class] = append(slots[class], l.items.starts[at]+nth*each+item)
			}
		}
	})
	for class, own := range slots {
		e.unshuffleOfLength(l.items.classes[class].Length, own, l.items.classes[class].Count)
	}
	rows := l.plan.rowsOf(slots)
	e.unshuffle(rows, l.plan.rows)
	return rows, err
}
