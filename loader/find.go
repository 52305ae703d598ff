package loader

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/zeebo/xxh3"

	"github.com/tokenfeed/tokenfeed/corpus/clean/steps"
	"github.com/tokenfeed/tokenfeed/loader/search"
	"github.com/tokenfeed/tokenfeed/shards"
	"github.com/tokenfeed/tokenfeed/tokenizer"
)

// A finding is the step of a view that looks for passages.
type finding struct {
	// Passages names the JSON of [search.Passages], and Tokenizer that of the texts of a tokenizer's files.
	Passages  string `json:"passages"`
	Tokenizer string `json:"tokenizer,omitempty"`
	NGram     *int64 `json:"ngram,omitempty"`
}

// UnmarshalJSON refuses what a later release may add, as that of [ViewStep] does.
func (f *finding) UnmarshalJSON(data []byte) error {
	type plain finding
	return decodeOptions(string(data), (*plain)(f))
}

// A Query is what to look for.
type Query struct {
	search.Passages
	// NGram is how many words in a row make a match, if not a whole passage.
	NGram *int64
	// Tokenizer has the files of one, for data that names none.
	Tokenizer map[string][]byte
}

// textRecipe is the part of a dataset's recipe that changed its text on the way to the tokenizer.
type textRecipe struct {
	Clean         steps.Recipe `json:"clean"`
	SpecialTokens string       `json:"special_tokens"`
	Tokens        string       `json:"tokens"`
	Messages      string       `json:"messages"`
}

// mayParseSpecial reports whether the spelling of a special token may have become its id.
func (r textRecipe) mayParseSpecial() bool {
	return r.SpecialTokens == "parse" || r.Tokens != "" || strings.EqualFold(r.Messages, "segments")
}

func textRecipeOf(d *shards.Dataset) (textRecipe, error) {
	if len(d.Recipe) == 0 { // another tool made the ids, and most parse special tokens
		return textRecipe{SpecialTokens: "parse"}, nil
	}
	var recipe struct{ Options textRecipe }
	if json.Unmarshal(d.Recipe, &recipe) != nil {
		return textRecipe{}, errors.New("this tokenfeed cannot follow the dataset's recipe\nhint: upgrade tokenfeed")
	}
	return recipe.Options, nil
}

func (s *subset) find(ctx context.Context, f *finding) (subset, error) {
	recipe, err := textRecipeOf(s.dataset)
	if err != nil {
		return subset{}, err
	}
	// The fingerprint covers the ids, and not what they stand for.
	meaning := xxh3.HashString128(mustJSON([]any{s.dataset.Tokenizer, recipe, unicode.Version}))
	step := fmt.Sprintf("find 1 %s %x", mustJSON(f), meaning.Bytes())
	return s.keep(ctx, step, func(*shards.ListWriter) (sieve, error) {
		query, err := f.read(ctx, s.split)
		if err != nil {
			return nil, err
		}
		prepared, err := query.prepare(ctx, s.dataset)
		if err != nil {
			return nil, err
		}
		crew := &finders{split: s.split, search: prepared}
		return func(examples []int64, extents []shards.Extent, keep []bool) error {
			clear(keep)
			return crew.scan(ctx, examples, extents, func(scanner *search.Scanner, i int, e search.Example) (err error) {
				if !keep[i] {
					keep[i], err = scanner.Scan(e, nil)
				}
				return err
			})
		}, nil
	})
}

func (f *finding) read(ctx context.Context, split *shards.Split) (*Query, error) {
	query := &Query{NGram: f.NGram}
	data, err := split.ReadSent(ctx, f.Passages, search.MaxBytes)
	if err = cmp.Or(err, search.CheckSize(0, len(data))); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(data, &query.Passages); err != nil {
		return nil, fmt.Errorf("the passages are neither texts nor lists of ids: %w", err)
	}
	if f.Tokenizer == "" {
		return query, nil
	}
	var files map[string]string
	if data, err = split.ReadSent(ctx, f.Tokenizer, search.MaxBytes); err != nil {
		return nil, err
	}
	if len(data) > search.MaxBytes || json.Unmarshal(data, &files) != nil {
		return nil, fmt.Errorf("the tokenizer must be files of at most %d MiB\nhint: give the passages as ids",
			search.MaxBytes>>20)
	}
	query.Tokenizer = map[string][]byte{}
	for name, text := range files {
		query.Tokenizer[name] = []byte(text)
	}
	return query, nil
}

func (q *Query) prepare(ctx context.Context, d *shards.Dataset) (*search.Search, error) {
	recipe, err := textRecipeOf(d)
	if err = cmp.Or(err, within("ngram", q.NGram, 1, search.MaxNGram)); err != nil {
		return nil, err
	}
	options := search.Options{
		NGram: int(valueOr(q.NGram, 0)), Cleaning: recipe.Clean, MayParseSpecial: recipe.mayParseSpecial(),
	}
	if options.Tokenizer, err = q.tokenizerFor(ctx, d); err != nil {
		return nil, err
	}
	return search.New(ctx, q.Passages, options)
}

// tokenizerFor gives nil if neither the query nor the data has one.
func (q *Query) tokenizerFor(ctx context.Context, d *shards.Dataset) (*tokenizer.Tokenizer, error) {
	files, err := d.TokenizerFiles(ctx)
	switch {
	case err != nil:
		return nil, DataError{err}
	case files != nil && q.Tokenizer != nil:
		return nil, errors.New("the dataset has its own tokenizer\nhint: give one only for data that names none")
	case files != nil:
		return tokenizer.Load(files)
	case q.Tokenizer == nil:
		return nil, nil
	}
	given, err := tokenizer.Load(q.Tokenizer)
	if err == nil && int(d.LargestID) >= given.Size() {
		return nil, fmt.Errorf("the data has the id %d, and the tokenizer has %d tokens\n"+
			"hint: give the tokenizer that made the ids", d.LargestID, given.Size())
	}
	return given, err
}

// A Hit is a place where an example holds some of the passages.
type Hit struct {
	Example int64
	// File is empty, and Line is 0, if the example's origin is not known.
	File string
	Line int64
	// Passage is the index of the first passage that matches here, and Others counts the rest.
	Passage, Others int
	// Words are those that match, or the first of them if they are many.
	Words string
}

// Search visits, by example, the first hit of each passage among the examples of the rows' view. An example with
// several texts may have one in each. It counts the passages that it found.
func (r *Rows) Search(ctx context.Context, query *Query, visit func(Hit) error) (found int64, err error) {
	prepared, err := query.prepare(ctx, r.Dataset)
	if err != nil {
		return 0, err
	}
	if done, ok := r.split.FreeProcessor(); ok { // this goroutine's own
		defer done()
	}
	crew, log := &finders{split: r.split, search: prepared}, &hitLog{search: prepared, found: map[int]bool{}}
	err = r.view.each(ctx, r.view.all(), func(examples []int64, extents []shards.Extent) error {
		log.hits = make([][]Hit, len(examples))
		if err := crew.scan(ctx, examples, extents, log.scan); err != nil {
			return err
		}
		return log.report(ctx, r.split, examples, visit)
	})
	return int64(len(log.found)), err
}
