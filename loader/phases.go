package loader

import (
	"fmt"
	"maps"
	"slices"
)

// alignTo gives the state of a mixture the present form of all that has not affected its run yet: the phases that
// have not begun, and the sources that only those draw from. What is left must match.
func (s *state) alignTo(now content) error {
	if len(s.Phases) == 0 || len(now.Phases) == 0 {
		return nil
	}
	var rows int64
	begun := 0
	for i, phase := range s.Phases {
		start := rows
		if s.OneSource {
			start = roundUp(rows, max(s.StepRows, 1))
		}
		if i == 0 || s.Epoch > 0 || start < s.Position {
			begun++
		}
		for _, count := range phase {
			rows += count
		}
	}
	if end := (Cursor{Epoch: 1}); s.Cursor == end && len(now.Phases) > len(s.Phases) {
		// The first epoch goes on into the phases that were added.
		s.move(end, Cursor{Position: roundUp(rows, max(s.StepRows, 1))})
	}
	if s.Epoch > 0 && len(now.Phases) > begun {
		return fmt.Errorf("the state does not fit this loader: the saved run had begun %d phases, and this mixture has %d. "+
			"None can be added, since that run has passed the mixture's end and started it again\n"+
			"hint: resume with the mixture of the saved run, and then use change(weights=...)", begun, len(now.Phases))
	}
	if len(now.Phases) < begun {
		return misfit([]string{fmt.Sprintf("the saved run had begun %d phases, and this mixture has %d", begun, len(now.Phases))})
	}
	used := s.usedSources(begun)
	if last := slices.Max(used); last >= len(now.Sources) {
		return errLacksSources(last+1, len(now.Sources))
	}
	sources, phases := slices.Clone(now.Sources), slices.Clone(now.Phases)
	for i := range min(len(sources), len(s.Sources)) {
		if _, isUsed := slices.BinarySearch(used, i); isUsed {
			sources[i] = s.Sources[i]
		} else {
			delete(s.TokenFiles, i)
		}
	}
	for i, phase := range s.Phases[:begun] {
		phases[i] = make([]int64, len(sources))
		copy(phases[i], phase)
	}
	if !slices.EqualFunc(phases[:begun], now.Phases[:begun], slices.Equal) {
		const name = "the rows that each phase draws from each source, up to the one that the run has reached,"
		return fmt.Errorf("the state does not fit this loader: "+wasAndIs+"\n"+
			"hint: keep the phases that have begun as they were. To shift weights at once, use change(weights=...)",
			name, s.Phases[:begun], now.Phases[:begun])
	}
	if err := s.checkBlocksStay(used, phases, sources); err != nil {
		return err
	}
	if earlier := s.BeforeAppend; earlier != nil {
		known := slices.Clone(now.Sources)
		for _, source := range used {
			if source < len(earlier.Sources) {
				known[source] = earlier.Sources[source]
			}
		}
		s.BeforeAppend = &knownData{earlier.Epoch, known}
	}
	s.Sources, s.Phases = sources, phases
	return nil
}

// drawsAs reports whether all of a mixture's phases draw the same rows now. It may have gained sources with no weight.
func (c content) drawsAs(now content) bool {
	n := len(c.Sources)
	samePhase := func(then, now []int64) bool {
		return slices.Equal(then, now[:n]) && !slices.ContainsFunc(now[n:], func(rows int64) bool { return rows > 0 })
	}
	return n == 0 || n <= len(now.Sources) && mustJSON(c.Sources) == mustJSON(now.Sources[:n]) &&
		slices.EqualFunc(c.Phases, now.Phases, samePhase)
}

// checkBlocksStay refuses edited phases that would cut a source into other blocks, which would repeat its rows.
// That can happen to one that new weights brought in before its first phase.
func (s *state) checkBlocksStay(used []int, phases [][]int64, sources []content) error {
	size := s.blockSize()
	for _, source := range used {
		tokens := sources[source].Tokens
		then, now := size.ofSource(s.Phases, source, tokens), size.ofSource(phases, source, tokens)
		if s.Shuffle == ShuffleBlock && then != now {
			return fmt.Errorf("the state does not fit this loader: under shuffle=\"block\", source %d is read in groups that "+
				"follow from the first phase that names it, and that phase has changed\n"+
				"hint: leave its share there as it was, and use change(weights=...) when the phase begins", source)
		}
	}
	return nil
}

// usedSources lists, in order, those that the first phases or the changes name.
func (s *state) usedSources(phases int) []int {
	isUsed := map[int]bool{}
	mark := func(weights []int64) {
		for source, weight := range weights {
			if weight != 0 {
				isUsed[source] = true
			}
		}
	}
	for _, phase := range s.Phases[:phases] {
		mark(phase)
	}
	for _, change := range s.Changes {
		if mark(change.Weights); change.Exclude != nil {
			isUsed[max(change.Exclude.Source, 0)] = true
		}
	}
	if len(isUsed) == 0 {
		return []int{0}
	}
	return slices.Sorted(maps.Keys(isUsed))
}

// move renames the end of an epoch that has grown longer, in the cursor and in the changes that start there.
func (s *state) move(from, to Cursor) {
	s.Cursor, s.Changes = to, slices.Clone(s.Changes)
	for i := range s.Changes {
		if s.Changes[i].Cursor == from {
			s.Changes[i].Cursor = to
		}
	}
}
