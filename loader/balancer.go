package loader

import (
	"math/bits"
	"slices"
)

// costBits is the precision to which a step's costs are compared.
const costBits = 20

// A balancer shares out a step's rows by their costs, in batches of some size.
type balancer struct {
	ranks, size int
	// padded says that each row of a batch costs as much as its longest.
	padded bool
	// turn renumbers the ranks. Otherwise one would always get the longest documents, and log an unfair loss.
	turn int
}

// order overwrites the costs, and returns the order of a [reordering].
//
// The costliest rows go to the ranks' first batches, the next to their second, and so on. That serves ranks
// which wait for each other after every batch. Of the batches that run together, the costliest goes to the rank that
// has had least to do, which serves those that wait only at the step's end.
func (b balancer) order(costs []int64) []int32 {
	least := slices.Min(costs)
	shift := max(0, bits.Len64(uint64(slices.Max(costs)-least))-costBits)
	for i, cost := range costs {
		costs[i] = (cost - least) >> shift
	}
	var sorter argsorter
	rows, order := sorter.ascending(nil, costs), make([]int32, len(costs))
	slices.Reverse(rows)
	batches, loads, totals := make([]int32, b.ranks*b.size), make([]int64, b.ranks), make([]int64, b.ranks)
	var byLoad, byTotal []int32
	for first := 0; first < len(rows); first += len(batches) {
		b.group(&sorter, rows[first:][:len(batches)], costs, batches, loads)
		byLoad, byTotal = sorter.ascending(byLoad[:0], loads), sorter.ascending(byTotal[:0], totals)
		for i, rank := range byTotal {
			batch := int(byLoad[b.ranks-1-i])
			totals[rank] += loads[batch]
			own := order[first+(int(rank)+b.turn)%b.ranks*b.size:][:b.size]
			copy(own, batches[batch*b.size:])
			slices.Sort(own)
		}
	}
	return order
}

// group makes a batch for each rank of some rows, which come costliest first, and sets their loads.
func (b balancer) group(sorter *argsorter, rows []int32, costs []int64, batches []int32, loads []int64) {
	if b.padded || b.size == 1 { // neighbours need the least padding
		copy(batches, rows)
		for batch := range loads {
			loads[batch] = costs[rows[batch*b.size]]
		}
		return
	}
	// In each round, the lightest batch takes the costliest row that is left.
	clear(loads)
	var byLoad []int32
	for round := range b.size {
		byLoad = sorter.ascending(byLoad[:0], loads)
		for i, batch := range byLoad {
			row := rows[round*b.ranks+i]
			batches[int(batch)*b.size+round] = row
			loads[batch] += costs[row]
		}
	}
}

// An argsorter is the scratch of a stable sort of up to MaxStepRows numbers. Each carries its index in its low bits.
type argsorter struct{ values, spare []int64 }

// ascending appends the keys' indexes, from that of the least key on.
func (a *argsorter) ascending(indexes []int32, keys []int64) []int32 {
	const leastForRadix = 128
	a.values, a.spare = a.values[:0], slices.Grow(a.spare[:0], len(keys))[:len(keys)]
	for i, key := range keys {
		a.values = append(a.values, key<<stepBits|int64(i))
	}
	sorted := a.values
	if len(keys) < leastForRadix {
		slices.Sort(sorted)
	} else {
		sorted = sortByRank(sorted, a.spare, stepBits, slices.Max(keys))
	}
	indexes = slices.Grow(indexes, len(keys))
	for _, value := range sorted {
		indexes = append(indexes, int32(value&(MaxStepRows-1)))
	}
	return indexes
}
