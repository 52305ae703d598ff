package loader

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/tokenfeed/tokenfeed/shards"
	"github.com/tokenfeed/tokenfeed/shards/format"
)

// Limits on a mixture.
const (
	MaxSources     = 4096
	MaxPhases      = 256
	maxMixtureRows = 1 << 44
)

type mixtureOptions struct {
	Phases []phaseOptions `json:"phases"`
}

type phaseOptions struct {
	Weights []float64 `json:"weights"`
	Rows    *int64    `json:"rows"`
	Tokens  *float64  `json:"tokens"`
}

// A blend is a mixture as it was asked for.
type blend struct {
	mixtureOptions
	datasets []*Rows
}

// Mix draws rows from several datasets. options is a JSON object whose "phases" each have "rows" or
// "tokens", and "weights", one for each dataset.
func Mix(ctx context.Context, sources []*Rows, options string) (*Rows, error) {
	var given mixtureOptions
	if err := decodeOptions(options, &given); err != nil {
		return nil, err
	}
	err := cmp.Or(within("the number of sources", new(int64(len(sources))), 1, MaxSources), within("the number of phases", new(int64(len(given.Phases))), 1, MaxPhases))
	if err != nil {
		return nil, err
	}
	return (&blend{given, sources}).open(ctx, variant{sources[0].version, sources[0].version == firstOrder})
}

// open makes one source of datasets that have the same rows, since apart they would repeat each other's.
func (b *blend) open(ctx context.Context, v variant) (*Rows, error) {
	if err := checkPadding(b.datasets); err != nil {
		return nil, err
	}
	type name struct {
		content   string
		signature shards.Signature
	}
	var sources []*Rows
	numbers, sourceOf := map[name]int{}, make([]int, len(b.datasets))
	for i, dataset := range b.datasets {
		rows, err := dataset.inVariant(ctx, v)
		if err != nil {
			return nil, err
		}
		own := name{rows.effectiveContent(), rows.Dataset.Signature()}
		number, seen := numbers[own]
		if seen && !v.sourcesApart && checkAlike(ctx, sources[number], rows) == nil {
			sourceOf[i] = number
			continue
		}
		numbers[own], sourceOf[i] = len(sources), len(sources)
		sources = append(sources, rows)
	}
	var phases [][]int64
	for _, phase := range b.Phases {
		rows, err := phase.rows(&sources[0].Options)
		if err != nil {
			return nil, err
		}
		counts, err := apportion(phase.Weights, rows, sourceOf)
		if err != nil {
			return nil, err
		}
		phases = append(phases, counts)
	}
	r, err := joinSources(ctx, sources)
	if err != nil {
		return nil, err
	}
	r.variant, r.blend, r.sourceOf = v, b, sourceOf
	r.mix(phases)
	return r, nil
}

// effectiveContent leaves out length filters that drop nothing.
func (r *Rows) effectiveContent() string {
	c := r.content
	if r.Filtered.ByLength == 0 {
		c.Options.DropShorterThan, c.Options.DropLongerThan, c.Options.DropCut = nil, nil, false
	}
	return mustJSON(c)
}

// leaderOf finds the source whose tokenizer and pad id a mixture takes. Other tools' files have neither.
func leaderOf[Source any](sources []Source, hasTokenizer func(Source) bool) int {
	return max(0, slices.IndexFunc(sources, hasTokenizer))
}

func (r *Rows) hasTokenizer() bool { return r.Dataset.Tokenizer != nil }

func checkPadding(sources []*Rows) error {
	leader := leaderOf(sources, (*Rows).hasTokenizer)
	pad := *sources[leader].Options.PadID
	for i, s := range sources {
		if s.padGiven && *s.Options.PadID != pad {
			return fmt.Errorf("source %d has pad_id=%d, but a mixture pads every row as source %d does, with %d\nhint: give all sources the same pad_id",
				i, *s.Options.PadID, leader, pad)
		}
	}
	return nil
}

// mix lays out the rows' sources. Each phase has the rows that it draws from each.
func (r *Rows) mix(phases [][]int64) {
	mixture, c := newMixturePicker(r.sources, phases, 1), content{Phases: phases}
	for _, s := range r.sources {
		c.Sources, mixture.pickers = append(c.Sources, s.content), append(mixture.pickers, s.picker)
	}
	r.picker = mixture
	r.identify(c)
}

// rows counts a phase's. Tokens are counted as people count a run's: steps x batch size x max_length.
func (p *phaseOptions) rows(o *Options) (int64, error) {
	switch {
	case (p.Rows == nil) == (p.Tokens == nil):
		return 0, errors.New("a mixture needs either rows or tokens, the number that it draws")
	case p.Rows != nil:
		return *p.Rows, within("rows", p.Rows, 1, maxMixtureRows)
	case o.layout.rowPerExample:
		return 0, fmt.Errorf("tokens does not apply to layout=%q, whose rows differ in length\n"+
			"hint: give rows, or use layout=\"pack\" or layout=\"window\"", o.Layout)
	}
	rows := math.Ceil(*p.Tokens / float64(*o.MaxLength))
	if *p.Tokens < 1 || rows > maxMixtureRows {
		return 0, fmt.Errorf("tokens is %v, and must be from 1 to %d times max_length", *p.Tokens, maxMixtureRows)
	}
	return int64(rows), nil
}

// PhaseEnds has the position at which each phase of a mixture ends. It is nil for other rows.
func (r *Rows) PhaseEnds() []int64 {
	if mixture, ok := r.picker.(*mixturePicker); ok {
		return append(slices.Clone(mixture.starts[1:]), mixture.rows)
	}
	return nil
}

// joinSources makes rows, as yet with no picker, that gather from all the sources at once.
func joinSources(ctx context.Context, sources []*Rows) (*Rows, error) {
	leader := leaderOf(sources, (*Rows).hasTokenizer)
	lead := sources[leader]
	r := &Rows{Options: lead.Options, Dataset: &shards.Dataset{Path: "the mixture", Meaning: lead.Dataset.Meaning, LargestIDKnown: true}}
	r.Options.View, r.Options.Balanced = nil, nil
	var splits []*shards.Split
	var firstExample, firstToken int64
	for i, s := range sources {
		if err := checkAlike(ctx, lead, s); err != nil {
			return nil, fmt.Errorf("sources %d (%s) and %d (%s) cannot be mixed: %w", leader, lead.Dataset.Path, i, s.Dataset.Path, err)
		}
		r.sources, splits = append(r.sources, source{s, s.sources[0].template, firstExample, firstToken}), append(splits, s.split)
		firstExample, firstToken = firstExample+s.split.Examples(), firstToken+s.split.Tokens()
		r.Examples, r.Tokens = r.Examples+s.Examples, r.Tokens+s.Tokens
		r.Filtered, r.drawsTexts = r.Filtered.plus(s.Filtered), r.drawsTexts || s.drawsTexts
		r.Dataset.LargestID = max(r.Dataset.LargestID, s.Dataset.LargestID)
		r.Dataset.LargestIDKnown = r.Dataset.LargestIDKnown && s.Dataset.LargestIDKnown
	}
	if t := lead.Dataset.Tokenizer; t != nil {
		// The leader alone knows where the tokenizer's files lie.
		common := *lead.Dataset
		common.LargestID, common.LargestIDKnown = r.Dataset.LargestID, r.Dataset.LargestIDKnown
		r.Dataset = &common
		r.Options.VocabSize = cmp.Or(r.Options.VocabSize, new(int64(t.VocabSize)))
	}
	r.useSplit(shards.Join(splits))
	return r, r.resolveMixedKeys(sources)
}

func checkAlike(ctx context.Context, a, b *Rows) error {
	da, db := a.Dataset, b.Dataset
	if err := checkSameTokenizer(ctx, da, db); err != nil {
		return fmt.Errorf("%w\nhint: build both with one tokenizer", err)
	}
	fields := func(r *Rows) []format.Field {
		mayDiffer := func(f format.Field) bool { return f == format.FieldLossMask || f == format.FieldKept }
		return slices.DeleteFunc(slices.Clone(r.split.Fields), mayDiffer)
	}
	if da.Task != db.Task || !slices.Equal(fields(a), fields(b)) {
		return fmt.Errorf("one is for the task %s with %v, and the other for %s with %v\nhint: build both the same way", da.Task, fields(a), db.Task, fields(b))
	}
	if first, second := da.TextColumnNames(), db.TextColumnNames(); !slices.Equal(first, second) {
		return fmt.Errorf("one has the texts %q, and the other %q\n"+
			"hint: build both with as many texts, and name them alike, as in --texts query=question,positive=answer",
			first, second)
	}
	if !reflect.DeepEqual(da.Labels, db.Labels) {
		return errors.New("their labels differ\nhint: build one with --like the other")
	}
	// What only chooses or orders a source's examples may differ.
	shape := func(r *Rows) Options {
		o := r.Options
		o.Split, o.Packing, o.PadID, o.DropShorterThan, o.DropLongerThan = "", "", nil, nil, nil
		o.TrustCopy, o.DropCut, o.Keys, o.View, o.Balanced = false, false, nil, nil, nil
		return o
	}
	// The keys come last, since they may only follow from another option.
	keys := func(r *Rows) Options { return Options{Keys: r.Options.ownKeys()} }
	const both = "%s is %s in one and %s in the other"
	differences := append(differentOptions(shape(a), shape(b), both), differentOptions(keys(a), keys(b), both)...)
	if len(differences) > 0 {
		return fmt.Errorf("%s\nhint: open both with the same options", differences[0])
	}
	return nil
}

// checkSameTokenizer lets the settings differ, such as which token ends a document.
func checkSameTokenizer(ctx context.Context, a, b *shards.Dataset) error {
	switch {
	case a.Tokenizer == nil:
		return nil
	case b.Tokenizer == nil:
		if int(b.LargestID) >= a.Tokenizer.VocabSize {
			return fmt.Errorf("one has the id %d, which the other's tokenizer lacks", b.LargestID)
		}
		return nil
	case a.Tokenizer.Hash == b.Tokenizer.Hash:
		return nil
	}
	first, firstErr := a.TokenizerFiles(ctx)
	second, secondErr := b.TokenizerFiles(ctx)
	if err := cmp.Or(firstErr, secondErr); err != nil {
		return err
	}
	if !bytes.Equal(first["tokenizer.json"], second["tokenizer.json"]) {
		return fmt.Errorf("their tokenizers differ: %q and %q", a.Tokenizer.Name, b.Tokenizer.Name)
	}
	return nil
}

// A SourceUse says how much of a source one epoch of a mixture draws.
type SourceUse struct {
	// Rows is the number in one shuffled epoch of the source.
	Drawn, Rows int64
	// Dataset is the number of the first that it stands for, among those that were mixed.
	Dataset int
}

// SourceUses reports on each source of a mixture. It is nil for other rows.
func (r *Rows) SourceUses() (uses []SourceUse) {
	if mixture, ok := r.picker.(*mixturePicker); ok {
		for i, s := range r.sources {
			uses = append(uses, SourceUse{mixture.totals[i], s.picker.count(true), slices.Index(r.sourceOf, i)})
		}
	}
	return uses
}
