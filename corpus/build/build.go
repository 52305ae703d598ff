// Package build makes a dataset of token shards from users' files. It also appends to one,
// copies one, and builds one in parts that it then merges.
//
// A build checks its options and makes a plan. One goroutine then cuts the inputs into chunks, many
// convert chunks into batches of examples, and one writes the batches in the order of the input. So the
// result does not depend on the number of threads, and memory does not depend on the size of the input.
package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/tokenfeed/tokenfeed/corpus"
	"github.com/tokenfeed/tokenfeed/corpus/clean"
	"github.com/tokenfeed/tokenfeed/corpus/internal/convert"
	"github.com/tokenfeed/tokenfeed/corpus/internal/pipeline"
	"github.com/tokenfeed/tokenfeed/corpus/internal/provenance"
	"github.com/tokenfeed/tokenfeed/corpus/records"
	"github.com/tokenfeed/tokenfeed/shards/format"
	"github.com/tokenfeed/tokenfeed/shards/write"
)

// Build makes the dataset, or one part of it. If it fails, or the process dies, Out stays as it was.
func Build(ctx context.Context, o corpus.Options) (*Summary, error) {
	s := newSearch(ctx, &o)
	s.allowGuess(&o)
	summary, err := buildFrom(ctx, o, s)
	if err == nil {
		return summary, nil
	}
	// The failure may be due to a wrong guess at what an archive holds.
	foundMore, listingErr := s.finish()
	if listingErr != nil || !foundMore {
		return nil, cmp.Or(listingErr, err)
	}
	return buildFrom(ctx, o, s)
}

func buildFrom(ctx context.Context, o corpus.Options, s *search) (summary *Summary, err error) {
	if err := checkOutput(&o); err != nil {
		return nil, err
	}
	from, err := DatasetInput(ctx, &o)
	if err != nil {
		return nil, err
	}
	var p *plan
	// An append is planned later, under the lock, since its plan depends on the dataset.
	if from == "" && !o.Append {
		if p, err = newPlan(ctx, o, nil, s); err != nil {
			return nil, err
		}
	}
	build, err := write.Begin(ctx, o.Out, o.Overwrite)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, build.Close()) }()
	switch {
	case from != "":
		return copyDataset(ctx, &o, from, build)
	case o.Append:
		return appendTo(ctx, o, build)
	}
	existing := build.Existing()
	if err := p.checkRoomForPart(existing); err != nil {
		return nil, err
	}
	if existing != nil {
		if err := p.confirmSources(); err != nil {
			return nil, err
		}
	}
	stored, same, err := p.isUpToDate(ctx, existing)
	switch {
	case err != nil:
		return nil, err
	case same && o.Overwrite && !p.matchesOrigins(existing):
		return p.build(ctx, build)
	case same && stored.IsCurrent():
		return unchangedSummary(&p.Options, existing), p.cleaning.ListDropped(ctx, p.newPipeline(p.sources))
	case same && !o.Overwrite:
		return p.revalidate(ctx, build, stored)
	}
	if err := build.CheckOverwrite(); err != nil {
		return nil, err
	}
	return p.build(ctx, build)
}

// CheckOut fails where a merge into Out would, so that no parts are built in vain. It returns a
// summary if the dataset is already there, and nil if there is work to do.
func CheckOut(ctx context.Context, o corpus.Options) (summary *Summary, err error) {
	if err := checkOutput(&o); err != nil {
		return nil, err
	}
	build, err := write.Begin(ctx, o.Out, o.Overwrite)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, build.Close()) }()
	refusal := build.CheckOverwrite()
	if refusal == nil {
		return nil, nil
	}
	p, err := newPlan(ctx, o, nil, newSearch(ctx, &o))
	if err != nil {
		return nil, err
	}
	existing := build.Existing()
	stored, same := p.matchesRecipe(existing)
	same = same && p.Format != records.URLs
	if same {
		same, err = stored.Inputs.Contents.AreOf(ctx, p.sources)
	}
	if !same || !isIntact(ctx, o.Out, existing) {
		return nil, cmp.Or(err, refusal)
	}
	if !stored.IsCurrent() {
		return p.revalidate(ctx, build, stored)
	}
	return unchangedSummary(&p.Options, existing), nil
}

func (p *plan) build(ctx context.Context, build *write.Build) (*Summary, error) {
	build.Compression = compression(&p.Options, p.base.manifest())
	build.ShardTokens = cmp.Or(p.ShardTokens, build.ShardTokens)
	defer p.cleaning.Close()
	w, err := p.writeAll(ctx, build)
	if err == nil {
		err = p.confirmSources()
	}
	if err == nil && p.cleaning != nil {
		p.Clean, w.cleaned = p.cleaning.Report()
		err = p.cleaning.Publish()
	}
	switch {
	case err != nil:
		return nil, pipeline.WithSkipHint(err)
	case p.part != nil:
		return w.commitPart()
	case p.base != nil:
		return w.commitAppend()
	}
	return w.commit()
}

// writeAll reads the input, and again if its start gave the wrong shape.
func (p *plan) writeAll(ctx context.Context, build *write.Build) (*writer, error) {
	mark := build.Mark()
	start, err := p.firstShape(ctx)
	if err != nil {
		return nil, err
	}
	for {
		w, err := p.writeOnce(ctx, build, start)
		var wrongShape shapeError
		if !errors.As(err, &wrongShape) {
			return w, err
		}
		if p.base != nil {
			return nil, wrongShape.inAppend()
		}
		start.Shape, start.open = wrongShape.better, false
		if !pipeline.Repeatable(p.sources) || build.Rewind(mark) != nil {
			return nil, err
		}
	}
}

func (p *plan) newWriter(build *write.Build, start startingShape) *writer {
	w := &writer{plan: p, build: build, shape: start.Shape, shapeKnown: !start.open}
	w.rejects.Path = p.rejectsPath()
	w.labels.sawName = start.named
	if p.base != nil {
		w.continueBase()
	}
	return w
}

func (p *plan) writeOnce(ctx context.Context, build *write.Build, start startingShape) (*writer, error) {
	input, w := p.newPipeline(p.sources), p.newWriter(build, start)
	defer func() { _ = w.rejects.Close() }() // finish reports its error
	showProgress := input.Reporter(p.Progress)
	err := clean.Run(ctx, p.cleaning, input, p.newConverter, func(r pipeline.Result[*convert.Batch]) error {
		showProgress(r.BytesRead, w.written)
		return w.take(r)
	})
	if err != nil {
		return nil, err
	}
	return w, w.finish()
}

func (w *writer) commit() (*Summary, error) {
	p := w.plan
	text := p.schema.OnlyTextColumn()
	if text != "" && w.written > 0 && w.tally.EmptyTexts >= w.written+w.dropped+w.rejects.Count {
		return nil, fmt.Errorf("every text in %q is empty\nhint: check --text and --delimiter", text)
	}
	if err := w.checkColumns(); err != nil {
		return nil, err
	}
	classes, err := w.numbering()
	if err != nil {
		return nil, err
	}
	meaning, tokenizerFiles := w.meaning(w.recipe())
	var classMap []uint32
	if classes != nil {
		meaning.Labels, classMap = &classes.Labels, classes.IDs
	}
	manifest, err := w.build.Commit(meaning, classMap, tokenizerFiles)
	if err != nil {
		return nil, err
	}
	w.removeStaleRejects()
	return w.summary(manifest, classes), nil
}

// checkColumns refuses a column that no record has, unless an earlier build has shown that it is well spelled.
func (w *writer) checkColumns() error {
	s := w.plan.schema
	if err := s.Templates.CheckColumns(w.inputs.Unused.Names(), s.Inherited.Templates...); err != nil {
		return err
	}
	if err := s.CheckLists(); err != nil || s.Inherited.Keep {
		return err
	}
	return w.tally.KeptKinds.CheckPresent(s.Keep)
}

// meaning describes all but the labels.
func (w *writer) meaning(recipe provenance.Recipe) (format.Meaning, map[string][]byte) {
	meaning := w.plan.schema.Meaning(w.shape, &w.tally)
	meaning.Recipe, meaning.Inputs = recipe.Encode(), format.PackFileNames(w.names)
	if old := w.plan.base; old != nil {
		meaning.Template = old.Template
		if meaning.Tokenizer != nil {
			meaning.Tokenizer.Name = old.Tokenizer.Name
		}
	}
	return meaning, w.plan.schema.TokenizerFiles()
}

// removeStaleRejects removes an earlier build's list, which would mislead.
func (w *writer) removeStaleRejects() {
	if p := w.plan; p.OnError == corpus.SkipOnError && p.Rejects == "" && w.rejects.Count == 0 && p.base == nil {
		_ = os.Remove(w.rejects.Path)
	}
}
