package loader

import "github.com/tokenfeed/tokenfeed/shards"

// A BlockGroup names the blocks of one source that the block order reads together. It is comparable.
type BlockGroup struct {
	source int
	picker blockPicker
	epoch  epoch
	// nth counts groups in the epoch's order.
	nth int64
}

// A Stretch is neighbouring examples, or under the window layout tokens, from First up to End. They
// are numbered as in the split that a collator reads, which for a mixture joins the sources' splits.
type Stretch = shards.Stretch

// A blockPicker is a picker under the block order.
type blockPicker interface {
	picker
	// groupAt says which of an epoch's groups holds a position, and how many there are.
	groupAt(position int64, e epoch) (nth, groups int64)
	stretches(nth int64, e epoch) ([]Stretch, error)
}

// BlockGroups lists the groups that the block order is reading at a cursor, one for each source in
// use, and those that it reads next. It is cheap. Other orders have none.
func (o *Order) BlockGroups(at Cursor) (current, next []BlockGroup) {
	if o.Schedule.Shuffle != ShuffleBlock {
		return nil, nil
	}
	endEpoch, ends := o.EndEpoch(at)
	add := func(source int, l picker, position int64, e epoch, following func() (picker, bool)) {
		g := BlockGroup{source: source, picker: l.(blockPicker), epoch: e}
		var groups int64
		g.nth, groups = g.picker.groupAt(position, e)
		current = append(current, g)
		if g.nth++; g.nth == groups {
			l, goesOn := following()
			if !goesOn {
				return
			}
			g = BlockGroup{source, l.(blockPicker), newEpoch(e.seed, e.number+1, true), 0}
		}
		next = append(next, g)
	}
	e, l := o.epoch(at.Epoch), o.pickerOf(at.Epoch)
	at.Position = min(at.Position, l.count(true)-1) // an epoch may be filled up to whole steps
	mixture, mixed := l.(*mixturePicker)
	if !mixed {
		add(0, l, at.Position, e, func() (picker, bool) { return o.pickerOf(at.Epoch + 1), !ends || at.Epoch+1 < endEpoch })
		return current, next
	}
	// Each source is within a few rows of its share.
	phase := runAt(mixture.starts, at.Position)
	p := &mixture.phases[phase]
	for i, source := range p.sources {
		drawn := p.share(i, at.Position-mixture.starts[phase]) + p.earlier[i] + mixture.drawnAt(int(source), at.Epoch)
		own := mixture.pickers[source]
		count := own.count(true)
		add(int(source), own, drawn%count, e.ofSource(int(source), drawn/count), func() (picker, bool) { return own, true })
	}
	return current, next
}

// Stretches lists what a group reads, in the data's order but for a window's wrap round the end. Under
// a filter they include the examples that lie between those kept.
func (o *Order) Stretches(g BlockGroup) ([]Stretch, error) {
	stretches, err := g.picker.stretches(g.nth, g.epoch)
	source := &o.Rows.sources[g.source]
	for i, s := range stretches {
		first := source.firstExample
		if s.OfTokens {
			first = source.firstToken
		}
		stretches[i].First, stretches[i].End = first+s.First, first+s.End
	}
	return stretches, err
}

func (b blocks) groupAt(position int64) (nth, groups int64) {
	return cutEvenly(b.units, b.groups).partOf(position), b.groups
}

func (l padPicker) groupAt(position int64, _ epoch) (nth, groups int64) {
	return l.blocks.groupAt(position)
}

func (l padPicker) stretches(nth int64, e epoch) ([]Stretch, error) {
	g := l.blocks.group(e.key, nth)
	return l.examples.stretches(g.runs())
}

func (l *windowPicker) groupAt(position int64, _ epoch) (nth, groups int64) {
	return l.blocks.groupAt(position)
}

func (l *windowPicker) stretches(nth int64, e epoch) ([]Stretch, error) {
	var stretches []Stretch
	g := l.blocks.group(e.key, nth)
	for _, rows := range g.runs() {
		first := (l.offset(e) + rows.first*l.length) % l.tokens
		end := first + (rows.end-rows.first)*l.length + 1
		stretches = append(stretches, Stretch{First: l.first + first, End: l.first + min(end, l.tokens), OfTokens: true})
		if end > l.tokens {
			stretches = append(stretches, Stretch{First: l.first, End: l.first + end - l.tokens, OfTokens: true})
		}
	}
	if l.joined != nil {
		return l.joined.stretches(stretches)
	}
	return stretches, nil
}

func (l *groupedPicker) groupAt(position int64, e epoch) (nth, groups int64) {
	return int64(runAt(l.orderOf(e).starts, position)), l.blocks.groups
}

func (l *groupedPicker) stretches(nth int64, e epoch) ([]Stretch, error) {
	g := l.members(l.orderOf(e).groups[nth])
	return l.examples.stretches(g.runs())
}

func (oneGroup) groupAt(int64, epoch) (nth, groups int64) { return 0, 1 }

func (l oneGroup) stretches(int64, epoch) ([]Stretch, error) {
	return l.examples.stretches(l.examples.all())
}

// stretches turns runs of places in the subset into the examples that they span. Examples that are out of
// order lie in no stretch.
func (s *subset) stretches(runs []run) ([]Stretch, error) {
	if s.unordered {
		return nil, nil
	}
	var edges []int64
	var reader shards.Reader
	err := reader.Read(func() error {
		edges = edges[:0]
		for _, r := range runs {
			edges = append(edges, r.first, r.end-1)
		}
		return s.resolve(&reader, edges)
	})
	stretches := make([]Stretch, len(edges)/2)
	for i := range stretches {
		stretches[i] = Stretch{First: edges[2*i], End: edges[2*i+1] + 1}
	}
	return stretches, err
}
