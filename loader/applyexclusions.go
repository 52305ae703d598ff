package loader

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/tokenfeed/tokenfeed/shards"
)

// An excluder applies a run's exclusions to the picks of some steps. Excluded tokens become blanks. A row
// that is left with no label gives way to a substitute.
type excluder struct {
	ctx   context.Context
	order *Order
	// blanks are the result, in the order of their items.
	blanks []blank

	// Scratch.
	asked            map[*exclusions]*askedSpans
	rebuilt, another picks
}

// A blank is the excluded tokens of an item, counted from its first.
type blank struct {
	item int
	run
}

// askedSpans are units that may be excluded, each with its item and the place there of its first token.
type askedSpans struct {
	spans          []shards.Extent
	items, offsets []int
}

func (x *excluder) apply(ctx context.Context, o *Order, p *picks, steps []step) (err error) {
	x.blanks = x.blanks[:0]
	if o.log.excluded == nil || o.Schedule.NoDuplicates { // that order finds its own substitutes
		return nil
	}
	x.ctx, x.order = ctx, o
	defer func() { x.ctx, x.order = nil, nil }()
	firstUnits := make([]int64, len(steps))
	for i := 1; i < len(steps); i++ {
		firstUnits[i] = firstUnits[i-1] + steps[i-1].units
	}
	placeOf := func(unit int) Cursor {
		at := runAt(firstUnits, int64(unit))
		place := Cursor{steps[at].first.Epoch, steps[at].first.Position + int64(unit) - firstUnits[at]}
		if o.Schedule.Epochs == nil {
			place = o.settle(place)
		}
		return place
	}
	x.blanks, err = x.findBlanks(x.blanks, p, func(item int) Cursor { return placeOf(p.unitOf(item)) })
	if err != nil || len(x.blanks) == 0 {
		return err
	}
	if o.Rows.Options.layout.rowPerExample {
		return x.replaceExamples(p, placeOf)
	}
	return x.replaceEmptyRows(p, placeOf)
}

// findBlanks appends the blanks of picks, each of whose items lies at some place of the run.
func (x *excluder) findBlanks(blanks []blank, p *picks, placeOf func(item int) Cursor) ([]blank, error) {
	x.ask(p)
	first := len(blanks)
	for excluded, asked := range x.asked {
		err := excluded.overlaps(p.reader, asked.spans, func(span int, part run, since Cursor) {
			item, start := asked.items[span], asked.spans[span].Start-int64(asked.offsets[span])
			switch {
			case placeOf(item).before(since):
			case len(p.pieces) > 0:
				blanks = append(blanks, blank{item, run{0, int64(p.pieces[item].Length)}})
			default:
				blanks = append(blanks, blank{item, run{part.first - start, part.end - start}})
			}
		})
		if err != nil {
			return blanks, err
		}
	}
	slices.SortFunc(blanks[first:], func(a, b blank) int { return cmp.Or(a.item-b.item, cmp.Compare(a.first, b.first)) })
	// Views may overlap, and neighbouring examples touch.
	joined := blanks[:first]
	for _, b := range blanks[first:] {
		if last := len(joined) - 1; last >= first && joined[last].item == b.item && joined[last].end >= b.first {
			joined[last].end = max(joined[last].end, b.end)
		} else {
			joined = append(joined, b)
		}
	}
	return joined, nil
}

// ask lists the picks' units that may be excluded, by the data that they belong to.
func (x *excluder) ask(p *picks) {
	if x.asked == nil || len(x.asked) > MaxSources {
		x.asked = map[*exclusions]*askedSpans{}
	}
	for excluded, asked := range x.asked {
		if len(asked.spans) == 0 {
			delete(x.asked, excluded) // or the map would keep the exclusions of every run that this collator has served
		}
		*asked = askedSpans{asked.spans[:0], asked.items[:0], asked.offsets[:0]}
	}
	add := func(excluded *exclusions, span shards.Extent, item, offset int) {
		if x.asked[excluded] == nil {
			x.asked[excluded] = new(askedSpans)
		}
		a := x.asked[excluded]
		a.spans, a.items, a.offsets = append(a.spans, span), append(a.items, item), append(a.offsets, offset)
	}
	sources, excluded := x.order.Rows.sources, x.order.log.excluded
	for item, example := range p.examples {
		source := p.source(item)
		if example -= sources[source].firstExample; excluded[source] != nil && excluded[source].mayTouch(example, example+1) {
			add(excluded[source], shards.Extent{Start: example, Length: 1}, item, 0)
		}
	}
	for item := range p.windows {
		source, offset := p.source(item), 0
		for _, span := range p.runsOf(item) {
			span.Start -= sources[source].firstToken
			if excluded[source] != nil && excluded[source].mayTouch(span.Start, span.Start+int64(span.Length)) {
				add(excluded[source], span, item, offset)
			}
			offset += span.Length
		}
	}
}

func (x *excluder) replaceExamples(p *picks, placeOf func(unit int) Cursor) (err error) {
	for _, b := range x.blanks {
		unit := p.unitOf(b.item)
		if p.examples[b.item], err = x.anotherExample(p, b.item, placeOf(unit), b.item-p.start(unit)); err != nil {
			return err
		}
		p.substitutes = append(p.substitutes, b.item)
	}
	x.blanks = x.blanks[:0]
	return nil
}

// replaceEmptyRows builds the picks anew if any row has no label left.
func (x *excluder) replaceEmptyRows(p *picks, placeOf func(unit int) Cursor) error {
	var empty []int
	for blanks := x.blanks; len(blanks) > 0; {
		unit := p.unitOf(blanks[0].item)
		if own := takeBlanks(&blanks, p.start(unit+1)); !x.hasLabel(p, unit, own) {
			empty = append(empty, unit)
		}
	}
	if len(empty) == 0 {
		return nil
	}
	out, blanks := &x.rebuilt, slices.Clone(x.blanks)
	out.reset(p.reader, p.keyed)
	x.blanks = x.blanks[:0]
	for unit := range p.unitOf(p.items()-1) + 1 {
		from, nth, own, source := p, unit, takeBlanks(&blanks, p.start(unit+1)), p.source(p.start(unit))
		first := out.items()
		if len(empty) > 0 && empty[0] == unit {
			var err error
			if own, err = x.anotherRow(p, source, placeOf(unit)); err != nil {
				return err
			}
			from, nth, empty = &x.another, 0, empty[1:]
			for item := range from.items() {
				out.substitutes = append(out.substitutes, first+item)
			}
		}
		out.addUnits(from, []int32{int32(nth)}, []int32{int32(source)})
		for _, b := range own {
			x.blanks = append(x.blanks, blank{b.item - from.start(nth) + first, b.run})
		}
	}
	out.mixing = p.mixing
	*p, *out = *out, *p
	return nil
}

// takeBlanks takes the leading blanks whose items come before one.
func takeBlanks(blanks *[]blank, endItem int) []blank {
	all := *blanks
	n := 0
	for n < len(all) && all[n].item < endItem {
		n++
	}
	*blanks = all[n:]
	return all[:n]
}

// hasLabel reports whether a packed row or a window has a token to predict outside its blanks.
func (x *excluder) hasLabel(p *picks, unit int, blanks []blank) bool {
	r := x.order.Rows
	var fixed int64 // the template's own tokens are never masked, so a row needs more than those
	if r.masker != nil {
		fixed = int64(r.Dataset.Template.Before + r.Dataset.Template.After)
	}
	if len(p.windows) == 0 {
		for item := p.start(unit); item < p.start(unit+1); item++ {
			if len(takeBlanks(&blanks, item+1)) == 0 && int64(p.pieces[item].Length) > max(fixed, 1) {
				return true
			}
		}
		return false
	}
	// The first token has no label, and the last only among shift_labels.
	return r.countInWindow(p.runsOf(unit), blanks, max(*r.Options.MaxLength, 2)) > fixed
}

// countInWindow counts the tokens that can be predicted among a window's first few: those that start no
// sequence, and lie in no blank.
func (r *Rows) countInWindow(runs []shards.Extent, blanks []blank, limit int64) (count int64) {
	countIn := func(first, end int64) {
		end = min(end, limit)
		count += max(0, end-first-1)
		for _, b := range blanks {
			count -= max(0, min(b.end, end)-max(b.first, first+1))
		}
	}
	if !r.Options.SeparateDocuments {
		countIn(0, tokensIn(runs))
		return count
	}
	var first int64
	for _, run := range runs {
		countIn(first, first+int64(run.Length))
		first += int64(run.Length)
	}
	return count
}

var errAllExcluded = RequestError{errors.New("nearly all of a source's examples are excluded, so none can stand in for them\n" +
	"hint: give that source a weight of 0 instead, or exclude fewer")}
