package ucd

import "slices"

// Hangul syllables are composed by arithmetic.
const (
	firstSyllable = 0xAC00
	endSyllable   = firstSyllable + leads*vowels*tails
	firstLead     = 0x1100
	firstVowel    = 0x1161
	noTail        = 0x11A7
	leads         = 19
	vowels        = 21
	tails         = 28
)

// Decompose appends the NFD form of text to dst, or with compatible, its NFKD
// form. Unlike x/text/norm, it puts no limit on a run of combining marks.
func (t *Table) Decompose(dst []rune, text []byte, compatible bool) []rune {
	start := len(dst)
	for i := 0; i < len(text); {
		var r rune
		r, i = Decode(text, i)
		switch flags := t.flags[r]; {
		case compatible && flags&Compatible != 0:
			dst = appendRunes(dst, t.compatible[r])
		case flags&Decomposes == 0:
			dst = append(dst, r)
		case firstSyllable <= r && r < endSyllable:
			n := r - firstSyllable
			dst = append(dst, firstLead+n/(vowels*tails), firstVowel+n/tails%vowels)
			if n%tails != 0 {
				dst = append(dst, noTail+n%tails)
			}
		default:
			dst = appendRunes(dst, t.canonical[r])
		}
	}
	t.reorder(dst[start:])
	return dst
}

func appendRunes(dst []rune, s string) []rune {
	for _, r := range s {
		dst = append(dst, r)
	}
	return dst
}

// Class returns the combining class of r.
func (t *Table) Class(r rune) uint8 {
	if t.flags[r]&Reorders == 0 {
		return 0
	}
	return t.classes[r]
}

// reorder sorts each run of combining marks by class.
func (t *Table) reorder(chars []rune) {
	for i := 0; i < len(chars); i++ {
		start := i
		for i < len(chars) && t.flags[chars[i]]&Reorders != 0 {
			i++
		}
		if i-start < 2 {
			continue
		}
		// The sort is quicker with the class in the bits that no character uses.
		const classShift = 21
		marks := chars[start:i]
		for j, r := range marks {
			marks[j] |= rune(t.classes[r]) << classShift
		}
		slices.SortStableFunc(marks, func(a, b rune) int { return int(a>>classShift - b>>classShift) })
		for j := range marks {
			marks[j] &= 1<<classShift - 1
		}
	}
}

// Compose turns decomposed characters into their composed form, in place.
func (t *Table) Compose(chars []rune) []rune {
	out := chars[:0]
	starter, lastClass := -1, uint8(0)
	for _, r := range chars {
		class := t.Class(r)
		unblocked := starter >= 0 && (starter == len(out)-1 || lastClass < class)
		if unblocked && t.flags[r]&Recomposes != 0 {
			if composed, ok := t.composePair(out[starter], r); ok {
				out[starter] = composed
				continue
			}
		}
		if class == 0 {
			starter = len(out)
		}
		out, lastClass = append(out, r), class
	}
	return out
}

func (t *Table) composePair(a, b rune) (rune, bool) {
	switch {
	case firstLead <= a && a < firstLead+leads && firstVowel <= b && b < firstVowel+vowels:
		return firstSyllable + ((a-firstLead)*vowels+b-firstVowel)*tails, true
	case firstSyllable <= a && a < endSyllable && (a-firstSyllable)%tails == 0 && noTail < b && b < noTail+tails:
		return a + b - noTail, true
	}
	composed, ok := t.composed[[2]rune{a, b}]
	return composed, ok
}
