package build

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/tokenfeed/tokenfeed/corpus"
	"github.com/tokenfeed/tokenfeed/corpus/internal/convert"
	"github.com/tokenfeed/tokenfeed/corpus/internal/labels"
	"github.com/tokenfeed/tokenfeed/corpus/internal/pipeline"
	"github.com/tokenfeed/tokenfeed/corpus/internal/provenance"
	"github.com/tokenfeed/tokenfeed/corpus/records"
	"github.com/tokenfeed/tokenfeed/remote/store"
	"github.com/tokenfeed/tokenfeed/shards"
	"github.com/tokenfeed/tokenfeed/shards/format"
	"github.com/tokenfeed/tokenfeed/shards/write"
)

const buildAnewHint = "\nhint: build the dataset anew from all its inputs, or build these into another"

// A base is the dataset that a build appends to.
type base struct {
	*format.Manifest
	recipe provenance.Recipe
	// revalidated says that it was built by other rules, and has been found the same by today's.
	revalidated bool
	history     *provenance.History
	keptKinds   convert.KeptKinds
	names       []string // of its inputs
}

func (b *base) manifest() *format.Manifest {
	if b == nil {
		return nil
	}
	return b.Manifest
}

// appendTo adds the inputs that the dataset lacks, or makes the dataset if there is none.
func appendTo(ctx context.Context, o corpus.Options, build *write.Build) (*Summary, error) {
	manifest, err := build.Extend(ctx)
	if err != nil {
		return nil, err
	}
	var old *base
	if manifest != nil {
		old = &base{Manifest: manifest}
		if json.Unmarshal(manifest.Recipe, &old.recipe) != nil || old.recipe.Version > provenance.Version {
			return nil, fmt.Errorf("a later version of tokenfeed built %q\n"+
				"hint: upgrade tokenfeed", store.Redact(o.Out))
		}
		if old.names, err = manifest.Inputs.Unpack(); err != nil {
			return nil, err
		}
		if err := old.findKeptKinds(ctx, o.Out); err != nil {
			return nil, err
		}
		old.history = provenance.NewHistory(&old.recipe.Inputs)
	}
	p, err := newPlan(ctx, o, old, newSearch(ctx, &o))
	if err != nil {
		return nil, err
	}
	if old != nil {
		var repeats []records.Source
		p.sources, repeats, err = old.history.Separate(ctx, p.sources)
		if err == nil {
			records.NameApart(p.sources, old.names)
			p.notes = append(p.notes,
				pipeline.Counted(int64(len(repeats)), "input(s) already in the dataset were passed over")...)
			err = p.checkBase(ctx, repeats)
		}
		switch {
		case err != nil:
			return nil, err
		case len(p.sources) == 0 && old.revalidated:
			return p.markCurrent(ctx, build, old.recipe)
		case len(p.sources) == 0:
			return unchangedSummary(&p.Options, manifest), nil
		}
	}
	return p.build(ctx, build)
}

// followBase takes the dataset's options, and returns its tokenizer's files unless another is given.
// Only the options for reading and for bad records may differ.
func (p *plan) followBase(ctx context.Context) (tokenizerFiles map[string][]byte, err error) {
	own := p.base.recipe.Options
	p.dropImplied()
	provenance.InheritReading(&own, &p.Recipe, p.base.recipe.Inputs.Formats)
	if err := provenance.Overlay(&p.Recipe, own); err != nil {
		return nil, err
	}
	if err := p.checkSameRecipe(); err != nil {
		return nil, err
	}
	return provenance.TakeTokenizer(ctx, &p.Options, p.Out, p.base.Tokenizer)
}

// dropImplied forgets given options that only spell out what the dataset has come to anyway.
func (p *plan) dropImplied() {
	own := &p.base.recipe.Options
	if p.Task == p.base.Task {
		p.Task = ""
	}
	if p.Text == "text" && own.Text+own.Tokens == "" {
		p.Text = ""
	}
	if old := p.base.Labels; old != nil && p.LabelType == old.Type && old.Type != format.LabelMulti {
		p.LabelType = ""
	}
	given, _ := convert.ParseShares(p.Split)
	if shares, _ := convert.ParseShares(own.Split); given != nil && slices.Equal(given, shares) {
		p.Split = nil
	}
}

func (p *plan) checkSameRecipe() error {
	own, now := p.base.recipe.Options, p.Recipe
	now.Options, now.OnError = own.Options, own.OnError
	if option := corpus.DifferingOption(&own, &now); option != "" {
		return fmt.Errorf("%q was built with another %s\n"+
			"hint: leave it out, as --append takes the dataset's own options", p.shownOut(), option)
	}
	return nil
}

// checkFitsBase compares the options with the dataset's again, since planning may have filled some in.
func (p *plan) checkFitsBase() error {
	if p.tokenizerDigest() != p.base.recipe.Tokenizer {
		return fmt.Errorf("%q was built with another tokenizer or chat template\n"+
			"hint: leave out --tokenizer and --chat-template, as --append takes the dataset's own", p.shownOut())
	}
	if old := p.base.Labels; old != nil && old.Names == nil && old.Type != format.LabelFloat {
		p.schema.LabelReader.Numbered = true
	}
	return p.checkSameRecipe()
}

func (b *base) shape() (s convert.Shape) {
	for _, split := range b.Splits {
		s.LossMask = s.LossMask || slices.Contains(split.Fields, format.FieldLossMask)
		s.Label = cmp.Or(s.Label, labelOf(&split))
	}
	s.Pairs = b.recipe.Options.Tokens != "" && len(b.Template.TypeIDs) > 0
	if b.Labels != nil && s.Label == "" { // it is all for prediction
		s.Label = labels.FieldOf(b.Labels.Type)
		if b.Task == format.TaskTags {
			s.Label = format.FieldTags
		}
	}
	return s
}

func labelOf(split *format.SplitEntry) format.Field {
	for _, field := range []format.Field{format.FieldClass, format.FieldClasses, format.FieldValue, format.FieldTags} {
		if slices.Contains(split.Fields, field) {
			return field
		}
	}
	return ""
}

// split returns the dataset's split of that name, or nil.
func (b *base) split(name string) *format.SplitEntry {
	if b != nil {
		if i := slices.IndexFunc(b.Splits, func(s format.SplitEntry) bool { return s.Name == name }); i >= 0 {
			return &b.Splits[i]
		}
	}
	return nil
}

// inAppend rewords the error for a dataset whose shape is fixed.
func (e shapeError) inAppend() error {
	problem, _, _ := strings.Cut(e.Error(), "\n")
	return fmt.Errorf("%s, and the dataset has none such"+buildAnewHint, problem)
}

// continueBase starts the writer where the dataset's last build ended.
func (w *writer) continueBase() {
	old := w.plan.base
	w.inputs.Inputs = old.recipe.Inputs
	w.inputs.Contents, w.inputs.Appends = slices.Clip(w.inputs.Contents), w.inputs.Appends+1
	w.inputs.Outlines = slices.Clip(w.inputs.Outlines)
	w.labels.sawFraction = true
	if old.Labels != nil && old.Labels.Names != nil {
		w.labels.sawName = true
		if declared := old.recipe.Inputs.DeclaredClasses; declared > 0 && declared <= len(old.Labels.Names) {
			w.labels.declared.Names = slices.Clone(old.Labels.Names[:declared])
		}
	}
	w.tally.KeptKinds, w.names = old.keptKinds, slices.Clip(old.names)
	for i, column := range old.Texts {
		if column.List {
			w.tally.ListedTexts |= 1 << i
		}
	}
}

func (w *writer) commitAppend() (*Summary, error) {
	p, old := w.plan, w.plan.base
	unframed := w.tally.WithoutTemplate(w.shape)
	// What came through a pipe is known only now.
	switch repeats := w.inputs.Contents[len(old.recipe.Inputs.Contents):].CountIn(old.recipe.Inputs.Contents); {
	case repeats == len(p.sources):
		return unchangedSummary(&p.Options, old.Manifest), nil
	case repeats > 0:
		return nil, fmt.Errorf("%d of the %d inputs came through a pipe and are already in %q\n"+
			"hint: append only the new ones", repeats, len(p.sources), p.shownOut())
	case w.readNewColumns():
		return nil, errOtherRules(p.shownOut())
	case unframed > 0 && old.Template.Before+old.Template.Between+old.Template.After > 0:
		return nil, fmt.Errorf("%d of the new examples lack the tokenizer's opening or closing tokens, "+
			"which all of the dataset's have\nhint: encode them as the earlier ones were", unframed)
	}
	summary, err := w.commit()
	if err != nil {
		return nil, err
	}
	if !old.recipe.ReadsAlike() {
		summary.Notes = append(summary.Notes, noteOfOtherRules)
	}
	summary.Appended = new(w.written)
	now := p.schema.Meaning(w.shape, &w.tally)
	if !reflect.DeepEqual(old.KeptTensors(), now.KeptTensors()) {
		summary.Notes = append(summary.Notes, "the new values changed a kept column's type, in earlier examples too")
	}
	if old.Labels != nil {
		summary.Notes = append(summary.Notes, pipeline.Counted(int64(summary.NumLabels-old.Labels.Count),
			"new class(es) follow the earlier ones, which keep their numbers")...)
	}
	return summary, nil
}

// findKeptKinds reads the whole numbers of a dataset that does not record its kinds, to learn whether
// float32 could hold them.
func (b *base) findKeptKinds(ctx context.Context, path string) error {
	if b.recipe.Inputs.Kept != nil {
		b.keptKinds = *b.recipe.Inputs.Kept
	}
	if b.recipe.Inputs.Kept != nil || b.Kept == nil {
		return nil
	}
	pager := shards.NewPager()
	defer pager.Close()
	dataset, err := shards.Open(ctx, pager, path, shards.Options{})
	for i, column := range b.Kept {
		if !column.Whole {
			b.keptKinds.SeeCell(i, []byte("0.5"))
			continue
		}
		for n := 0; err == nil && n < len(dataset.Splits); n++ {
			err = dataset.Splits[n].EachKeptText(ctx, i, func(number []byte) bool {
				b.keptKinds.SeeCell(i, number)
				return true
			})
		}
	}
	return err
}
