package train

import "math/rand/v2"

// A pair is two tokens that stand side by side.
type pair struct {
	left, right uint32
	count       int64
	// places has the first cell of each occurrence, in order, and of some that have since been merged away.
	places []uint32
}

func keyOf(left, right uint32) uint64 { return uint64(left)<<32 | uint64(right) }

// pairs finds a pair by its tokens. A pair's number never changes.
type pairs struct {
	pages []*[pageSize]pair // so that growing copies nothing
	size  uint32
	// A slot is 0, or the top half of a key's hash above the pair's number plus one.
	slots []uint64
	seed  uint64
}

const pageSize = 1 << 12

func newPairs() *pairs { return &pairs{slots: make([]uint64, 1<<10), seed: rand.Uint64()} }

func (p *pairs) at(number uint32) *pair { return &p.pages[number/pageSize][number%pageSize] }

// find returns nil for a pair that was never added.
func (p *pairs) find(left, right uint32) (*pair, uint32) {
	hash, mask := scatter(keyOf(left, right)^p.seed)>>32, uint64(len(p.slots)-1)
	for i := hash & mask; p.slots[i] != 0; i = (i + 1) & mask {
		if slot := p.slots[i]; slot>>32 == hash {
			if found := p.at(uint32(slot) - 1); found.left == left && found.right == right {
				return found, uint32(slot) - 1
			}
		}
	}
	return nil, 0
}

// add takes a pair that is not there yet.
func (p *pairs) add(left, right uint32) (*pair, uint32) {
	if p.size%pageSize == 0 {
		p.pages = append(p.pages, new([pageSize]pair))
	}
	added := p.at(p.size)
	added.left, added.right = left, right
	if p.size++; 2*int(p.size) > len(p.slots) {
		p.slots = doubled(p.slots)
	}
	place(p.slots, scatter(keyOf(left, right)^p.seed)>>32<<32|uint64(p.size))
	return added, p.size - 1
}
