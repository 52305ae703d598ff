package ucd

import (
	"iter"
	"slices"
	"strings"
	"unicode/utf8"
)

// A Set of characters lists, in order, the code points at which membership
// changes: Set{'a', 'd'} holds a, b and c. Sets are never changed in place.
type Set []rune

// Range returns the set of the characters from first to last.
func Range(first, last rune) Set { return Set{first, last + 1} }

// Property returns a general category, such as "L" or "Lu", or a script.
func Property(name string) (set Set, ok bool) {
	for _, p := range properties {
		inGroup := len(p.name) == 2 && strings.EqualFold(p.name[:1], name)
		if inGroup || strings.EqualFold(p.name, name) {
			set, ok = set.Union(p.set), true
		}
	}
	return set, ok
}

// Has reports whether r is in s.
func (s Set) Has(r rune) bool {
	edges, _ := slices.BinarySearch(s, r+1)
	return edges%2 == 1
}

// Ranges yields the first and the last character of each range.
func (s Set) Ranges() iter.Seq2[rune, rune] {
	return func(yield func(rune, rune) bool) {
		for i := 0; i < len(s) && yield(s[i], s[i+1]-1); {
			i += 2
		}
	}
}

// Union returns the characters in s or in other.
func (s Set) Union(other Set) Set {
	return s.combine(other, func(a, b bool) bool { return a || b })
}

// Intersect returns the characters in both s and other.
func (s Set) Intersect(other Set) Set {
	return s.combine(other, func(a, b bool) bool { return a && b })
}

// Not returns the characters outside s.
func (s Set) Not() Set {
	return s.combine(Range(0, utf8.MaxRune), func(a, b bool) bool { return b && !a })
}

func (s Set) combine(other Set, keep func(inS, inOther bool) bool) Set {
	var out Set
	edges := slices.Concat(s, other)
	slices.Sort(edges)
	for _, r := range edges {
		if inside := len(out)%2 == 1; keep(s.Has(r), other.Has(r)) != inside {
			out = append(out, r)
		}
	}
	return out
}
