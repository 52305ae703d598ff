package loader

import (
	"sort"

	"github.com/tokenfeed/tokenfeed/shards"
)

// A picker turns positions into units. A unit is a row, or for a token budget a whole batch.
type picker interface {
	// count is the number of units in an epoch.
	count(shuffled bool) int64
	// pick adds the units at these positions of an epoch to p. It may overwrite the positions.
	pick(p *picks, positions []int64, e epoch) error
	// positionsOf runs the order backwards, from examples to the positions that hold them. Its caller then picks
	// those forwards, so it may give a few too many.
	positionsOf(q *inquiry, e epoch) ([]int64, error)
}

// An epoch holds what is keyed by a seed and an epoch's number.
type epoch struct {
	seed, key key
	number    int64
	shuffled  bool
}

func newEpoch(seed key, number int64, shuffled bool) epoch {
	return epoch{seed: seed, key: seed.derive(forEpoch, uint64(number)), number: number, shuffled: shuffled}
}

// shuffle replaces positions among count by the units that lie there.
func (e epoch) shuffle(positions []int64, count int64) {
	if e.shuffled && count > 1 {
		p := newPermutation(count, e.key)
		p.apply(positions)
	}
}

// shuffleOfLength is [epoch.shuffle] for the examples of one length. Those are often so few that
// shuffling them all is cheaper than the network's walk.
func (e epoch) shuffleOfLength(length int64, places []int64, count int64) {
	if !e.shuffled || count == 1 {
		return
	}
	if e.key = e.key.derive(forLength, uint64(length)); count > mostShuffledWhole {
		e.shuffle(places, count)
		return
	}
	shuffleFew(places, count, e.key)
}

// ofGroup shuffles within one group of blocks.
func (e epoch) ofGroup(group int64) epoch {
	e.key = e.key.derive(forGroup, uint64(group))
	return e
}

// ofSource is one of the epochs that a mixture's source walks.
func (e epoch) ofSource(source int, number int64) epoch {
	return newEpoch(e.seed.derive(forSource, uint64(source)), number, e.shuffled)
}

// picks are the units of some batches, as places in a split. Each unit has one or more items.
// A slice has an entry for each item, or is empty where the picker has no use for it.
type picks struct {
	reader *shards.Reader
	// keyed asks for epochKeys.
	keyed bool
	// outlined asks for the sizes of packed rows, each as one item, in place of their examples.
	outlined bool

	examples []int64
	// pieces are the parts of their examples that packed items take.
	pieces    []shards.Extent
	sizes     []rowSize
	windows   []window
	epochKeys []key
	sources   []int32
	// ends has the end of each unit among the items. It is empty if each unit is one item.
	ends []int

	// substitutes lists, in order, the items that stand in for others.
	substitutes []int

	// runs are the tokens of the windows.
	runs []shards.Extent

	mixing *mixing
	spans  []shards.Extent // scratch
}

// A window is the runs of tokens from first up to end.
type window struct{ first, end int }

func (p *picks) runsOf(item int) []shards.Extent {
	return p.runs[p.windows[item].first:p.windows[item].end]
}

func (p *picks) reset(reader *shards.Reader, keyed bool) {
	p.reader, p.keyed, p.outlined, p.sizes, p.substitutes = reader, keyed, false, p.sizes[:0], p.substitutes[:0]
	p.examples, p.pieces, p.windows, p.runs = p.examples[:0], p.pieces[:0], p.windows[:0], p.runs[:0]
	p.epochKeys, p.sources, p.ends = p.epochKeys[:0], p.sources[:0], p.ends[:0]
}

func (p *picks) items() int { return len(p.examples) + len(p.windows) + len(p.sizes) }

// add lets a picker pick, and notes the epoch of what it picked.
func (p *picks) add(l picker, positions []int64, e epoch) error {
	err := l.pick(p, positions, e)
	for p.keyed && len(p.epochKeys) < p.items() {
		p.epochKeys = append(p.epochKeys, e.key)
	}
	return err
}

// start is a unit's first item, and so the end of the unit before.
func (p *picks) start(unit int) int {
	if len(p.ends) == 0 || unit == 0 {
		return unit
	}
	return p.ends[unit-1]
}

func (p *picks) source(item int) int {
	if len(p.sources) == 0 {
		return 0
	}
	return int(p.sources[item])
}

func (p *picks) unitOf(item int) int {
	if len(p.ends) == 0 {
		return item
	}
	return sort.SearchInts(p.ends, item+1)
}
