package model

import (
	"cmp"
	"math/bits"
	"slices"
)

type merge struct{ left, right, result uint32 }

const (
	rankBits = 64 - 2*idBits
	noRank   = 1<<rankBits - 1
	freeSlot = ^uint64(0)
)

// A mergeTable finds the rank of two neighbours. Whether they have one cannot
// be predicted, so it is a perfect hash, which needs no branch: a pair's hash
// picks a group, and the group's salt sends all its pairs to slots of their own.
type mergeTable struct {
	salts   []uint16
	slots   []uint64 // left, right and rank, or freeSlot
	results []uint32 // by rank
}

func pairOf(left, right uint32) uint64 { return uint64(left)<<idBits | uint64(right) }

func hashOf(pair uint64) uint64 { return pair * 0x9E3779B97F4A7C15 }

// scale maps a hash to a number below n.
func scale(hash uint64, n int) uint64 {
	high, _ := bits.Mul64(hash, uint64(n))
	return high
}

func (t *mergeTable) slot(hash uint64, salt uint16) *uint64 {
	return &t.slots[scale((hash^uint64(salt))*0xC2B2AE3D27D4EB4F, len(t.slots))]
}

func (t *mergeTable) rank(left, right uint32) uint32 {
	pair := pairOf(left, right)
	hash := hashOf(pair)
	// Only the pair's own slot leaves no high bits.
	return uint32(min(*t.slot(hash, t.salts[scale(hash, len(t.salts))])^pair<<rankBits, noRank))
}

func newMergeTable(merges []merge) mergeTable {
	t := mergeTable{results: make([]uint32, len(merges))}
	for rank, m := range merges {
		t.results[rank] = m.result
	}
	for size := len(merges)*5/4 + 1; !t.fill(merges, size); {
		size *= 2
	}
	return t
}

// fill finds a salt for each group, the largest first, if size slots allow it.
func (t *mergeTable) fill(merges []merge, size int) bool {
	t.salts, t.slots = make([]uint16, size/4+1), slices.Repeat([]uint64{freeSlot}, size)
	groups := make([][]uint64, len(t.salts))
	for rank, m := range slices.Backward(merges) { // a repeated merge takes its last rank
		pair := pairOf(m.left, m.right)
		group := &groups[scale(hashOf(pair), len(groups))]
		if !slices.ContainsFunc(*group, func(entry uint64) bool { return entry>>rankBits == pair }) {
			*group = append(slices.Grow(*group, max(4-len(*group), 0)), pair<<rankBits|uint64(rank))
		}
	}
	slices.SortFunc(groups, func(a, b []uint64) int { return cmp.Compare(len(b), len(a)) })
	for _, group := range groups {
		if len(group) == 0 {
			break
		}
		salt := &t.salts[scale(hashOf(group[0]>>rankBits), len(groups))]
		for !t.place(group, *salt) {
			if *salt++; *salt == 0 {
				return false
			}
		}
	}
	return true
}

// place puts all of group in free slots, or none of it.
func (t *mergeTable) place(group []uint64, salt uint16) bool {
	for i, entry := range group {
		slot := t.slot(hashOf(entry>>rankBits), salt)
		if *slot != freeSlot {
			for _, placed := range group[:i] {
				*t.slot(hashOf(placed>>rankBits), salt) = freeSlot
			}
			return false
		}
		*slot = entry
	}
	return true
}
