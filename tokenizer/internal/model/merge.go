package model

// A merger applies merges: the lowest rank first, and of equals the leftmost.
type merger struct {
	table  mergeTable
	banned IDSet
	nodes  []node
	queue  queue

	// A few symbols are linked in a ring with a sentinel, which merges with none,
	// so that the ends of the word need no branch. A bid is the rank of merging a
	// symbol with the next and then its place, so that the least wins.
	few  [256]symbol
	bids [256]uint32
}

type symbol struct {
	id, result uint32
	prev, next uint8
}

// merge appends the tokens that symbols merge into.
func (m *merger) merge(dst, symbols []uint32) []uint32 {
	if len(symbols) < 2 {
		return append(dst, symbols...)
	}
	if len(symbols) <= fewSymbols {
		last := len(symbols) - 1
		for i, id := range symbols[:last] {
			m.link(uint8(i), id, m.table.offer(id, symbols[i+1]))
		}
		return m.mergeFew(dst, uint8(last), symbols[last])
	}
	for window := firstWindow; ; window *= 8 {
		if merged, ok := m.mergeInWindows(dst, symbols, window); ok {
			return merged
		}
	}
}

// mergeShorthand is merge for a few symbols that are written in shorthand.
func (m *merger) mergeShorthand(dst []uint32, word []byte, s *shorthand) []uint32 {
	last := len(word) - 1
	for i, b := range word[:last] {
		m.link(uint8(i), s.ids[b], s.offers[b][word[i+1]])
	}
	return m.mergeFew(dst, uint8(last), s.ids[word[last]])
}

// Up to fewSymbols, looking at every bid for each merge beats a heap.
const (
	fewSymbols = 120
	idle       = noRank << 8
	sentinel   = maxID + 1
)

func (m *merger) link(i uint8, id uint32, o offer) {
	m.few[i], m.bids[i] = symbol{id, o.result, i - 1, i + 1}, o.rank<<8|uint32(i)
}

// mergeFew links the last symbol after the others, and merges them all.
func (m *merger) mergeFew(dst []uint32, last uint8, lastID uint32) []uint32 {
	end := last + 1
	*(*[8]uint32)(m.bids[last:]) = [8]uint32{idle, idle, idle, idle, idle, idle, idle, idle}
	m.link(last, lastID, offer{rank: noRank})
	m.few[0].prev, m.few[end].id = end, sentinel
	for best := m.least(last); best < idle; best = m.least(last) {
		i := uint8(best)
		s := &m.few[i]
		if m.banned.Has(s.result) {
			m.bids[i] = idle
			continue
		}
		m.bids[s.next] = idle
		s.id, s.next = s.result, m.few[s.next].next
		before, after := &m.few[s.prev], &m.few[s.next]
		after.prev = i
		o := m.table.offer(s.id, after.id)
		s.result, m.bids[i] = o.result, o.rank<<8|uint32(i)
		o = m.table.offer(before.id, s.id)
		before.result, m.bids[s.prev] = o.result, o.rank<<8|uint32(s.prev)
	}
	for i := uint8(0); i != end; i = m.few[i].next {
		dst = append(dst, m.few[i].id)
	}
	return dst
}

// least takes n bids in eights. It is not inlined, since the compiler would then
// see that an address depends on the result, and turn each min into a branch.
//
//go:noinline
func (m *merger) least(n uint8) uint32 {
	best := uint32(idle)
	for i := 0; i < int(n); i += 8 {
		b := (*[8]uint32)(m.bids[i&0x78:])
		best = min(best, min(min(b[0], b[1]), min(b[2], b[3])), min(min(b[4], b[5]), min(b[6], b[7])))
	}
	return best
}
