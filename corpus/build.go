package corpus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"

	"github.com/tokenfeed/tokenfeed/shards"
)

// Build makes the dataset. If it fails, or the process dies, Out stays as it was.
func Build(ctx context.Context, o Options) (summary *Summary, err error) {
	if o.Out == "" {
		return nil, errors.New("the dataset has nowhere to go\nhint: pass --out FOLDER")
	}
	p, err := newPlan(ctx, o)
	if err != nil {
		return nil, err
	}
	build, err := shards.Begin(ctx, p.Out, p.Overwrite)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, build.Close()) }()
	existing := build.Existing()
	made, err := p.made(ctx, existing)
	if err != nil {
		return nil, err
	}
	if made {
		return unchangedSummary(p.Out, existing), nil
	}
	if err := build.CheckOverwrite(); err != nil {
		return nil, err
	}
	w, err := p.writeAll(ctx, build)
	if bad := (badRecord{}); errors.As(err, &bad) {
		return nil, fmt.Errorf("%w\nhint: --on-error skip leaves bad records out, and lists them in a file", err)
	} else if err != nil {
		return nil, err
	}
	return w.commit()
}

// writeAll reads the input, and again if its start gave the wrong shape.
func (p *plan) writeAll(ctx context.Context, build *shards.Build) (*writer, error) {
	start := build.Mark()
	s, open := p.givenShape()
	for {
		w, err := p.writeOnce(ctx, build, s, !open)
		var misled shapeError
		if !errors.As(err, &misled) || !p.repeatable() {
			return w, err
		}
		if s, open = misled.better, false; build.Rewind(start) != nil {
			return nil, err
		}
	}
}

func (p *plan) writeOnce(ctx context.Context, build *shards.Build, s shape, settled bool) (*writer, error) {
	stages := &pipeline{plan: p}
	w := &writer{plan: p, build: build, recycle: stages.recycle, shape: s, settled: settled, rejects: rejectLog{path: p.rejectsPath()}}
	defer func() { _ = w.rejects.close() }() // finish reports its error
	var total int64
	if p.repeatable() {
		total = p.totalBytes()
	}
	err := stages.run(ctx, func(b *batch) error {
		if p.Progress != nil {
			p.Progress(Progress{Bytes: min(stages.bytesRead.Load(), cmp.Or(total, math.MaxInt64)), TotalBytes: total, Examples: w.written})
		}
		return w.take(b)
	})
	if err != nil {
		return nil, err
	}
	return w, w.finish()
}

func (w *writer) commit() (*Summary, error) {
	p := w.plan
	if p.text != nil && p.pair == nil && w.tally.emptyTexts >= w.written+w.dropped+w.rejects.count {
		return nil, fmt.Errorf("every text in %q is empty\nhint: check --text and --delimiter", p.text.parts[0].name)
	}
	classes, err := w.numbering()
	if err != nil {
		return nil, err
	}
	meaning := shards.Meaning{Task: p.task(), Kept: w.keptColumns(), Recipe: p.recipe(w.inputs.storedInputs)}
	var classMap []uint32
	if classes != nil {
		meaning.Labels, classMap = &classes.labels, classes.ids
	}
	var tokenizerFiles map[string][]byte
	if v := p.vocabulary; v != nil {
		v.describe(&meaning)
		if tokenizerFiles = v.Files(); w.tally.unframed > 0 {
			meaning.Template = shards.Template{CutLeft: meaning.Template.CutLeft}
		}
	} else {
		meaning.Special = specialWithoutTokenizer(p.EOSID, p.PadID)
	}
	if _, err := w.build.Commit(meaning, classMap, tokenizerFiles); err != nil {
		return nil, err
	}
	if p.OnError == SkipOnError && p.Rejects == "" && w.rejects.count == 0 {
		_ = os.Remove(w.rejects.path) // an earlier build's list would mislead
	}
	return w.summary(&meaning, classes), nil
}
