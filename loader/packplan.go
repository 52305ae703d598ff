package loader

import (
	"cmp"
	"container/heap"
	"math/bits"
	"slices"
	"sort"
)

// Saved positions mean nothing if any choice or tie-break in this file changes.

// A packPlan fills rows from a histogram of item lengths, so its size does not grow with the data.
// Rows that are filled alike share a pattern: a chain of runs, each some items of one length.
type packPlan struct {
	runs []packRun
	// patterns has the last run of each pattern, and starts its first row.
	patterns []int32
	starts   []int64
	rows     int64
	// sizes has an entry for each pattern.
	sizes []rowSize
}

// A rowSize sums up the items of a packed row: their number, their lengths and the squares of those.
type rowSize struct {
	items, tokens int32
	squares       int64
}

// A packRun adds repeat items of one class to each of some rows.
type packRun struct {
	// before is the run that these rows already hold, or -1. They are its rows from offset on.
	before, class, repeat, free int32
	offset                      int64
	// firstSlot counts the items of the class that earlier runs took.
	firstSlot int64
	// ending counts the rows, from the first, to which no later run adds.
	ending int64
}

// A packer makes a plan. Its classes are the lengths of items, shortest first.
type packer struct {
	packPlan
	classes []LengthCount
	left    []int64 // the items of each class that no run has taken
	length  int64
}

// planPacking leaves out the rows that hold nothing longer than bare, which would have no label.
func planPacking(classes []LengthCount, length int64, packing string, bare int64) packPlan {
	p := packer{classes: classes, length: length, left: make([]int64, 0, len(classes))}
	p.runs = make([]packRun, 0, 3*len(classes))
	for _, class := range classes {
		p.left = append(p.left, class.Count)
	}
	if packing == packingSpread {
		p.spread()
	}
	p.bestFit()
	for i, run := range p.runs {
		if run.ending == 0 {
			continue
		}
		if size, longest := p.measure(int32(i)); bare >= length || longest > bare {
			p.patterns, p.starts = append(p.patterns, int32(i)), append(p.starts, p.rows)
			p.sizes, p.rows = append(p.sizes, size), p.rows+run.ending
		}
	}
	return p.packPlan
}

// measure gives a pattern's size, and the length of its longest item.
func (p *packer) measure(pattern int32) (size rowSize, longest int64) {
	for at := pattern; at >= 0; at = p.runs[at].before {
		repeat, length := p.runs[at].repeat, p.classes[p.runs[at].class].Length
		size.items, size.tokens = size.items+repeat, size.tokens+repeat*int32(length)
		size.squares, longest = size.squares+int64(repeat)*length*length, max(longest, length)
	}
	return size, longest
}

// add puts items into some of the rows that end with the run before, or into new rows.
func (p *packer) add(before int32, class int, repeat, rows int64) int32 {
	run := packRun{before: before, class: int32(class), repeat: int32(repeat), free: int32(p.length), ending: rows}
	if before >= 0 {
		p.runs[before].ending -= rows
		run.free, run.offset = p.runs[before].free, p.runs[before].ending
	}
	run.free -= int32(repeat * p.classes[class].Length)
	run.firstSlot = p.classes[class].Count - p.left[class]
	p.left[class] -= repeat * rows
	p.runs = append(p.runs, run)
	return int32(len(p.runs) - 1)
}

// bestFit is best-fit decreasing: each item, longest first, goes to the fullest row that has room.
func (p *packer) bestFit() {
	// Items get shorter, so runs only move from those with too little room to those with enough.
	tooFull, open := &runHeap{sign: -1}, &runHeap{sign: 1}
	for class, entry := range slices.Backward(p.classes) {
		for p.left[class] > 0 {
			for tooFull.Len() > 0 && int64(tooFull.runs[0].free) >= entry.Length {
				heap.Push(open, heap.Pop(tooFull))
			}
			before, free, rows := int32(-1), p.length, p.left[class]
			if open.Len() > 0 {
				before = open.runs[0].run
				free, rows = int64(p.runs[before].free), p.runs[before].ending
			}
			// The fullest row stays the fullest until it has no room.
			repeat := min(free/entry.Length, p.left[class])
			run := p.add(before, class, repeat, min(rows, p.left[class]/repeat))
			if before >= 0 && p.runs[before].ending == 0 {
				heap.Pop(open)
			}
			if free := p.runs[run].free; free > 0 {
				heap.Push(tooFull, freeRun{free, run})
			}
		}
	}
}

type freeRun struct{ free, run int32 }

// A runHeap has on top the run with least room, or for a sign of -1 the most.
type runHeap struct {
	runs []freeRun
	sign int
}

func (h *runHeap) Len() int      { return len(h.runs) }
func (h *runHeap) Swap(i, j int) { h.runs[i], h.runs[j] = h.runs[j], h.runs[i] }
func (h *runHeap) Push(run any)  { h.runs = append(h.runs, run.(freeRun)) }

func (h *runHeap) Less(i, j int) bool {
	a, b := h.runs[i], h.runs[j]
	if a.free == b.free {
		return a.run < b.run
	}
	return (a.free < b.free) == (h.sign > 0)
}

func (h *runHeap) Pop() any {
	last := h.runs[len(h.runs)-1]
	h.runs = h.runs[:len(h.runs)-1]
	return last
}

// spread starts each pattern with the longest item left, and draws the rest at random from all
// that are left. In place of one that does not fit, it takes the longest that does. If the plan
// grows too large, it leaves the remaining items to best fit.
func (p *packer) spread() {
	// No pattern fills more than this share of the rows, so that together they mirror the data.
	const leastPatterns = 4096
	const drawsInRow, maxRuns = 8, 1 << 19
	var tokens int64
	urn := make(fenwick, len(p.classes)+1)
	for class, entry := range p.classes {
		urn.add(class, entry.Count)
		tokens += entry.Length * entry.Count
	}
	mostRows := max(1, tokens/p.length/leastPatterns)
	// Where a row holds very many items, each draw takes several.
	each := max(1, urn.below(len(p.classes))/(tokens/p.length+1)/drawsInRow)
	repeats := make([]int64, len(p.classes))
	var drawn []int
	for draws := uint64(0); urn.below(len(p.classes)) > 0 && len(p.runs) < maxRuns; drawn = drawn[:0] {
		for free := p.length; ; draws++ {
			fitting, _ := slices.BinarySearchFunc(p.classes, free+1, func(c LengthCount, length int64) int { return cmp.Compare(c.Length, length) })
			item := urn.below(fitting) - 1
			if item < 0 {
				break
			}
			if len(drawn) > 0 {
				item = min(item, key(0).at(draws).below(urn.below(len(p.classes))))
			}
			class := urn.find(item)
			if repeats[class] == 0 {
				drawn = append(drawn, class)
			}
			n := min(each, free/p.classes[class].Length, p.left[class]-repeats[class])
			repeats[class] += n
			urn.add(class, -n)
			free -= n * p.classes[class].Length
		}
		rows := mostRows
		for _, class := range drawn {
			rows = min(rows, p.left[class]/repeats[class])
		}
		run := int32(-1)
		for _, class := range drawn {
			run = p.add(run, class, repeats[class], rows)
			urn.add(class, -repeats[class]*(rows-1))
			repeats[class] = 0
		}
	}
}

// A fenwick tree keeps counts for classes, and their running sums.
type fenwick []int64

func (f fenwick) add(class int, n int64) {
	for i := class + 1; i < len(f); i += i & -i {
		f[i] += n
	}
}

// below sums the counts of the classes before this one.
func (f fenwick) below(class int) (sum int64) {
	for i := class; i > 0; i -= i & -i {
		sum += f[i]
	}
	return sum
}

// find returns the class that holds an item, counting from the first class's first.
func (f fenwick) find(item int64) (class int) {
	for step := 1 << bits.Len(uint(len(f))); step > 0; step >>= 1 {
		if class+step < len(f) && f[class+step] <= item {
			class += step
			item -= f[class]
		}
	}
	return class
}

// rowsOf finds the rows that hold some slots of each class.
func (p *packPlan) rowsOf(slots [][]int64) (rows []int64) {
	ofClass, later := make([][]int32, len(slots)), make([][]int32, len(p.runs))
	for i, run := range p.runs {
		if len(slots[run.class]) > 0 {
			ofClass[run.class] = append(ofClass[run.class], int32(i))
		}
		if run.before >= 0 {
			later[run.before] = append(later[run.before], int32(i))
		}
	}
	for class, runs := range ofClass {
		for _, slot := range slots[class] {
			at := runs[sort.Search(len(runs), func(i int) bool { return p.runs[runs[i]].firstSlot > slot })-1]
			row := (slot - p.runs[at].firstSlot) / int64(p.runs[at].repeat)
			// Each later run took rows from the end of what was left.
			for row >= p.runs[at].ending {
				next := later[at]
				at = next[sort.Search(len(next), func(i int) bool { return p.runs[next[i]].offset <= row })]
				row -= p.runs[at].offset
			}
			if pattern, kept := slices.BinarySearch(p.patterns, at); kept {
				rows = append(rows, p.starts[pattern]+row)
			}
		}
	}
	return rows
}
