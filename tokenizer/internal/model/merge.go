package model

// A merger applies merges: the lowest rank first, and of equals the leftmost.
type merger struct {
	table  mergeTable
	banned IDSet
	nodes  []node
	queue  queue

	// For each of a few symbols: its neighbours, and its offer, which is the rank
	// of merging with the next and then its own place, so that the least wins.
	prev, next [fewSymbols + 1]uint8
	offers     [fewSymbols + 1]uint32
}

// merge appends the tokens that symbols merge into. It may overwrite symbols.
func (m *merger) merge(dst, symbols []uint32) []uint32 {
	if len(symbols) < 2 {
		return append(dst, symbols...)
	}
	if len(symbols) <= fewSymbols {
		return m.mergeFew(dst, symbols)
	}
	for window := firstWindow; ; window *= 8 {
		if merged, ok := m.mergeInWindows(dst, symbols, window); ok {
			return merged
		}
	}
}

// Up to fewSymbols, looking at every offer for each merge beats a heap.
const (
	placeBits  = 7
	fewSymbols = 1<<placeBits - 1
	idle       = noRank << placeBits
)

// mergeFew links the symbols in a ring with one more, which merges with none,
// so that the ends of the word need no branch.
func (m *merger) mergeFew(dst, symbols []uint32) []uint32 {
	const sentinel = maxID + 1
	n := len(symbols)
	symbols = append(symbols, sentinel)
	for i := range n {
		m.prev[(i+1)&fewSymbols], m.next[i&fewSymbols] = uint8(i), uint8(i+1)
		m.offers[i&fewSymbols] = m.table.rank(symbols[i], symbols[i+1])<<placeBits | uint32(i)
	}
	m.prev[0] = uint8(n)
	offers := m.offers[:(n+3)&^3]
	for i := n; i < len(offers); i++ {
		offers[i] = idle
	}
	for best := least(offers); best < idle; best = least(offers) {
		i, merged := best&fewSymbols, m.table.results[best>>placeBits]
		if m.banned.Has(merged) {
			m.offers[i] = idle
			continue
		}
		before, gone := m.prev[i]&fewSymbols, m.next[i]&fewSymbols
		after := m.next[gone] & fewSymbols
		symbols[i], m.next[i], m.prev[after], m.offers[gone] = merged, after, uint8(i), idle
		m.offers[i] = m.table.rank(merged, symbols[after])<<placeBits | i
		m.offers[before] = m.table.rank(symbols[before], merged)<<placeBits | uint32(before)
	}
	for i := uint8(0); int(i) < n; i = m.next[i&fewSymbols] {
		dst = append(dst, symbols[i])
	}
	return dst
}

// least takes offers in fours. It is not inlined, since the compiler would then
// see that an address depends on the result, and turn each min into a branch.
//
//go:noinline
func least(offers []uint32) uint32 {
	best := uint32(idle)
	for ; len(offers) >= 4; offers = offers[4:] {
		best = min(best, min(min(offers[0], offers[1]), min(offers[2], offers[3])))
	}
	return best
}
