package loader

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/tokenfeed/tokenfeed/internal/arrays"
	"github.com/tokenfeed/tokenfeed/loader/search"
	"github.com/tokenfeed/tokenfeed/shards"
	"github.com/tokenfeed/tokenfeed/shards/format"
)

// findTokens is the most tokens that a finder holds.
const findTokens = 1 << 15

// finders scan examples on all the processors that views may use.
type finders struct {
	split  *shards.Split
	search *search.Search
	all    []*finder
}

// A finder is the memory of one goroutine.
type finder struct {
	split      *shards.Split
	scanner    *search.Scanner
	reader     shards.Reader
	copies     []shards.Copy
	ids        []uint32
	boundaries []uint32
	texts      shards.Texts
}

// A scanFunc gets an example, or in turn each of its texts, and its index among the examples of the call.
type scanFunc func(scanner *search.Scanner, index int, example search.Example) error

// scan works on the caller's turn, and on spare ones. Those are given back after each job, so that a view which
// is waiting soon gets one.
func (f *finders) scan(ctx context.Context, examples []int64, extents []shards.Extent, scan scanFunc) error {
	// A job is examples that fit a finder together, or one that does not.
	jobs, tokens := []int{0}, 0
	for i, extent := range extents {
		tokens += extent.Length
		if tokens > findTokens && i > 0 {
			jobs, tokens = append(jobs, i), extent.Length
		}
	}
	jobs = append(jobs, len(extents))
	group, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	for n := range len(jobs) - 1 {
		takeProcessor := f.split.FreeProcessor
		if n == 0 {
			takeProcessor = func() (func(), bool) { return func() {}, true }
		}
		done, ok := takeProcessor()
		if !ok {
			break
		}
		if n == len(f.all) {
			f.all = append(f.all, &finder{split: f.split, scanner: f.search.NewScanner()})
		}
		worker := f.all[n]
		group.Go(func() error {
			for ; ok; done, ok = takeProcessor() {
				job := int(taken.Add(1))
				if job >= len(jobs) {
					done()
					break
				}
				first, end := jobs[job-1], jobs[job]
				err := worker.scan(ctx, first, examples[first:end], extents[first:end], scan)
				done()
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func (f *finder) scan(ctx context.Context, first int, examples []int64, extents []shards.Extent, scan scanFunc) error {
	f.boundaries = arrays.Resize(f.boundaries, len(examples))
	clear(f.boundaries)
	if f.split.Has(format.FieldBoundary) {
		err := f.reader.ReadContext(ctx, func() error {
			return f.reader.Values(f.split, format.FieldBoundary, examples, arrays.Cast[byte](f.boundaries))
		})
		if err != nil {
			return err
		}
	}
	if f.split.Has(format.FieldTexts) {
		err := f.reader.ReadContext(ctx, func() error { return f.reader.Texts(f.split, examples, extents, &f.texts) })
		if err != nil {
			return err
		}
	}
	fits := extents[0].Length <= findTokens
	if fits {
		if err := f.read(ctx, extents...); err != nil {
			return err
		}
	}
	var ids []uint32
	from, rest := func(index int) ([]uint32, error) { return ids[index:], nil }, f.ids
	for i, extent := range extents {
		texts := []shards.TextSpan{{Extent: extent}}
		if len(f.texts.Ends) > 0 {
			texts = f.texts.Of(i)
		}
		for _, text := range texts {
			example := search.Example{Length: text.Length, Boundary: int(f.boundaries[i]), From: from}
			if fits {
				ids, rest = rest[:text.Length], rest[text.Length:]
			} else {
				example.From = f.readInParts(ctx, text.Extent)
			}
			if err := scan(f.scanner, first+i, example); err != nil {
				return err
			}
		}
	}
	return nil
}

// readInParts is [search.Example.From] for an example that does not fit.
func (f *finder) readInParts(ctx context.Context, whole shards.Extent) func(int) ([]uint32, error) {
	first, end := 0, 0
	return func(index int) ([]uint32, error) {
		if index < first || index >= end {
			first, end = index, min(index+findTokens, whole.Length)
			if err := f.read(ctx, shards.Extent{Start: whole.Start + int64(first), Length: end - first}); err != nil {
				return nil, err
			}
		}
		return f.ids[index-first:], nil
	}
}

// read fills the finder with the ids of some extents, one after another.
func (f *finder) read(ctx context.Context, extents ...shards.Extent) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	var tokens int
	f.copies, tokens = shards.AppendCopies(f.copies[:0], extents)
	f.ids = arrays.Resize(f.ids, tokens)
	return f.reader.ReadContext(ctx, func() error {
		return f.reader.Tokens(f.split, f.copies, arrays.Cast[byte](f.ids), 4)
	})
}

// A hitLog collects the hits of some examples from the finders.
type hitLog struct {
	search *search.Search
	hits   [][]Hit // by the example's index
	mutex  sync.Mutex
	found  map[int]bool // by passage
}

func (l *hitLog) scan(scanner *search.Scanner, index int, example search.Example) error {
	const shownTokens = 100
	var matches []search.Match
	if _, err := scanner.Scan(example, func(m search.Match) { matches = append(matches, m) }); err != nil {
		return err
	}
	slices.SortStableFunc(matches, func(a, b search.Match) int { return a.First - b.First })
	for _, m := range matches {
		if slices.ContainsFunc(l.hits[index], func(h Hit) bool { return h.Passage == m.Passages[0] }) {
			continue // an earlier text of the example has it
		}
		var ids []uint32
		for count := min(m.End-m.First, shownTokens); len(ids) < count; {
			more, err := example.From(m.First + len(ids))
			if err != nil {
				return err
			}
			ids = append(ids, more[:min(len(more), count-len(ids))]...)
		}
		hit := Hit{Passage: m.Passages[0], Others: len(m.Passages) - 1, Words: l.search.Text(ids)}
		if m.End-m.First > shownTokens {
			hit.Words += "…"
		}
		l.hits[index] = append(l.hits[index], hit)
		l.mutex.Lock()
		for _, passage := range m.Passages {
			l.found[passage] = true
		}
		l.mutex.Unlock()
	}
	return nil
}

// report visits the hits in the order of their examples, with their origins.
func (l *hitLog) report(ctx context.Context, split *shards.Split, examples []int64, visit func(Hit) error) error {
	var reader shards.Reader
	for i, hits := range l.hits {
		if hits == nil {
			continue
		}
		var file string
		var line int64
		err := reader.ReadContext(ctx, func() (err error) {
			file, line, err = reader.Origin(split, examples[i])
			return err
		})
		for n := 0; n < len(hits) && err == nil; n++ {
			hits[n].Example, hits[n].File, hits[n].Line = examples[i], file, line
			err = visit(hits[n])
		}
		if err != nil {
			return err
		}
	}
	return nil
}
