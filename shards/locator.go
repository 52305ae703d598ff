package shards

import "math/bits"

// A locator finds which of several consecutive runs holds a number, in constant time and with
// no branch that a shuffled order would mispredict.
type locator struct {
	starts  []int64 // of each run, then the end of the last
	buckets []int32 // the run that holds each bucket's first number
	shift   uint
}

func newLocator(sizes []int64) locator {
	l := locator{starts: make([]int64, len(sizes)+1)}
	for i, size := range sizes {
		l.starts[i+1] = l.starts[i] + size
	}
	l.shift = uint(bits.Len64(uint64(l.total() / int64(32*len(sizes)+1))))
	run := 0
	for number := int64(0); number < l.total(); number += 1 << l.shift {
		for l.starts[run+1] <= number {
			run++
		}
		l.buckets = append(l.buckets, int32(run))
	}
	return l
}

func (l *locator) total() int64 { return l.starts[len(l.starts)-1] }

func (l *locator) size(run int) int64 { return l.starts[run+1] - l.starts[run] }

// find returns the run that holds number, and number's place in it.
func (l *locator) find(number int64) (run int, index int64) {
	run = int(l.buckets[number>>(l.shift&63)])
	for l.starts[run+1] <= number {
		run++
	}
	return run, number - l.starts[run]
}
