// Package ucd is the Unicode character data as Python tokenizers sees it. That
// library mixes several Unicode versions, and ids must not change with Go's,
// so the tables are probed from it and Go's own are never consulted.
package ucd

//go:generate python generate.py

import (
	"sort"
	"sync"
	"unicode/utf8"
)

// Flags are the properties of one character that hot loops ask about.
type Flags uint16

// The first seven flags are classes of split patterns.
const (
	Letter Flags = 1 << iota // \p{L}
	Number                   // \p{N}
	Space                    // \s
	Mark                     // \p{M}
	Upper                    // a letter or mark that is not lower case
	Lower                    // a letter or mark that is not upper or title case
	Symbol                   // \p{P} or \p{S}

	Word       // \w for the Whitespace pre-tokenizer and for added tokens
	Punct      // BERT makes it a word of its own
	Control    // BERT removes it
	Nonspacing // BERT strips it as an accent
	Lowers     // it has a lower-case form
	Decomposes // NFD replaces it
	Compatible // NFKD differs from NFD
	Reorders   // its combining class is not 0
	Recomposes // NFC replaces it, or may join it to the character before
)

type (
	property struct {
		name string
		set  Set
	}
	mapping struct {
		from rune
		to   string
	}
	value struct {
		char rune
		n    uint8
	}
)

// Table answers questions about single characters.
type Table struct {
	flags      [utf8.MaxRune + 1]Flags
	lowercase  map[rune]string
	canonical  map[rune]string
	compatible map[rune]string
	composed   map[[2]rune]rune
	classes    map[rune]uint8
	validator  validator
}

var (
	loadOnce sync.Once
	loaded   *Table
)

// Load returns the table, which it builds on the first call.
func Load() *Table {
	loadOnce.Do(func() { loaded = build() })
	return loaded
}

func build() *Table {
	t := &Table{composed: map[[2]rune]rune{}, classes: map[rune]uint8{}}
	for name, flags := range map[string]Flags{
		"Lu": Letter | Upper, "Lt": Letter | Upper, "Ll": Letter | Lower,
		"Lm": Letter | Upper | Lower, "Lo": Letter | Upper | Lower,
		"M": Mark | Upper | Lower, "N": Number, "P": Symbol, "S": Symbol,
	} {
		set, _ := Property(name)
		t.mark(set, flags)
	}
	t.validator.fill()
	t.mark(Spaces, Space)
	t.mark(words, Word)
	t.mark(Punctuation, Punct)
	t.mark(controls, Control)
	t.mark(nonspacing, Nonspacing)
	t.mark(recomposed, Recomposes)
	t.mark(Set{firstSyllable, endSyllable}, Decomposes)
	t.mark(Set{firstVowel, firstVowel + vowels, noTail + 1, noTail + tails}, Recomposes)
	t.lowercase = t.index(lowercase, Lowers)
	t.canonical = t.index(canonical, Decomposes)
	t.compatible = t.index(compatible, Compatible)
	for _, m := range compositions {
		pair := [2]rune([]rune(m.to))
		t.composed[pair] = m.from
		t.flags[pair[1]] |= Recomposes
	}
	for _, v := range combiningClasses {
		t.classes[v.char] = v.n
		t.flags[v.char] |= Reorders
	}
	return t
}

func (t *Table) mark(set Set, flags Flags) {
	for first, last := range set.Ranges() {
		for r := first; r <= last; r++ {
			t.flags[r] |= flags
		}
	}
}

func (t *Table) index(list []mapping, flag Flags) map[rune]string {
	index := make(map[rune]string, len(list))
	for _, m := range list {
		index[m.from] = m.to
		t.flags[m.from] |= flag
	}
	return index
}

// Of returns the flags of r.
func (t *Table) Of(r rune) Flags { return t.flags[r] }

// At returns the flags of the character at text[i], and where it ends.
func (t *Table) At(text []byte, i int) (Flags, int) {
	r, end := Decode(text, i)
	return t.flags[r], end
}

// While returns the end of the run, from i, of characters with any of flags.
func (t *Table) While(text []byte, i int, flags Flags) int { return t.skip(text, i, flags, true) }

// Until returns the end of the run, from i, of characters with none of flags.
func (t *Table) Until(text []byte, i int, flags Flags) int { return t.skip(text, i, flags, false) }

func (t *Table) skip(text []byte, i int, flags Flags, having bool) int {
	for i < len(text) {
		r, end := rune(text[i]), i+1
		if HasThree(text, i) {
			r, end = rune(Three(text, i)), i+3
		} else if r >= utf8.RuneSelf {
			r, end = Decode(text, i)
		}
		if (t.flags[r]&flags != 0) != having {
			break
		}
		i = end
	}
	return i
}

// TrimEnd returns text without its last run of characters with any of flags.
func (t *Table) TrimEnd(text []byte, flags Flags) []byte {
	for len(text) > 0 {
		r, size := utf8.DecodeLastRune(text)
		if t.flags[r]&flags == 0 {
			break
		}
		text = text[:len(text)-size]
	}
	return text
}

// AppendLower appends the lower-case form of r, which ignores its context.
func (t *Table) AppendLower(dst []byte, r rune) []byte {
	if t.flags[r]&Lowers != 0 {
		return append(dst, t.lowercase[r]...)
	}
	return utf8.AppendRune(dst, r)
}

// Script numbers the scripts that the UnicodeScripts pre-tokenizer tells
// apart. A character of script 0 goes with any other.
func Script(r rune) uint8 {
	return scriptRuns[sort.Search(len(scriptRuns), func(i int) bool { return scriptRuns[i].char > r })-1].n
}
