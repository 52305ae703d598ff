package loader

import "github.com/tokenfeed/tokenfeed/shards"

// picks are the rows of some batches, as places in a split.
type picks struct {
	// examples has each row's example. It is empty for windows.
	examples []int64
	extents  []shards.Extent
	// wraps has, for each window, the part that continues at the split's start.
	wraps []shards.Extent
}

func (p *picks) reset() { p.examples, p.extents, p.wraps = p.examples[:0], p.extents[:0], p.wraps[:0] }

// An epoch holds what is keyed by a seed and an epoch's number.
type epoch struct {
	key      key
	shuffled bool
	rows     permutation
}

func newEpoch(l layout, seed uint64, number int64, shuffled bool) *epoch {
	e := &epoch{key: key(seed).derive(forEpoch, uint64(number)), shuffled: shuffled}
	if shuffled {
		e.rows = newPermutation(l.count(true), e.key)
	}
	return e
}

// padLayout makes a row of each example.
type padLayout struct{ first, examples int64 }

func (l *padLayout) count(bool) int64 { return l.examples }

func (l *padLayout) pick(p *picks, numbers []int64, _ *epoch) {
	for _, number := range numbers {
		p.examples = append(p.examples, l.first+number)
	}
}

// windowLayout cuts the joined tokens into rows of length + 1, which overlap by one.
type windowLayout struct{ first, tokens, length int64 }

func (l *windowLayout) count(shuffled bool) int64 {
	if shuffled {
		return (l.tokens - 1) / l.length
	}
	return ceilDiv(max(l.tokens-1, 0), l.length)
}

func (l *windowLayout) pick(p *picks, numbers []int64, e *epoch) {
	// Each epoch cuts elsewhere, so the few tokens that fill no row differ too.
	var offset int64
	if e.shuffled {
		offset = e.key.derive(forOffset, 0).below(l.tokens)
	}
	for _, number := range numbers {
		start := offset + number*l.length
		if start >= l.tokens {
			start -= l.tokens
		}
		length := min(l.length+1, l.tokens-start)
		wrap := shards.Extent{Start: l.first}
		if e.shuffled {
			wrap.Length = int(l.length + 1 - length)
		}
		p.extents = append(p.extents, shards.Extent{Start: l.first + start, Length: int(length)})
		p.wraps = append(p.wraps, wrap)
	}
}
