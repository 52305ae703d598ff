// Package cache remembers the ids of words, in a fixed amount of memory that
// holds no pointers for the collector to follow.
package cache

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"github.com/tokenfeed/tokenfeed/tokenizer/internal/pattern"
)

const (
	shortWord = 15 // bytes that fit in a key, beside their count
	fewIDs    = 3  // ids that fit in an entry

	// Longer words seldom come again. In ASCII they may be rules or indentation.
	longestWord  = 36
	longestASCII = 128
)

// A key is a short word itself, or the hash and length of a long one. No word
// has the zero key.
type key struct{ low, high uint64 }

// An entry holds up to fewIDs ids, then their count. For more ids or for a long
// word it holds a place in the overflow, the count there, 0 and spilled.
type entry struct {
	key   key
	value [fewIDs + 1]uint32
}

const spilled = fewIDs + 1

// A bucket is one cache line. A new word takes the second entry, and only its
// next use moves it to the first, so rare words do not push out common ones.
type bucket [2]entry

// A Cache is for one goroutine.
type Cache struct {
	buckets []bucket
	shift   uint
	// overflow holds the ids of each spilled entry, then the bytes of a long word.
	overflow []byte
}

// New returns a cache of 64<<order bytes, and half as much again for overflow.
func New(order uint) *Cache {
	return &Cache{buckets: newBuckets(1 << order), shift: 64 - order, overflow: make([]byte, 0, 32<<order)}
}

// shortMasks keeps the bytes of a word of each length.
var shortMasks = [shortWord + 1]key{
	{0, 0}, {1<<8 - 1, 0}, {1<<16 - 1, 0}, {1<<24 - 1, 0}, {1<<32 - 1, 0}, {1<<40 - 1, 0}, {1<<48 - 1, 0},
	{1<<56 - 1, 0}, {1<<64 - 1, 0}, {1<<64 - 1, 1<<8 - 1}, {1<<64 - 1, 1<<16 - 1}, {1<<64 - 1, 1<<24 - 1},
	{1<<64 - 1, 1<<32 - 1}, {1<<64 - 1, 1<<40 - 1}, {1<<64 - 1, 1<<48 - 1}, {1<<64 - 1, 1<<56 - 1},
}

func shortKey(padded *[shortWord + 1]byte, length uint64) key {
	mask := &shortMasks[length&shortWord]
	return key{
		binary.LittleEndian.Uint64(padded[:]) & mask.low,
		binary.LittleEndian.Uint64(padded[8:])&mask.high | length<<56,
	}
}

func keyOf(word []byte) (k key, cacheable bool) {
	switch n := len(word); {
	case n <= shortWord && cap(word) > shortWord:
		return shortKey((*[shortWord + 1]byte)(word[:shortWord+1]), uint64(n)), true
	case n <= shortWord:
		var padded [shortWord + 1]byte
		copy(padded[:], word)
		return shortKey(&padded, uint64(n)), true
	case n <= longestWord || n <= longestASCII && word[n/2]|word[n-1] < utf8.RuneSelf:
		return key{xxh3.Hash(word), 0xFF<<56 | uint64(n)}, true
	}
	return key{}, false
}

func (k key) hash() uint64 {
	return (k.low ^ bits.RotateLeft64(k.high*0xC2B2AE3D27D4EB4F, 29)) * 0x9E3779B97F4A7C15
}

// Append appends the ids of words, which are spans of text and not empty, up to
// the first that is not cached, and returns the rest. It may write to dst and
// read from text anywhere within their capacity.
func (c *Cache) Append(dst []uint32, text []byte, words []pattern.Span) ([]uint32, []pattern.Span) {
	for len(words) > 0 {
		if cap(dst)-len(dst) <= fewIDs {
			dst = slices.Grow(dst, len(words)+fewIDs)
		}
		n, done := c.appendCommon(dst[len(dst):cap(dst)], text[:cap(text)], words)
		if dst, words = dst[:len(dst)+n], words[done:]; len(words) == 0 {
			break
		}
		var ok bool
		if dst, ok = c.appendOne(dst, text[words[0].Start:words[0].End]); !ok {
			break
		}
		words = words[1:]
	}
	return dst, words
}

// appendCommon is the hot loop: short words, with few ids, in a first entry.
func (c *Cache) appendCommon(out []uint32, text []byte, words []pattern.Span) (ids, done int) {
	buckets, shift := c.buckets, c.shift&63
	for i, w := range words {
		start, length := int(w.Start), uint64(w.End-w.Start)
		if length > shortWord || start+shortWord >= len(text) || ids+fewIDs >= len(out) {
			return ids, i
		}
		k := shortKey((*[shortWord + 1]byte)(text[start:start+shortWord+1]), length)
		e := &buckets[k.hash()>>shift][0]
		count := e.value[fewIDs]
		if e.key != k || count == spilled {
			return ids, i
		}
		*(*[fewIDs + 1]uint32)(out[ids : ids+fewIDs+1]) = e.value
		ids += int(count)
	}
	return ids, len(words)
}

func (c *Cache) appendOne(dst []uint32, word []byte) ([]uint32, bool) {
	k, cacheable := keyOf(word)
	if !cacheable {
		return dst, false
	}
	b := &c.buckets[k.hash()>>c.shift]
	if b[0].key != k {
		if b[1].key != k {
			return dst, false
		}
		b[0], b[1] = b[1], b[0]
	}
	value := &b[0].value
	if count := value[fewIDs]; count != spilled {
		return append(dst, value[:count]...), true
	}
	stored, size := c.overflow[value[0]:], 4*int(value[1])
	if len(word) > shortWord && string(stored[size:size+len(word)]) != string(word) {
		return dst, false
	}
	for stored = stored[:size]; len(stored) >= 4; stored = stored[4:] {
		dst = append(dst, binary.LittleEndian.Uint32(stored))
	}
	return dst, true
}

// Store remembers the ids of a word that Append did not find.
func (c *Cache) Store(word []byte, ids []uint32) {
	k, cacheable := keyOf(word)
	if !cacheable || len(ids) > 2*longestASCII {
		return
	}
	e := entry{key: k}
	if len(word) <= shortWord && len(ids) <= fewIDs {
		e.value[fewIDs] = uint32(copy(e.value[:], ids))
	} else {
		if cap(c.overflow)-len(c.overflow) < 4*len(ids)+len(word) {
			c.dropSpilled()
		}
		e.value = [...]uint32{uint32(len(c.overflow)), uint32(len(ids)), 0, spilled}
		for _, id := range ids {
			c.overflow = binary.LittleEndian.AppendUint32(c.overflow, id)
		}
		if len(word) > shortWord {
			c.overflow = append(c.overflow, word...)
		}
	}
	if b := &c.buckets[k.hash()>>c.shift]; b[0].key == (key{}) {
		b[0] = e
	} else {
		b[1] = e
	}
}

func (c *Cache) dropSpilled() {
	c.overflow = c.overflow[:0]
	for i := range c.buckets {
		for j := range c.buckets[i] {
			if e := &c.buckets[i][j]; e.value[fewIDs] == spilled {
				*e = entry{}
			}
		}
	}
}
