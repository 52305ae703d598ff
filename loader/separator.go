package loader

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tokenfeed/tokenfeed/internal/arrays"
	"github.com/tokenfeed/tokenfeed/shards"
)

const (
	// partnerTries bounds the rows of one step that are tried for an exchange.
	partnerTries = 32
	// A substitute is the first that fits of up to mostCandidates, which are read a few at first and then ever more.
	fewCandidates, manyCandidates, mostCandidates = 4, 1024, 1 << 17
)

// A separator arranges a run so that no text is in two rows of a step. A row stays in its place if it can. One that
// clashes changes places with a row of another step, and failing that gives way to another example of its source.
type separator struct {
	ctx   context.Context
	order *Order
	*distinctRun
	// size is the rows in a step, and width the texts in a row.
	size, width int
	// hashes has those of each row's texts. isPlaced says that they are in their step's set.
	hashes   []uint64
	isPlaced []bool
	sets     []hashSet

	// Scratch.
	reader      shards.Reader
	texts       shards.Texts
	excluder    excluder
	candidates  picks
	theirHashes []uint64
}

type hashSet map[uint64]struct{}

// fits lets a row repeat a text of its own, as where both texts of a pair are the same sentence.
func (s hashSet) fits(row []uint64) bool {
	for _, hash := range row {
		if _, has := s[hash]; has {
			return false
		}
	}
	return true
}

func (o *Order) newSeparator(ctx context.Context, b runBounds) *separator {
	rows := int(b.end - b.first)
	s := &separator{ctx: ctx, order: o, size: int(o.Schedule.stepRows()), width: len(o.Rows.Options.texts)}
	s.distinctRun, s.isPlaced = &distinctRun{runBounds: b, isSubstitute: make([]bool, rows)}, make([]bool, rows)
	for range ceilDiv(rows, s.size) {
		s.sets = append(s.sets, make(hashSet, min(s.size, rows)*s.width))
	}
	s.excluder = excluder{ctx: ctx, order: o}
	s.reader.Expect(o.Rows.split, o.access())
	return s
}

// separate is a pure function of the run's bounds and of the order.
func (o *Order) separate(ctx context.Context, b runBounds) (*distinctRun, error) {
	s := o.newSeparator(ctx, b)
	if err := s.reader.ReadContext(ctx, s.pickRows); err != nil {
		return nil, err
	}
	movable := int(b.movableEnd - b.first)
	s.placeWhatFits(0, movable)
	err := s.moveClashes(movable)
	if err == nil {
		err = s.complete(0, movable)
	}
	if err != nil {
		return nil, err
	}
	// The next phase's first rows may complete the last step. Then come those that repeat the epoch's start. How many
	// of these there are depends on the ranks, so they come last and displace none.
	own := int(min(b.end, o.pickerOf(b.epoch).count(o.Schedule.shuffled())) - b.first)
	err = s.complete(movable, own)
	if err == nil {
		err = s.complete(own, len(s.isPlaced))
	}
	s.rows = picks{examples: s.rows.examples, sources: s.rows.sources, epochKeys: s.rows.epochKeys}
	return s.distinctRun, err
}

// fillStepFrom fails unless a source has that many rows with no text in common.
func (o *Order) fillStepFrom(ctx context.Context, source int, rows int64) error {
	s := o.newSeparator(ctx, runBounds{end: rows})
	s.rows.examples, s.rows.sources = make([]int64, rows), slices.Repeat([]int32{int32(source)}, int(rows))
	s.hashes = make([]uint64, int(rows)*s.width)
	return s.complete(0, int(rows))
}

func (s *separator) pickRows() (err error) {
	o := s.order
	picker, positions := o.pickerOf(s.epoch), make([]int64, s.end-s.first)
	count := picker.count(o.Schedule.shuffled())
	for i := range positions {
		positions[i] = (s.first + int64(i)) % count
	}
	s.rows.reset(&s.reader, o.Rows.variesByEpoch())
	if err := s.rows.add(picker, positions, o.epoch(s.epoch)); err != nil {
		return err
	}
	s.hashes, err = s.appendHashes(make([]uint64, 0, len(positions)*s.width), &s.rows)
	return err
}

// appendHashes adds those of the texts that the picks' rows take.
func (s *separator) appendHashes(hashes []uint64, p *picks) ([]uint64, error) {
	r := s.order.Rows
	for first := int64(0); first < int64(len(p.examples)); first += manyCandidates { // lists may be long
		end := min(first+manyCandidates, int64(len(p.examples)))
		var some picks
		some.addExamples(p, first, end)
		err := s.reader.Texts(r.split, some.examples, nil, &s.texts)
		if err == nil {
			err = r.drawTexts(&s.texts, &some)
		}
		if err != nil {
			return nil, err
		}
		for i := range s.texts.All {
			hashes = append(hashes, s.texts.All[i].Hash)
		}
	}
	return hashes, nil
}

func (s *separator) hashesOf(row int) []uint64 { return s.hashes[row*s.width:][:s.width] }
func (s *separator) setOf(row int) hashSet     { return s.sets[row/s.size] }
func (s *separator) placeOf(row int) Cursor    { return Cursor{s.epoch, s.first + int64(row)} }

func (s *separator) place(row int) {
	set := s.setOf(row)
	for _, hash := range s.hashesOf(row) {
		set[hash] = struct{}{}
	}
	s.isPlaced[row] = true
}

func (s *separator) lift(row int) {
	for _, hash := range s.hashesOf(row) {
		delete(s.setOf(row), hash)
	}
	s.isPlaced[row] = false
}

func (s *separator) placeWhatFits(first, end int) {
	for row := first; row < end; row++ {
		if !s.isPlaced[row] && s.setOf(row).fits(s.hashesOf(row)) {
			s.place(row)
		}
	}
}

// moveClashes finds a place for as many as it can of the first rows.
func (s *separator) moveClashes(rows int) error {
	// Under one_source, a row may go only to another step of its source.
	groupOf := func(row int) int {
		if s.order.Schedule.OneSource {
			return s.rows.source(row)
		}
		return 0
	}
	starts := map[int][]int{}
	for start := 0; start < rows; start += s.size {
		starts[groupOf(start)] = append(starts[groupOf(start)], start)
	}
	k := s.order.epoch(s.epoch).key.derive(forMove, uint64(s.first))
	for row := 0; row < rows && s.ctx.Err() == nil; row++ {
		// An exchange may bring a row that has no place either.
		for moved := true; moved && !s.isPlaced[row]; {
			moved = s.move(row, starts[groupOf(row)], rows, k.at(uint64(row)))
			s.placeWhatFits(row, row+1)
		}
	}
	return s.ctx.Err()
}

// move places a row in one of the steps that begin at some starts, in exchange for a row before end.
func (s *separator) move(row int, starts []int, end int, k key) (moved bool) {
	firstTried := int(k.below(int64(len(starts))))
	for nth := range starts {
		start := starts[(firstTried+nth)%len(starts)]
		if start/s.size == row/s.size || !s.setOf(start).fits(s.hashesOf(row)) {
			continue
		}
		rows := min(s.size, end-start)
		offset := int(k.at(uint64(nth)).below(int64(rows)))
		for try := range min(rows, partnerTries) {
			other := start + (offset+try)%rows
			if s.isPlaced[other] && !s.setOf(row).fits(s.hashesOf(other)) {
				continue
			}
			if s.isPlaced[other] {
				s.lift(other)
			}
			s.exchange(row, other)
			s.place(other)
			return true
		}
	}
	return false
}

func (s *separator) exchange(a, b int) {
	swap(s.rows.examples, a, b)
	swap(s.rows.sources, a, b)
	swap(s.rows.epochKeys, a, b)
	for nth := range s.width {
		swap(s.hashes, a*s.width+nth, b*s.width+nth)
	}
}

// swap exchanges two values, unless there are none at all.
func swap[T any](values []T, a, b int) {
	if len(values) > 0 {
		values[a], values[b] = values[b], values[a]
	}
}

// complete gives a place to each of some rows, or replaces it. Those that are excluded are replaced only after
// that, so that an exclusion changes none of the others.
func (s *separator) complete(first, end int) error {
	s.placeWhatFits(first, end)
	if err := s.replaceUnplaced(first, end, false); err != nil || s.order.log.excluded == nil {
		return err
	}
	var blanks []blank
	err := s.reader.ReadContext(s.ctx, func() (err error) {
		blanks, err = s.excluder.findBlanks(nil, &s.rows, s.placeOf)
		return err
	})
	for _, b := range blanks {
		if b.item >= first && b.item < end {
			s.lift(b.item)
		}
	}
	return cmp.Or(err, s.replaceUnplaced(first, end, true))
}

func (s *separator) replaceUnplaced(first, end int, heedsExclusions bool) (err error) {
	for row := first; row < end && err == nil; row++ {
		if !s.isPlaced[row] {
			err = cmp.Or(s.replace(row, heedsExclusions), s.ctx.Err())
		}
	}
	return err
}

// replace goes through a shuffle of the row's source, and takes the first example that fits.
func (s *separator) replace(row int, heedsExclusions bool) error {
	o, c, source, place := s.order, &s.candidates, s.rows.source(row), s.placeOf(row)
	own, e := o.sourceAt(source, s.epoch), newEpoch(o.substituteKey(place), 0, true)
	count := min(own.picker.count(true), mostCandidates)
	for first, size := int64(0), int64(fewCandidates); first < count; size = min(4*size, manyCandidates) {
		var blanks []blank
		err := s.reader.ReadContext(s.ctx, func() (err error) {
			positions := make([]int64, min(size, count-first))
			for i := range positions {
				positions[i] = first + int64(i)
			}
			c.reset(&s.reader, o.Rows.variesByEpoch())
			if err := c.add(own.picker, positions, e); err != nil {
				return err
			}
			c.joinTo(source, &o.Rows.sources[source])
			s.theirHashes, err = s.appendHashes(s.theirHashes[:0], c)
			if err == nil && heedsExclusions {
				blanks, err = s.excluder.findBlanks(nil, c, func(int) Cursor { return place })
			}
			return err
		})
		if err != nil {
			return err
		}
		for item, example := range c.examples {
			hashes := s.theirHashes[item*s.width:][:s.width]
			if len(takeBlanks(&blanks, item+1)) > 0 || !s.setOf(row).fits(hashes) {
				continue
			}
			s.rows.examples[row], s.isSubstitute[row] = example, true
			if len(s.rows.epochKeys) > 0 {
				s.rows.epochKeys[row] = c.epochKeys[item]
			}
			copy(s.hashesOf(row), hashes)
			s.place(row)
			return nil
		}
		first += size
	}
	return s.errCannotFill(row, own)
}

func (s *separator) errCannotFill(row int, source *Rows) error {
	start := row / s.size * s.size
	placed := arrays.CountTrue(s.isPlaced[start:min(start+s.size, len(s.isPlaced))])
	return RequestError{fmt.Errorf("no_duplicates cannot fill a step of %d rows "+
		"(batch_size x world_size x accumulation): beside %d rows, %s has no example whose texts are all new\n"+
		"hint: make the steps smaller, or add data with other texts",
		s.size, placed, source.Dataset.Path)}
}
