package corpus

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tokenfeed/tokenfeed/corpus/records"
)

// numberAllClasses numbers the classes of all files, which may spell one class in several ways.
func (w *writer) numberAllClasses() (n *numbering, err error) {
	p, seen, fixed := w.plan, slices.Clone(w.build.ClassNames()), w.plan.LabelNames
	if p.base != nil {
		if n, err = w.extendNumbering(seen); err != nil || fixed != nil || w.labels.stored != nil || p.base.Labels.Names == nil {
			return n, err
		}
		return n, w.checkSplitsAgree(n)
	}
	if fixed == nil && w.labels.stored != nil {
		fixed = w.labels.stored
		if err := w.labels.nameNumbers(seen); err != nil {
			return nil, err
		}
	}
	if p.LabelNames == nil {
		unifyTruths(seen, fixed)
	}
	if n, err = numberClasses(seen, fixed, p.labels, w.tally.hotWidth); err != nil {
		return nil, err
	}
	// Classes that the user or the files declared are meant, whichever splits they occur in.
	if n.labels.Count == len(fixed) || p.LabelCount != 0 || w.tally.hotWidth > 0 {
		return n, nil
	}
	return n, w.checkSplitsAgree(n)
}

// nameNumbers replaces the whole numbers of files that name no classes by the names that others give.
func (l *labelWriter) nameNumbers(seen []string) error {
	named := map[string]bool{}
	ambiguous := l.reordered
	for _, name := range l.stored {
		_, whole := parseInteger(name)
		named[name], ambiguous = true, ambiguous || whole
	}
	for i, name := range seen {
		number, whole := parseWhole([]byte(name))
		if !whole || named[name] {
			continue
		}
		if ambiguous || number < 0 || number >= int64(len(l.stored)) {
			return classError{fmt.Errorf("the label %s does not stand for one of the classes that other files name: %s\n"+
				"hint: if it marks rows with no label, pass it to --unlabelled; else pass --label-names, or --label-type index",
				records.Quote(name), records.QuoteAll(l.stored)), name}
		}
		seen[i] = l.stored[number]
	}
	return nil
}

// unifyTruths gives true and false one spelling each, since pandas writes True where Parquet and JSON have true.
func unifyTruths(seen, fixed []string) {
	if slices.ContainsFunc(seen, func(name string) bool { return !sameTruth(name, name) }) {
		return
	}
	spellings := slices.Concat(fixed, seen)
	for i, name := range seen {
		if !slices.Contains(fixed, name) {
			seen[i] = spellings[slices.IndexFunc(spellings, func(other string) bool { return sameTruth(name, other) })]
		}
	}
}

func sameTruth(a, b string) bool {
	return strings.EqualFold(a, b) && (strings.EqualFold(a, "true") || strings.EqualFold(a, "false"))
}

// checkSplitsAgree refuses a split with inputs of its own that has none of train's classes.
func (w *writer) checkSplitsAgree(n *numbering) error {
	fromTrain := func(s *split) bool {
		return s.name == trainSplit || slices.ContainsFunc(w.plan.shares, func(of share) bool { return of.split == s.name })
	}
	trained := map[uint32]bool{}
	for class := 0; w.plan.base != nil && class < w.plan.base.Labels.Count; class++ {
		trained[uint32(class)] = true
	}
	for _, s := range w.splits {
		for class, present := range s.present {
			if present && fromTrain(s) {
				trained[n.ids[class]] = true
			}
		}
	}
	for _, s := range w.splits {
		first, shared := slices.Index(s.present, true), false
		for class, present := range s.present {
			shared = shared || present && trained[n.ids[class]]
		}
		if first >= 0 && w.plan.base.split(s.name) == nil && len(trained) > 0 && !shared {
			name := w.build.ClassNames()[first]
			return classError{fmt.Errorf("the split %q has labels such as %s, and none that train has\n"+
				"hint: spell them alike, or pass --label-names with all classes in order; a mark for no label goes to --unlabelled",
				s.name, records.Quote(name)), name}
		}
	}
	return nil
}
