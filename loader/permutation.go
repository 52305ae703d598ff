package loader

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"
)

// Saved positions mean nothing if anything in this file changes.

// A key decides one random choice.
type key uint64

// Each use of randomness derives its own key.
const (
	forEpoch = iota + 1
	forRound
	forOffset
	forLength
	forMasks
	forSource
	forJitter
	forTurn
	forBlocks
	forGroup
	forTransform
	forPart
	forBalance
	forSubstitute
	forRanks
	forDraw
	forMove
)

// derive hashes, since adding would give seed 1 in epoch 0 the order of seed 0 in epoch 1.
func (k key) derive(use, number uint64) key {
	var input [24]byte
	binary.LittleEndian.PutUint64(input[0:], uint64(k))
	binary.LittleEndian.PutUint64(input[8:], use)
	binary.LittleEndian.PutUint64(input[16:], number)
	return key(xxh3.Hash(input[:]))
}

// below maps the key to a number from 0 up to n.
func (k key) below(n int64) int64 {
	high, _ := bits.Mul64(uint64(k), uint64(n))
	return int64(high)
}

// A permutation shuffles the numbers below n with no table. It is a Feistel network over the next
// power of two, applied again to any result that is too large.
type permutation struct {
	n                 uint64
	lowBits, highBits uint
	rounds            [8]uint64
}

func newPermutation(n int64, k key) permutation {
	width := uint(max(8, bits.Len64(uint64(n-1))))
	p := permutation{n: uint64(n), lowBits: width / 2, highBits: width - width/2}
	for i := range p.rounds {
		p.rounds[i] = uint64(k.derive(forRound, uint64(i)))
	}
	return p
}

// scramble's upper half depends on every bit of its input.
func scramble(x uint64) uint64 {
	x *= 0x9e3779b97f4a7c15
	return (x ^ x>>32) * 0xd6e8feb86659fd93
}

// mix is the finalizer of SplitMix64: a cheap hash for the choices made for each row or token.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// at is the key's number-th random value.
func (k key) at(number uint64) key { return key(mix(uint64(k) + (number+1)*0x9e3779b97f4a7c15)) }

const mostShuffledWhole = 64

// shuffleFew replaces numbers below n by their images under a Fisher-Yates shuffle.
func shuffleFew(numbers []int64, n int64, k key) {
	var images [mostShuffledWhole]uint8
	for i := range n {
		other := k.at(uint64(i)).below(i + 1)
		images[i] = images[other]
		images[other] = uint8(i)
	}
	for i, number := range numbers {
		numbers[i] = int64(images[number])
	}
}

const permutationChunk = 128

// apply replaces each number by its image.
func (p *permutation) apply(numbers []int64) {
	var lows, highs [permutationChunk]uint64
	var places [permutationChunk]int32
	lowBits := p.lowBits & 63
	lowMask, highMask := uint64(1)<<lowBits-1, uint64(1)<<(p.highBits&63)-1
	for len(numbers) > 0 {
		size := min(permutationChunk, len(numbers))
		for i, number := range numbers[:size] {
			lows[i], highs[i], places[i] = uint64(number)&lowMask, uint64(number)>>lowBits, int32(i)
		}
		for left := size; left > 0; {
			p.runRounds(&lows, &highs, left, lowMask, highMask)
			again := 0
			for i, place := range places[:left] {
				image := highs[i]<<lowBits | lows[i]
				numbers[place] = int64(image)
				lows[again], highs[again], places[again] = lows[i], highs[i], place
				again += int((p.n - 1 - image) >> 63) // 1 if the image is too large, with no branch
			}
			left = again
		}
		numbers = numbers[size:]
	}
}

// runRoundsInGo runs two rounds over all numbers before the next two, so that their multiplications overlap.
func (p *permutation) runRoundsInGo(lows, highs []uint64, lowMask, highMask uint64) {
	highs = highs[:len(lows)]
	for round := 0; round < len(p.rounds); round += 2 {
		first, second := p.rounds[round], p.rounds[round+1]
		for i, low := range lows {
			high := (highs[i] + scramble(low+first)>>32) & highMask
			highs[i], lows[i] = high, (low+scramble(high+second)>>32)&lowMask
		}
	}
}

// manyShuffles gives each of a few numbers a shuffle of its own. Unlike a [permutation], one takes no setting up.
// It multiplies, adds and folds within the next power of two, and does so again to a result that is too large.
type manyShuffles struct {
	counts, keys [permutationChunk]uint64
}

const shuffleRounds = 4

func nextRoundKey(k uint64) uint64 { return bits.RotateLeft64(k*0x9e3779b97f4a7c15, 32) }

func (m *manyShuffles) set(i int, count int64, k key) {
	m.counts[i], m.keys[i] = uint64(count), mix(uint64(k))
}

// apply replaces each number by its image among its count.
func (m *manyShuffles) apply(numbers []int64) {
	var places [permutationChunk]uint8
	for i := range numbers {
		places[i] = uint8(i)
	}
	for left := len(numbers); left > 0; {
		again := 0
		for _, place := range places[:left] {
			x, k, last := uint64(numbers[place]), m.keys[place], m.counts[place]-1
			width := uint(bits.Len64(last))
			mask, half := uint64(1)<<(width&63)-1, (width+1)/2&63
			for range shuffleRounds {
				k = nextRoundKey(k)
				x = (x*(k|1) + k>>16) & mask
				x ^= x >> half
			}
			numbers[place], places[again] = int64(x), place
			again += int((last - x) >> 63) // 1 if the image is too large, with no branch
		}
		left = again
	}
}

// unshuffle is the reverse of [epoch.shuffle]: the network runs backwards.
func (e epoch) unshuffle(units []int64, count int64) {
	if !e.shuffled || count <= 1 || len(units) == 0 {
		return
	}
	p := newPermutation(count, e.key)
	lowMask, highMask := uint64(1)<<p.lowBits-1, uint64(1)<<p.highBits-1
	for i, unit := range units {
		for again := true; again; again = unit >= count {
			low, high := uint64(unit)&lowMask, uint64(unit)>>p.lowBits
			for round := len(p.rounds) - 2; round >= 0; round -= 2 {
				low = (low - scramble(high+p.rounds[round+1])>>32) & lowMask
				high = (high - scramble(low+p.rounds[round])>>32) & highMask
			}
			unit = int64(high<<p.lowBits | low)
		}
		units[i] = unit
	}
}

// unshuffleOfLength is the reverse of [epoch.shuffleOfLength].
func (e epoch) unshuffleOfLength(length int64, places []int64, count int64) {
	if count > mostShuffledWhole {
		e.key = e.key.derive(forLength, uint64(length))
		e.unshuffle(places, count)
		return
	}
	for i, place := range places {
		images := make([]int64, count)
		for n := range images {
			images[n] = int64(n)
		}
		e.shuffleOfLength(length, images, count)
		places[i] = int64(slices.Index(images, place))
	}
}

// unshuffleOne is the reverse of one of [manyShuffles].
func unshuffleOne(number, count int64, of key) int64 {
	var keys [shuffleRounds]uint64
	for round, k := 0, mix(uint64(of)); round < len(keys); round++ {
		k = nextRoundKey(k)
		keys[round] = k
	}
	width := uint(bits.Len64(uint64(count - 1)))
	x := uint64(number)
	for again := true; again; again = x >= uint64(count) {
		for _, k := range slices.Backward(keys[:]) {
			inverse := k | 1 // Newton's method doubles the bits that are right
			for range 5 {
				inverse *= 2 - (k|1)*inverse
			}
			x = (x ^ x>>((width+1)/2) - k>>16) * inverse & (1<<width - 1)
		}
	}
	return int64(x)
}
