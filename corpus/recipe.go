package corpus

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/tokenfeed/tokenfeed/corpus/records"
	"github.com/tokenfeed/tokenfeed/shards"
)

// recipeVersion rises whenever the same options and files would give other examples.
const recipeVersion = 2

// A storedRecipe is all that a dataset was made from.
type storedRecipe struct {
	Version int    `json:"version"`
	Options Recipe `json:"options"`
	// Tokenizer is a digest of its files.
	Tokenizer string       `json:"tokenizer,omitempty"`
	Inputs    storedInputs `json:"inputs"`
}

type storedInputs struct {
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`
	// Digest covers each file's split, base name and content. Size and time
	// would miss an edit, and would differ between copies.
	Digest string `json:"digest"`
	// Formats are those that the options for reading were applied to.
	Formats []string `json:"formats,omitempty"`
}

// An inputLog gathers what is known of the sources that have been read.
type inputLog struct {
	storedInputs
	last    records.Source
	formats []string
	notes   []string
	noted   map[string]bool
}

func (l *inputLog) add(source records.Source, end *sourceEnd) {
	const maxNotes = 10
	l.Files, l.Bytes, l.last = l.Files+1, l.Bytes+source.Size, source
	l.Digest = digest(l.Digest, source.Split, filepath.Base(source.Path), end.digest)
	if !slices.Contains(l.formats, end.format) {
		l.formats = append(l.formats, end.format)
	}
	if end.seems != "" && !slices.Contains(l.Formats, end.seems) {
		l.Formats = append(l.Formats, end.seems)
	}
	for _, note := range end.notes {
		if l.noted == nil {
			l.noted = map[string]bool{}
		}
		if !l.noted[note] && len(l.notes) < maxNotes {
			l.noted[note], l.notes = true, append(l.notes, fmt.Sprintf("%s: %s", source, note))
		}
	}
}

func digest(parts ...string) string {
	hash := xxh3.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:", len(part))
		_, _ = hash.WriteString(part)
	}
	return fmt.Sprintf("%x", hash.Sum128().Bytes())
}

func (p *plan) recipe(inputs storedInputs) json.RawMessage {
	recipe := storedRecipe{Version: recipeVersion, Options: p.Recipe, Inputs: inputs}
	if p.vocabulary != nil {
		files := p.vocabulary.Files()
		for _, name := range slices.Sorted(maps.Keys(files)) {
			recipe.Tokenizer = digest(recipe.Tokenizer, name, string(files[name]))
		}
	}
	data, _ := json.Marshal(recipe) // it holds only strings and numbers
	return data
}

func (p *plan) repeatable() bool {
	return !slices.ContainsFunc(p.sources, func(s records.Source) bool { return !s.Repeatable() })
}

func (p *plan) totalBytes() (total int64) {
	for _, source := range p.sources {
		total += source.Size
	}
	return total
}

// made reports whether building would give the dataset that is already there.
func (p *plan) made(ctx context.Context, existing *shards.Manifest) (bool, error) {
	var stored storedRecipe
	var compact bytes.Buffer
	readable := existing != nil && json.Unmarshal(existing.Recipe, &stored) == nil && json.Compact(&compact, existing.Recipe) == nil
	// The files are read only if all else is equal.
	if !readable || !p.repeatable() || !bytes.Equal(compact.Bytes(), p.recipe(storedInputs{len(p.sources), p.totalBytes(), stored.Inputs.Digest, stored.Inputs.Formats})) {
		return false, nil
	}
	var inputs inputLog
	for _, source := range p.sources {
		content, err := source.Digest(ctx)
		if err != nil {
			return false, err
		}
		inputs.add(source, &sourceEnd{digest: content})
	}
	return inputs.Digest == stored.Inputs.Digest && isSound(ctx, p.Out), nil
}

func isSound(ctx context.Context, folder string) bool {
	dataset, err := shards.Open(folder, shards.Options{})
	if err != nil {
		return false
	}
	defer dataset.Release()
	return dataset.Verify(ctx, func(int64) {}) == nil
}

// inherit fills in the options from the dataset named by Like, and returns its
// tokenizer's files unless another tokenizer is given.
func (p *plan) inherit() (tokenizerFiles map[string][]byte, err error) {
	if p.Like == "" {
		return nil, nil
	}
	manifest, err := shards.ReadManifest(p.Like)
	if err != nil {
		return nil, err
	}
	var stored storedRecipe
	if err := json.Unmarshal(manifest.Recipe, &stored); err != nil || stored.Version > recipeVersion {
		return nil, fmt.Errorf("%q has no recipe that this tokenfeed can follow\nhint: upgrade tokenfeed, or give the options themselves", p.Like)
	}
	like := stored.Options
	// These were about that dataset's own files.
	like.Split, like.SplitBy, like.Seed, like.OnError = nil, "", 0, ""
	if p.Format != "" || p.Delimiter != "" || p.Unit != "" {
		like.Options = records.Options{}
	} else if like.Options != (records.Options{}) {
		like.Scope = &records.Scope{Formats: stored.Inputs.Formats, Otherwise: p.Recipe.Options}
	}
	like.makeWayFor(&p.Options)
	if p.Tokens != "" {
		like.Text, like.Pair = "", ""
	} else if p.Text != "" {
		like.Tokens, like.AttentionMask, like.LossMask = "", "", ""
	}
	switch labels := manifest.Labels; {
	case labels == nil:
	case labels.Names != nil:
		like.LabelNames = labels.Names
		if labels.Type == shards.LabelMulti {
			like.LabelType = labels.Type
		}
	case labels.Type == shards.LabelFloat:
		like.LabelType = labels.Type
	default:
		like.LabelType, like.LabelCount = labels.Type, labels.Count
	}
	// Options that were not given are left out of the JSON, and so keep the inherited value.
	given, _ := json.Marshal(p.Recipe)
	if err := json.Unmarshal(given, &like); err != nil {
		return nil, err
	}
	p.Recipe = like
	if p.Tokenizer != "" || manifest.Tokenizer == nil {
		return nil, nil
	}
	p.Tokenizer = cmp.Or(manifest.Tokenizer.Name, "tokenizer")
	return shards.ReadTokenizer(p.Like, manifest.Tokenizer)
}

func sameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}
