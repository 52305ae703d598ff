package loader

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"unsafe"

	"github.com/tokenfeed/tokenfeed/shards"
)

// A cachedPacker is a [packPicker] whose tables lie in a list in the cache. They take about half a megabyte
// whatever the size of the data, which the sources of a large mixture could not each hold in private memory.
// The ranks on a host also plan only once.
type cachedPacker struct {
	sorted, tables         *shards.List
	examples, length, rows int64
}

// cachePacking plans all the examples, unless the cache has the plan.
func (r *Rows) cachePacking(ctx context.Context) (picker, error) {
	s, o := &r.examples, &r.Options
	sorted, err := s.listByLength(ctx)
	if err != nil {
		return nil, err
	}
	// The tables are stored as they lie in memory, so the key spells out their types.
	key := fmt.Sprintf("%s pack plan 1 %d %s %v %d %#v %#v %#v",
		s.key, *o.MaxLength, o.Packing, r.HasLossMask(), r.bareLength(), itemOrigin{}, packRun{}, rowSize{})
	tables, err := s.cached(ctx, key, 8, func(w *shards.ListWriter) error {
		byLength, err := readSorted(sorted, run{0, sorted.Len()}, s.count)
		if err == nil {
			r.newPackPicker(byLength).writeTables(w)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	rows, err := readList(tables, 0, 1)
	return &cachedPacker{sorted, tables, s.count, *o.MaxLength, rows[0]}, err
}

func (l *packPicker) writeTables(w *shards.ListWriter) {
	w.Append(uint64(l.plan.rows))
	writeTable(w, l.sorted.histogram)
	writeTable(w, l.sorted.starts)
	writeTable(w, l.items.classes)
	writeTable(w, l.items.firstOrigin)
	writeTable(w, l.items.origins)
	writeTable(w, l.items.starts)
	writeTable(w, l.plan.runs)
	writeTable(w, l.plan.patterns)
	writeTable(w, l.plan.starts)
	writeTable(w, l.plan.sizes)
}

// view returns a picker whose tables alias the numbers that writeTables wrote.
func (c *cachedPacker) view(numbers []int64) packPicker {
	l := packPicker{sorted: &byLength{list: c.sorted, count: c.examples}}
	l.items.length, l.plan.rows = c.length, c.rows
	numbers = numbers[1:]
	numbers = viewTable(numbers, &l.sorted.histogram)
	numbers = viewTable(numbers, &l.sorted.starts)
	numbers = viewTable(numbers, &l.items.classes)
	numbers = viewTable(numbers, &l.items.firstOrigin)
	numbers = viewTable(numbers, &l.items.origins)
	numbers = viewTable(numbers, &l.items.starts)
	numbers = viewTable(numbers, &l.plan.runs)
	numbers = viewTable(numbers, &l.plan.patterns)
	numbers = viewTable(numbers, &l.plan.starts)
	viewTable(numbers, &l.plan.sizes)
	return l
}

// writeTable adds the count of some entries, which hold no pointers, and then their bytes.
func writeTable[T any](w *shards.ListWriter, entries []T) {
	w.Append(uint64(len(entries)))
	const atOnce = 128 // a multiple of 8, so that only the last piece is padded
	buffer := make([]int64, numbersIn[T](atOnce))
	for some := range slices.Chunk(entries, atOnce) {
		numbers := buffer[:numbersIn[T](int64(len(some)))]
		numbers[len(numbers)-1] = 0
		copy(entriesIn[T](numbers, int64(len(some))), some)
		w.AppendAll(numbers)
	}
}

// viewTable is the reverse of writeTable. It returns the numbers that follow.
func viewTable[T any](numbers []int64, entries *[]T) (rest []int64) {
	count := numbers[0]
	end := 1 + numbersIn[T](count)
	*entries = entriesIn[T](numbers[1:end], count)
	return numbers[end:]
}

func numbersIn[T any](entries int64) int64 {
	var entry T
	return ceilDiv(entries*int64(unsafe.Sizeof(entry)), 8)
}

func entriesIn[T any](numbers []int64, count int64) []T {
	if count == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&numbers[0])), count)
}

func (c *cachedPacker) count(bool) int64 { return c.rows }

func (c *cachedPacker) pick(p *picks, positions []int64, e epoch) error {
	first := len(p.examples)
	var pickErr error
	err := p.reader.ViewRanges(c.tables, []int64{0, c.tables.Len()}, func(_ int, numbers []int64) {
		l := c.view(numbers)
		pickErr = l.pickPlaces(p, positions, e)
	})
	if err := cmp.Or(err, pickErr); err != nil {
		return err
	}
	return p.reader.Lookup(c.sorted, p.examples[first:])
}

// copied gives a picker with tables of its own.
func (c *cachedPacker) copied() (*packPicker, error) {
	numbers, err := readList(c.tables, 0, c.tables.Len())
	if err != nil {
		return nil, err
	}
	return new(c.view(numbers)), nil
}

func (c *cachedPacker) positionsOf(q *inquiry, e epoch) ([]int64, error) {
	l, err := c.copied()
	if err != nil {
		return nil, err
	}
	return l.positionsOf(q, e)
}
