package train

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
)

// A table counts words, and keeps them in the order of their first appearance.
// It holds no pointers but its three slices.
type table struct {
	// A slot is 0, or the top half of a word's hash above its place in words plus one.
	slots []uint64
	words []countedWord
	text  []byte
	seed  seed
}

type countedWord struct {
	head          uint64 // the first bytes, which are all of most words
	count         int64
	start, length uint32 // in text
}

const headBytes = 8

// A seed differs from run to run, so that no input can crowd the slots. Results never depend on it.
type seed struct {
	long  maphash.Seed
	short uint64
}

func newTable() *table {
	return &table{slots: make([]uint64, 1<<10), seed: seed{maphash.MakeSeed(), rand.Uint64()}}
}

func (t *table) spelling(w *countedWord) []byte { return t.text[w.start : w.start+w.length] }

// add counts a word, which is not empty. It may read, but never uses, the bytes up to its capacity.
func (t *table) add(word []byte, count int64) {
	var head, hash uint64
	if cap(word) >= headBytes {
		head = binary.LittleEndian.Uint64(word[:headBytes])
	} else {
		var padded [headBytes]byte
		copy(padded[:], word)
		head = binary.LittleEndian.Uint64(padded[:])
	}
	if len(word) <= headBytes {
		head &= ^uint64(0) >> (uint(64-8*len(word)) & 63)
		hash = scatter(head ^ t.seed.short)
	} else {
		hash = maphash.Bytes(t.seed.long, word)
	}
	mask := uint64(len(t.slots) - 1)
	for i := hash >> 32 & mask; ; i = (i + 1) & mask {
		slot := t.slots[i]
		if slot == 0 {
			t.words = append(t.words, countedWord{head, count, uint32(len(t.text)), uint32(len(word))})
			t.text = append(t.text, word...)
			if t.slots[i] = hash>>32<<32 | uint64(len(t.words)); 2*len(t.words) > len(t.slots) {
				t.slots = doubled(t.slots)
			}
			return
		}
		if (slot^hash)>>32 == 0 {
			w := &t.words[uint32(slot)-1]
			if w.head == head && int(w.length) == len(word) && (len(word) <= headBytes || bytes.Equal(t.spelling(w), word)) {
				w.count += count
				return
			}
		}
	}
}

func scatter(x uint64) uint64 {
	high, low := bits.Mul64(x, 0x9E3779B97F4A7C15)
	return (high ^ low) * 0xC2B2AE3D27D4EB4F
}

// doubled moves slots, each of which has the top half of its hash, to twice the room.
func doubled(old []uint64) []uint64 {
	slots := make([]uint64, 2*len(old))
	for _, slot := range old {
		if slot != 0 {
			place(slots, slot)
		}
	}
	return slots
}

func place(slots []uint64, slot uint64) {
	mask := uint64(len(slots) - 1)
	i := slot >> 32 & mask
	for slots[i] != 0 {
		i = (i + 1) & mask
	}
	slots[i] = slot
}

// reset forgets the words, and keeps the memory.
func (t *table) reset() {
	clear(t.slots)
	t.words, t.text = t.words[:0], t.text[:0]
}

// recount gives each word the count that it returns, in place, and drops it if that is 0.
func (t *table) recount(count func(word []byte, old int64) int64) {
	words, text := t.words, t.text
	t.reset()
	for _, w := range words { // what is written never overtakes what is read
		word := text[w.start : w.start+w.length]
		if n := count(word, w.count); n > 0 {
			t.add(word, n)
		}
	}
}
