package loader

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
)

// A Shuffle is a kind of order. In JSON it is false, true or "block".
type Shuffle uint8

// The kinds of order.
const (
	ShuffleNone Shuffle = iota
	ShuffleFull
	// ShuffleBlock reads a group of blocks at a time, for data far larger than the cache.
	ShuffleBlock
)

var shuffleTexts = [...]string{"false", "true", `"block"`}

// MarshalJSON writes what a user would.
func (s Shuffle) MarshalJSON() ([]byte, error) { return []byte(shuffleTexts[s]), nil }

// UnmarshalJSON takes null for false.
func (s *Shuffle) UnmarshalJSON(data []byte) error {
	var value any
	err := json.Unmarshal(data, &value)
	switch value {
	case nil, false:
		*s = ShuffleNone
	case true:
		*s = ShuffleFull
	case "block":
		*s = ShuffleBlock
	default:
		return fmt.Errorf("shuffle must be true, false or \"block\", not %.80s", data)
	}
	return err
}

// Limits on the block order.
const (
	MaxBlockTokens    = 1 << 32
	MaxBlocksPerGroup = 1 << 16
)

func (o *OrderOptions) shuffled() bool { return o.Shuffle != ShuffleNone }

func (o *OrderOptions) checkBlocks() error {
	if o.Shuffle != ShuffleBlock {
		if o.BlockTokens != nil || o.BlocksPerGroup != nil {
			return errors.New("block_tokens and blocks_per_group apply only to shuffle=\"block\"\nhint: ask for that, or leave them out")
		}
		return nil
	}
	return cmp.Or(within("block_tokens", o.BlockTokens, 1, MaxBlockTokens), within("blocks_per_group", o.BlocksPerGroup, 1, MaxBlocksPerGroup))
}

// defaultShuffle is the order of a loader that names none, and of rows by number. In stored order, a
// mixture that draws part of a source would take only its start, and a balance that of a group.
func (r *Rows) defaultShuffle() Shuffle {
	if r.blend != nil && r.version >= labelledOrder || r.Options.Balanced != nil {
		return ShuffleFull
	}
	return ShuffleNone
}

func (r *Rows) checkSourceSizes(shuffled bool) error {
	for i, source := range r.sources {
		switch {
		case source.picker.count(shuffled) > 0:
		case r.blend != nil:
			return fmt.Errorf("in source %d (%s), %w", i, source.Dataset.Path, source.tooSmall())
		default:
			return source.tooSmall()
		}
	}
	return nil
}

// arrange gives the picker that a schedule's options make of the rows.
func (r *Rows) arrange(ctx context.Context, o OrderOptions) (picker, error) {
	if err := r.checkSourceSizes(o.shuffled()); err != nil {
		return nil, err
	}
	if o.Shuffle == ShuffleBlock {
		return r.inBlocks(ctx, o.blockSize(), o.MaxTokens)
	}
	if o.MaxTokens == nil {
		return r.picker, nil
	}
	sorted, err := r.sortedByLength(ctx)
	if err != nil {
		return nil, err
	}
	return r.newBudgetPicker(sorted, *o.MaxTokens)
}

func (r *Rows) inBlocks(ctx context.Context, size blockSize, maxTokens *int64) (picker, error) {
	if mixture, ok := r.picker.(*mixturePicker); ok {
		return mixture.inBlocks(ctx, size, r.content.Phases)
	}
	if r.Options.Balanced != nil {
		return nil, errors.New("a balanced dataset draws from all over the data, so it has no blocks\nhint: use shuffle=True")
	}
	size = size.chosenFor(r.Tokens)
	if maxTokens == nil {
		return r.Options.layout.blockPicker(ctx, r, size)
	}
	b := newBlocks(r.Examples, r.Tokens, size)
	if b.groups == 1 {
		own, err := r.arrange(ctx, OrderOptions{Shuffle: ShuffleFull, MaxTokens: maxTokens})
		return oneGroup{own, &r.examples}, err
	}
	name := fmt.Sprint("budget ", *maxTokens, r.rowsEach(), mustJSON(r.Options.RowOptions))
	return r.inGroups(ctx, b, name, func(sorted *byLength) (picker, error) { return r.newBudgetPicker(sorted, *maxTokens) })
}

// inGroups lays out each group of blocks on its own. Every call of a run asks again, so the groups
// are remembered.
func (r *Rows) inGroups(ctx context.Context, b blocks, name string, plan func(*byLength) (picker, error)) (picker, error) {
	groups, err := r.groups.get(fmt.Sprint(b, name), func() (*sortedGroups, error) { return sortGroups(ctx, &r.examples, b, name, plan) })
	return &groupedPicker{sortedGroups: groups}, err
}

// oneGroup is the block order of data that fits in a group, which is the full shuffle.
type oneGroup struct {
	picker
	examples *subset
}

// inBlocks shares a group's blocks out among the sources, so that all together fit the cache that
// one would.
func (l *mixturePicker) inBlocks(ctx context.Context, size blockSize, phases [][]int64) (_ picker, err error) {
	blocked := *l
	blocked.pickers = make([]picker, len(l.sources))
	for source, s := range l.sources {
		if blocked.pickers[source], err = s.inBlocks(ctx, size.ofSource(phases, source, s.Tokens), nil); err != nil {
			return nil, err
		}
	}
	return &blocked, nil
}

// ofSource gives a source's blocks by its share of its first phase, which no later phase can change. One that
// only new weights bring in has the fewest.
func (s blockSize) ofSource(phases [][]int64, source int, tokens int64) blockSize {
	s = s.chosenFor(tokens)
	var share int64
	for _, counts := range phases {
		if source < len(counts) && counts[source] > 0 {
			var rows int64
			for _, count := range counts {
				rows += count
			}
			share, _ = mulDiv(s.perGroup, counts[source], 0, rows)
			break
		}
	}
	s.perGroup = max(share, min(s.perGroup, fewestBlocks))
	return s
}

func (o *OrderOptions) blockSize() blockSize {
	return blockSize{valueOr(o.BlockTokens, 0), valueOr(o.BlocksPerGroup, 0)}
}
