package loader

import (
	"cmp"
	"context"
	"sort"

	"github.com/tokenfeed/tokenfeed/shards"
)

// An Origin says where a run of a row of input_ids came from.
type Origin struct {
	Row, Column, Length int
	// Source indexes a mixture's sources. Path and Split name that source, or the one dataset.
	Source      int
	Path, Split string
	// Example is -1 in token files whose examples are not known. Token is the run's place in its
	// example, or else in the split. An example that was cut to fit still counts from 0.
	Example, Token int64
	// Whole is the tokens in the example.
	Whole int
}

// origin gives an item's source, and the place of its first token in the joined split.
func (c *Collator) origin(item int) (*source, int64) {
	s := &c.rows.sources[c.source(item)]
	switch {
	case len(c.windows) > 0:
		return s, c.runsOf(item)[0].Start
	case len(c.pieces) > 0:
		return s, c.extents[item].Start + c.pieces[item].Start
	}
	return s, c.extents[item].Start
}

// Origins lists, in order, where the tokens of a batch of the latest message came from. A window
// has an origin for each example in it.
func (c *Collator) Origins(ctx context.Context, batch Batch) (origins []Origin, err error) {
	// Windows need no examples, so those may not have been looked for yet.
	splits := make([]*shards.Split, len(c.rows.sources))
	for i, source := range c.rows.sources {
		if splits[i] = source.split; source.split.MarksExamples() {
			if splits[i], err = source.split.WithExamples(ctx); err != nil {
				return nil, err
			}
		}
	}
	g := &batch.plan.inputs
	err = c.reader.Read(func() error {
		origins = nil
		for n := range g.sequences {
			s := &g.sequences[n]
			item := int(s.item)
			source, start := c.origin(item)
			origin := Origin{
				Row: int(s.row), Column: int(s.column),
				Source: c.source(item), Path: source.Dataset.Path, Split: source.Options.Split,
			}
			if len(c.windows) == 0 {
				whole := c.extents[item]
				origin.Length, origin.Whole = int(s.length), whole.Length
				origin.Example, origin.Token = c.examples[item]-source.firstExample, start-whole.Start
				origins = append(origins, origin)
				continue
			}
			if s.column > 0 {
				continue // the window's first sequence stood for all
			}
			for _, run := range joinRuns(nil, c.runsOf(item)) {
				run.Start, run.Length = run.Start-source.firstToken, min(run.Length, g.columns-origin.Column)
				add := func(example int64, whole shards.Extent, length int) {
					origin.Example, origin.Token = example, run.Start-whole.Start
					origin.Length, origin.Whole = length, whole.Length
					origins = append(origins, origin)
					run.Start += int64(length)
					origin.Column += length
				}
				if err := eachExampleIn(&c.reader, splits[origin.Source], run, add); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return origins, err
}

// eachExampleIn visits the examples that hold a run of a split's tokens, each with all its own and with how
// many of those the run has. Tokens that lie in no known example are example -1.
func eachExampleIn(
	reader *shards.Reader, split *shards.Split, tokens shards.Extent,
	visit func(example int64, whole shards.Extent, length int),
) (err error) {
	var examples [8]int64
	var extents [len(examples)]shards.Extent
	next := int64(sort.Search(int(split.Examples()), func(example int) bool {
		examples[0] = int64(example)
		err = cmp.Or(err, reader.Extents(split, examples[:1], extents[:]))
		return extents[0].Start+int64(extents[0].Length) > tokens.Start
	}))
	at, end := tokens.Start, tokens.Start+int64(tokens.Length)
	for at < end && next < split.Examples() && err == nil {
		count := min(int64(len(examples)), split.Examples()-next)
		for i := range count {
			examples[i], next = next, next+1
		}
		err = reader.Extents(split, examples[:count], extents[:])
		for i, whole := range extents[:count] {
			if upTo := min(end, whole.Start+int64(whole.Length)); upTo > at {
				visit(examples[i], whole, int(upTo-at))
				at = upTo
			}
		}
	}
	if at < end && err == nil {
		visit(-1, shards.Extent{}, int(end-at))
	}
	return err
}
