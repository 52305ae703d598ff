package model

import (
	"math/bits"
	"slices"
)

type merge struct{ left, right, result uint32 }

const (
	rankBits = 64 - 2*idBits
	noRank   = 1<<rankBits - 1
)

// A mergeTable finds the rank of two neighbours, by linear probing.
type mergeTable struct {
	slots   []uint64 // left, right and rank, or freeSlot
	shift   uint
	results []uint32 // by rank
}

const freeSlot = ^uint64(0)

func newMergeTable(merges []merge) mergeTable {
	order := bits.Len(uint(2*len(merges) + 1))
	t := mergeTable{slots: slices.Repeat([]uint64{freeSlot}, 1<<order), shift: uint(64 - order)}
	for rank, m := range merges {
		pair := pairOf(m.left, m.right)
		t.slots[t.place(pair)] = pair<<rankBits | uint64(rank) // a repeated merge takes its last rank
		t.results = append(t.results, m.result)
	}
	return t
}

func pairOf(left, right uint32) uint64 { return uint64(left)<<idBits | uint64(right) }

// place returns the slot that holds pair, or the free one that would.
func (t *mergeTable) place(pair uint64) int {
	i := int(pair * 0x9E3779B97F4A7C15 >> (t.shift & 63))
	for t.slots[i]>>rankBits != pair && t.slots[i] != freeSlot {
		i = (i + 1) & (len(t.slots) - 1)
	}
	return i
}

// A merger applies merges: the lowest rank first, and of equals the leftmost.
type merger struct {
	table  *mergeTable
	banned IDSet
	nodes  []node
	queue  queue
}

func (m *merger) rank(left, right uint32) uint32 {
	rank := uint32(m.table.slots[m.table.place(pairOf(left, right))] & noRank)
	if rank != noRank && m.banned.Has(m.table.results[rank]) {
		return noRank
	}
	return rank
}

// merge appends the tokens that symbols merge into. It may overwrite symbols.
func (m *merger) merge(dst, symbols []uint32) []uint32 {
	if len(symbols) <= fewSymbols {
		return m.mergeFew(dst, symbols)
	}
	for window := firstWindow; ; window *= 8 {
		if merged, ok := m.mergeInWindows(dst, symbols, window); ok {
			return merged
		}
	}
}

// Up to fewSymbols, looking at every pair for each merge beats a heap.
const (
	placeBits  = 6
	fewSymbols = 1<<placeBits - 1
)

func (m *merger) mergeFew(dst, symbols []uint32) []uint32 {
	const idle = noRank << placeBits
	var (
		offers     [fewSymbols + 1]uint32 // rank and place, so that the least is the next merge
		prev, next [fewSymbols + 1]uint8
	)
	n := len(symbols)
	for i := range n {
		prev[i], next[i], offers[i] = uint8(i-1), uint8(i+1), idle
		if i+1 < n {
			offers[i] = m.rank(symbols[i], symbols[i+1])<<placeBits | uint32(i)
		}
	}
	for {
		best := uint32(idle)
		for _, offer := range offers[:n] {
			best = min(best, offer)
		}
		if best == idle {
			break
		}
		i := best & fewSymbols
		gone := next[i] & fewSymbols
		after := next[gone] & fewSymbols
		merged := m.table.results[best>>placeBits]
		symbols[i], next[i], prev[after] = merged, after, uint8(i)
		offers[i], offers[gone] = idle, idle
		if int(after) < n {
			offers[i] = m.rank(merged, symbols[after])<<placeBits | i
		}
		if i > 0 {
			before := prev[i] & fewSymbols
			offers[before] = m.rank(symbols[before], merged)<<placeBits | uint32(before)
		}
	}
	for i := 0; i < n; i = int(next[i]) {
		dst = append(dst, symbols[i])
	}
	return dst
}
