package loader

import (
	"math/bits"

	"github.com/tokenfeed/tokenfeed/internal/arrays"
)

// Saved positions mean nothing if any choice in this file changes.

// A drawer finds the source of each of some positions, and how many rows that source gave before.
type drawer struct {
	*phase
	jitter key
	// The results, by place among the positions.
	sourceOf []int32
	drawn    []int64
	// Scratch, as long as the positions.
	places, lightPlaces []int32
	isLight             []uint8
}

// draw shares consecutive positions, whose results go to these places, among some of the phase's
// sources. It halves those until one is left. At each cut the lighter half takes one position in
// each stride, chosen by a hash: at a fixed one, some ranks would only ever see one source. Each
// half's positions are again consecutive in its own count.
func (d *drawer) draw(first, end int, position int64, places []int32) {
	if len(places) == 0 {
		return
	}
	if end-first == 1 {
		before := d.earlier[first] + d.given(first, position)*d.drawSize
		for i, place := range places {
			d.sourceOf[place], d.drawn[place] = d.sources[first], before+int64(i)
		}
		return
	}
	light, heavy, total, weight := d.halve(first, end)
	lightBefore := d.markLight((first+end)/2, position, total, weight, d.isLight[:len(places)])
	// The heavy half's places move to the front, with no branch to mispredict.
	lights := 0
	for i, place := range places {
		places[i-lights], d.lightPlaces[lights] = place, place
		lights += int(d.isLight[i])
	}
	heavies := len(places) - lights
	copy(places[heavies:], d.lightPlaces[:lights])
	d.draw(heavy[0], heavy[1], position-lightBefore, places[:heavies])
	d.draw(light[0], light[1], lightBefore, places[heavies:])
}

// given counts the draws that the phase's nth source has had, by a place in its own part of the order.
func (p *phase) given(nth int, place int64) int64 {
	if p.skipped == nil {
		return place
	}
	return place - p.skipped[nth]
}

// halve cuts some of the phase's sources in two, and gives the draws of both halves and of the lighter.
func (d *drawer) halve(first, end int) (light, heavy [2]int, total, weight int64) {
	middle := (first + end) / 2
	light, heavy = [2]int{first, middle}, [2]int{middle, end}
	total, weight = d.sums[end]-d.sums[first], d.sums[middle]-d.sums[first]
	if d.drawSize > 1 {
		total, weight = total/d.drawSize, weight/d.drawSize
	}
	if weight > total-weight {
		return heavy, light, total, total - weight
	}
	return light, heavy, total, weight
}

// count visits some of the phase's sources, or only one if that is not -1, with the draws that each has had
// before one.
func (d *drawer) count(first, end int, position int64, only int, visit func(nth int, drawn int64)) {
	switch {
	case only >= 0 && (only < first || only >= end):
	case end-first == 1:
		visit(first, d.given(first, position))
	default:
		light, heavy, total, weight := d.halve(first, end)
		lightBefore := d.markLight((first+end)/2, position, total, weight, nil)
		d.count(heavy[0], heavy[1], position-lightBefore, only, visit)
		d.count(light[0], light[1], lightBefore, only, visit)
	}
}

// markLight marks which positions from this one on go to the lighter half of a cut, and returns
// how many before them did. Stride k starts at k*total/weight, rounded up.
func (d *drawer) markLight(cut int, position, total, weight int64, isLight []uint8) (before int64) {
	clear(isLight)
	before, _ = mulDiv(position, weight, 0, total)
	start, rest := mulDiv(before, total, weight-1, weight)
	whole, part := total/weight, total%weight
	for stride := before; start < position+int64(len(isLight)); stride++ {
		rest += part - weight
		short := rest >> 63 // -1 unless the remainders have added up to one more position
		rest += weight & short
		length := whole + 1 + short
		// Past its end, which only a turned phase reaches, the order repeats.
		nth := stride
		if nth >= weight {
			nth -= weight
		}
		switch chosen := start + d.jitter.at(uint64(nth)*MaxSources+uint64(cut)).below(length) - position; {
		case chosen < 0:
			before++
		case chosen < int64(len(isLight)):
			isLight[chosen] = 1
		}
		start += length
	}
	return before
}

// mulDiv divides a*b + c by d, with no overflow in between.
func mulDiv(a, b, c, d int64) (quotient, remainder int64) {
	high, low := bits.Mul64(uint64(a), uint64(b))
	low, carry := bits.Add64(low, uint64(c), 0)
	q, r := bits.Div64(high+carry, low, uint64(d))
	return int64(q), int64(r)
}

// drawAll fills the drawer's results for any positions.
func (l *mixturePicker) drawAll(d *drawer, positions []int64, jitter key) {
	n := len(positions)
	d.sourceOf, d.drawn = arrays.Resize(d.sourceOf, n), arrays.Resize(d.drawn, n)
	d.places, d.lightPlaces, d.isLight = arrays.Resize(d.places, n), arrays.Resize(d.lightPlaces, n), arrays.Resize(d.isLight, n)
	for first, end := 0, 0; first < n; first = end {
		phase := runAt(l.starts, positions[first])
		phaseStart, stop := l.starts[phase], l.endOf(phase)
		if l.drawSize > 1 {
			stop = (positions[first]/l.drawSize + 1) * l.drawSize
		}
		for next := positions[first]; end < n && positions[end] == next && next < stop; end, next = end+1, next+1 {
			d.places[end] = int32(end)
		}
		d.phase, d.jitter = &l.phases[phase], jitter.at(l.phases[phase].number)
		if l.drawSize > 1 {
			d.drawOnce(positions[first]-phaseStart, first, end)
		} else {
			d.draw(0, len(d.sources), d.turn+positions[first]-phaseStart, d.places[first:end])
		}
	}
}

// drawOnce is for consecutive positions that one draw covers. Their results go to the places from first up to end.
func (d *drawer) drawOnce(position int64, first, end int) {
	d.draw(0, len(d.sources), d.turn+position/d.drawSize, d.places[first:first+1])
	source, before := d.sourceOf[first], d.drawn[first]+position%d.drawSize
	for i := range end - first {
		d.sourceOf[first+i], d.drawn[first+i] = source, before+int64(i)
	}
}
