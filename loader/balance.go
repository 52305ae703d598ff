package loader

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/tokenfeed/tokenfeed/shards"
)

// Saved positions mean nothing if any choice in this file changes.

// Balance has each group of examples give rows in proportion to its size to the power of Alpha.
type Balance struct {
	// By is the column whose values are the groups.
	By    string  `json:"by"`
	Alpha float64 `json:"alpha"`
	// Rows is the length of an epoch. By default that stays as it is.
	Rows *int64 `json:"rows,omitempty"`
}

// UnmarshalJSON explains a mistake in the words of the user's call.
func (b *Balance) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("{")) {
		return errors.New("balanced is not an option\nhint: call dataset.balanced(column)")
	}
	type plain Balance
	return decodeOptions(string(data), (*plain)(b))
}

// A balancedPicker draws a fixed share of the rows from each group. A group gives all its rows
// before it repeats one, and goes on in the next epoch from where it was.
type balancedPicker struct {
	quotas *quotas
	plans  recent[planKey, *balancePlan]
	// grouped has the examples, a group after another. Its histogram counts those of each group.
	grouped *byLength
	// pickers has each group's, unless a row is an example.
	pickers []picker
	// name is what a saved state knows the balanced view by.
	name string
}

// A balancePlan has the draws of one epoch.
type balancePlan struct {
	interleaving
	// before counts each group's draws in earlier epochs.
	before []int64
}

type planKey struct {
	epoch int64
	seed  key
}

// balance replaces the rows' picker.
func (r *Rows) balance(ctx context.Context, b *Balance) error {
	rows := valueOr(b.Rows, r.Count())
	switch {
	case b.Alpha < 0 || b.Alpha > 1:
		return fmt.Errorf("alpha is %v\n"+
			"hint: choose from 0, for equal shares, to 1, for those that the data has", b.Alpha)
	case r.Count() == 0:
		return r.tooSmall()
	}
	grouped, err := r.examples.sortByGroup(ctx, b.By)
	if err = cmp.Or(err, within("rows", &rows, 1, maxMixtureRows)); err != nil {
		return err
	}
	l := &balancedPicker{grouped: grouped}
	sizes := make([]int64, len(grouped.histogram))
	for group, entry := range grouped.histogram {
		sizes[group] = entry.Count
	}
	if layout := r.Options.layout; !layout.rowPerExample {
		if len(sizes) > MaxSources {
			return fmt.Errorf("the column %q has %d values, and layout=%q balances at most %d\n"+
				"hint: use layout=\"pad\"", b.By, len(sizes), layout.name, MaxSources)
		}
		l.pickers, err = layout.groupPickers(ctx, r, r.examples.regrouped(grouped, b.By), grouped.runs())
		if err != nil {
			return err
		}
		for group, own := range l.pickers {
			sizes[group] = own.count(true)
		}
	}
	if err := l.checkSizes(b, sizes); err != nil {
		return err
	}
	l.quotas = newQuotas(sizes, b.Alpha, rows)
	if fewest := l.quotas.fewestRows(); rows < fewest {
		return fmt.Errorf("with %d rows, some of the %d values of %q would get less than one in an epoch\n"+
			"hint: raise rows to %d, or lower alpha", rows, len(sizes), b.By, fewest)
	}
	l.name = fmt.Sprintf("%d rows by %q with alpha=%v (%016x)", rows, b.By, b.Alpha,
		xxh3.HashString(fmt.Sprint(sizes)))
	r.picker = l
	return nil
}

// checkSizes refuses to leave a group out.
func (l *balancedPicker) checkSizes(b *Balance, sizes []int64) error {
	if group := slices.Index(sizes, 0); group >= 0 {
		example, err := readList(l.grouped.list, l.grouped.starts[group], 1)
		return cmp.Or(err, fmt.Errorf("the examples with the same %q as example %d have too few tokens for one row\n"+
			"hint: leave them out with where, lower max_length, or use layout=\"pack\"", b.By, example[0]))
	}
	return nil
}

// sortByGroup keeps its result in the cache.
func (s *subset) sortByGroup(ctx context.Context, column string) (*byLength, error) {
	if column == "" {
		return nil, errors.New("balanced needs a column\nhint: name one, such as \"label\"")
	}
	if _, err := newGrouper(s.split, column); err != nil {
		return nil, err
	}
	cacheKey := fmt.Sprintf("%s by group 1 %q", s.keyWithColumns(), column)
	list, err := s.split.DeriveView(ctx, cacheKey, s.listWidth(), func(w *shards.ListWriter) error {
		g, _ := newGrouper(s.split, column)
		_, err := s.writeSorted(ctx, w, s.all(), func(examples []int64, _ []shards.Extent, keys []int) error {
			groups, err := g.groupsOf(ctx, examples)
			if at := slices.Index(groups, g.missing); at >= 0 {
				return RequestError{fmt.Errorf("example %d has no value in the column %q\n"+
					"hint: leave such examples out first, with where(%q)", examples[at], column, hasValue(column))}
			}
			for i, group := range groups {
				keys[i] = int(group)
			}
			return err
		})
		return err
	})
	if err != nil {
		return nil, err
	}
	return readSorted(list, run{0, list.Len()}, s.count)
}

// regrouped is the same examples in the order of their groups.
func (s *subset) regrouped(grouped *byLength, column string) *subset {
	other := *s
	other.key = fmt.Sprintf("%s grouped by %q", s.keyWithColumns(), column)
	other.kept, other.isView, other.unordered = grouped.list, true, true
	return &other
}

func (l *balancedPicker) count(bool) int64 { return l.quotas.rows }

func (l *balancedPicker) planOf(e epoch) *balancePlan {
	k := planKey{epoch: e.number}
	if e.shuffled {
		k.seed = e.seed.derive(forBalance, 1)
	}
	plan, _ := l.plans.get(k, func() (*balancePlan, error) {
		before, counts := l.quotas.ofEpoch(k.epoch, k.seed)
		return &balancePlan{newInterleaving(counts), before}, nil
	})
	return plan
}

func (l *balancedPicker) pick(p *picks, positions []int64, e epoch) error {
	groups, plan := make([]int32, len(positions)), l.planOf(e)
	plan.draw(positions, groups, jitterOf(e))
	for i, group := range groups {
		positions[i] += plan.before[group]
	}
	if l.pickers == nil {
		return l.pickExamples(p, positions, groups, e)
	}
	for i, group := range groups {
		own := l.pickers[group]
		count := own.count(e.shuffled)
		number := positions[i] / count
		positions[i] %= count
		if err := p.add(own, positions[i:i+1], e.ofSource(int(group), number)); err != nil {
			return err
		}
	}
	return nil
}

// passKey shuffles one pass through a group.
func passKey(seed key, group int32, pass int64) key { return seed.at(uint64(group)) + key(pass) }

// pickExamples takes, for each row, its group and how many draws that had before in the whole run.
func (l *balancedPicker) pickExamples(p *picks, drawn []int64, groups []int32, e epoch) error {
	var shuffles manyShuffles
	seed := e.seed.derive(forBalance, 0)
	for first := 0; first < len(drawn); first += permutationChunk {
		places := drawn[first:min(first+permutationChunk, len(drawn))]
		for i, group := range groups[first:][:len(places)] {
			size := l.grouped.histogram[group].Count
			k := passKey(seed, group, places[i]/size)
			places[i] %= size
			shuffles.set(i, size, k)
			if p.keyed {
				p.epochKeys = append(p.epochKeys, k) // a repeat gets other masks
			}
		}
		if e.shuffled {
			shuffles.apply(places)
		}
	}
	for i, group := range groups {
		drawn[i] += l.grouped.starts[group]
	}
	err := l.grouped.resolve(p.reader, drawn)
	p.examples = append(p.examples, drawn...)
	return err
}

func (l *balancedPicker) positionsOf(q *inquiry, e epoch) (positions []int64, _ error) {
	places, err := q.search(l.grouped.list, run{0, l.grouped.count}, q.examples, true)
	plan := l.planOf(e)
	for len(places) > 0 && err == nil {
		group := runAt(l.grouped.starts, places[0])
		count := l.grouped.histogram[group].Count
		own := takeWithin(&places, l.grouped.starts[group], count)
		rowsIn := func(pass int64) ([]int64, error) {
			rows := slices.Clone(own)
			for i := 0; i < len(rows) && e.shuffled; i++ {
				rows[i] = unshuffleOne(rows[i], count, passKey(e.seed.derive(forBalance, 0), int32(group), pass))
			}
			return rows, nil
		}
		if l.pickers != nil {
			count = l.pickers[group].count(e.shuffled)
			rowsIn = func(pass int64) ([]int64, error) { return l.pickers[group].positionsOf(q, e.ofSource(group, pass)) }
		}
		first := plan.before[group]
		err = eachDraw(first, first+plan.line.Size(group), count, rowsIn, func(nth int64) {
			positions = append(positions, plan.positionOf(group, nth, jitterOf(e)))
		})
	}
	return positions, err
}
