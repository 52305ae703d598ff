package steps

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// CheckOrder refuses a step that another keeps from having its effect.
func (r Recipe) CheckOrder() error { return cmp.Or(r.checkStopWords(), r.checkFilters()) }

// checkStopWords refuses a language's stop words after a step that respells them, since they would stay.
func (r Recipe) checkStopWords() error {
	for i, s := range r {
		language := s.Options["language"]
		if s.Name != stopStep || language == "" {
			continue
		}
		hasAccents := slices.Contains([]string{"de", "es", "fr", "it", "pt"}, language)
		for _, earlier := range r[:i] {
			if earlier.Name == "stems" || earlier.Name == "accents" && hasAccents {
				return fmt.Errorf("the step %s would miss the words that %s has respelled\n"+
					"hint: put it before %[2]s", s, earlier.Name)
			}
		}
	}
	return nil
}

// checkFilters refuses a looser copy of one of the quality preset's filters, which is meant to replace that.
func (r Recipe) checkFilters() error {
	spelled := findPreset("quality")
	preset, _ := Parse(spelled, "")
	for i, s := range r {
		isStricter := func(other Step) bool {
			inPreset := slices.ContainsFunc(preset, func(p Step) bool { return p.String() == other.String() })
			return inPreset && s.isLooserThan(other)
		}
		if beside := r.judgingSameText(i); slices.ContainsFunc(beside, isStricter) {
			return fmt.Errorf("a looser %s keeps nothing that a stricter one beside it drops\n"+
				"hint: leave one out; to loosen that of quality, write its steps out: %s", s.Name, spelled)
		}
	}
	return nil
}

// judgingSameText gives the steps around the nth, up to any that changes or cuts the text.
func (r Recipe) judgingSameText(nth int) Recipe {
	leavesText := func(s Step) bool { return s.has(selects) && s.Name != sentenceStep }
	first, end := nth, nth
	for first > 0 && leavesText(r[first-1]) {
		first--
	}
	for end < len(r) && leavesText(r[end]) {
		end++
	}
	return r[first:end]
}

// isLooserThan reports whether a filter differs from another only by a wider range.
func (s Step) isLooserThan(other Step) bool {
	if s.Name != other.Name || maps.Equal(s.Options, other.Options) {
		return false
	}
	for name, own := range s.Options {
		a, errOwn := strconv.ParseFloat(strings.TrimSpace(own), 64)
		b, errOther := strconv.ParseFloat(other.Options[name], 64)
		isWider := errOwn == nil && errOther == nil && (name == "min" && a < b || name == "max" && a > b)
		if own != other.Options[name] && !isWider {
			return false
		}
	}
	return true
}
