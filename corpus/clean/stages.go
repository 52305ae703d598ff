package clean

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tokenfeed/tokenfeed/corpus"
	"github.com/tokenfeed/tokenfeed/corpus/clean/steps"
	"github.com/tokenfeed/tokenfeed/corpus/internal/check"
	"github.com/tokenfeed/tokenfeed/corpus/internal/convert"
	"github.com/tokenfeed/tokenfeed/corpus/internal/pipeline"
	"github.com/tokenfeed/tokenfeed/corpus/records"
)

const defaultDedupMemory = 256

// A Config says what to clean.
type Config struct {
	Options *corpus.Options
	Schema  *convert.Schema
	// No file that cleaning writes may replace one of sources, or the list of skipped records.
	Sources     []records.Source
	RejectsPath string
	// Appending says that the records are added to a dataset, so that a split may get none.
	Appending bool
	// StepsGiven says that the user gave the steps, and that --like did not.
	StepsGiven bool
}

// A Runner takes records through a recipe's stages. Each stage but the last writes
// to a spool, which the next reads, so that the inputs are read only once.
type Runner struct {
	Config
	program *steps.Program
	stages  []steps.Stage
	columns []convert.TextColumn
	splits  bool // a record may become several
	// groups says that records get one more value, which keeps the sentences of a labelled
	// record in one split. In several, they would leak its label.
	groups bool
	// whole is the field that has the record as JSON, or -1.
	whole   int
	dropped *pendingFile

	// What the stages before the last have left.
	prepared    bool
	spool       *spool
	tally       steps.Tally
	droppedMark int64
	losses      map[string]int // the last step that dropped from each split
	// final has the last stage too.
	final steps.Tally
}

// New checks the options of cleaning. It returns nil if there are no steps.
func New(config Config) (*Runner, error) {
	o, s := config.Options, config.Schema
	program, err := steps.Compile(o.Clean)
	if err != nil {
		return nil, err
	}
	cleans, global := len(o.Clean) > 0, o.Clean.NeedsCorpus()
	if err := cmp.Or(
		check.Refuse(!cleans && (o.Dropped != "" || o.DedupMemory != 0),
			"--dropped and --dedup-memory are for cleaning", "pass --clean STEP"),
		check.Refuse(o.DedupMemory != 0 && !o.Clean.Deduplicates(),
			"--dedup-memory is for the steps dedup and minhash", "leave it out"),
		check.Refuse(o.DedupMemory < 0 || o.DedupMemory > 1<<20, fmt.Sprintf("--dedup-memory is %d", o.DedupMemory),
			"give 1 to 1048576 MiB"),
		check.Refuse(global != "" && (o.Part != "" || o.Append),
			"the step "+global+" needs the whole corpus, and --part and --append each see a share",
			"build from all inputs at once, or first write them through \"tokenfeed clean\""),
		check.Refuse(cleans && o.Tokens != "", "cleaning needs text, and --tokens has ids",
			"clean the text before it is tokenized; after --like, --clean none leaves the steps out"),
		check.Refuse(program.Splits() && s.OnlyTextColumn() == "", "the step sentences is for records of one text",
			"leave it out, or give only --text"),
		check.Refuse(o.Dropped != "" && (check.SamePath(o.Dropped, o.Out) ||
			o.OnError == corpus.SkipOnError && check.SamePath(o.Dropped, config.RejectsPath)),
			"--dropped names a file that has another use", "choose another"),
		check.Refuse(o.Dropped == "-", "--dropped cannot be standard output", "name a file"),
		namesJSONLines("--dropped", o.Dropped),
		check.Refuse(o.Dropped != "" && check.SamePath(filepath.Dir(o.Dropped), o.Out),
			"--dropped lies inside the dataset", "put it beside the dataset"),
	); err != nil || !cleans {
		return nil, err
	}
	c := &Runner{Config: config, program: program, stages: program.Stages(), whole: -1}
	c.columns, c.splits = s.TextColumns(), program.Splits()
	c.groups = c.splits && s.LabelReader != nil && o.SplitBy == ""
	return c, cmp.Or(check.IsNoInput("--dropped", o.Dropped, config.Sources), check.ListPath(o, "--dropped", o.Dropped))
}

// CleanedSchema returns the schema of the records that leave the steps.
func (c *Runner) CleanedSchema() *convert.Schema { return c.Schema.AfterCleaning(c.groups) }

// Run is [pipeline.Run] with the steps before the workers. c may be nil. It may be run again.
func Run[T any](
	ctx context.Context, c *Runner, input pipeline.Pipeline,
	newWorker func() pipeline.Worker[T], consume func(pipeline.Result[T]) error,
) error {
	if c == nil {
		return pipeline.Run(ctx, input, newWorker, consume)
	}
	newSink := func(*worker) pipeline.Worker[T] { return newWorker() }
	return runStages(ctx, c, input, newSink, func(r pipeline.Result[T], _ *cleanedChunk) error { return consume(r) })
}

// Preview is like [Run], but counts and lists nothing. No step may need the whole corpus.
func Preview[T any](
	ctx context.Context, c *Runner, input pipeline.Pipeline,
	newWorker func() pipeline.Worker[T], consume func(pipeline.Result[T]) error,
) error {
	if c == nil {
		return pipeline.Run(ctx, input, newWorker, consume)
	}
	newSink := func(*worker) pipeline.Worker[T] { return newWorker() }
	return pipeline.Run(ctx, input, stageWorkers(c, 0, newSink), func(r pipeline.Result[cleaned[T]]) error {
		return consume(sinkResult(r))
	})
}

// ListDropped writes the list of dropped documents, if one is wanted, for a dataset that is already built.
func (c *Runner) ListDropped(ctx context.Context, input pipeline.Pipeline) error {
	if c == nil || c.Options.Dropped == "" {
		return nil
	}
	defer c.Close()
	discard := func() pipeline.Worker[struct{}] {
		return func(_ *pipeline.Source, chunk records.Chunk) (struct{}, error) {
			return struct{}{}, chunk.Scan(new(records.Record), func() bool { return true })
		}
	}
	if err := Run(ctx, c, input, discard, func(r pipeline.Result[struct{}]) error { return r.Err }); err != nil {
		return err
	}
	return c.Publish()
}

// runStages runs the last stage, and on the first call those before it.
func runStages[T any](
	ctx context.Context, c *Runner, input pipeline.Pipeline,
	newSink func(*worker) pipeline.Worker[T], consume func(pipeline.Result[T], *cleanedChunk) error,
) error {
	if err := c.prepare(ctx, input); err != nil {
		return err
	}
	if c.dropped != nil {
		if err := c.dropped.truncate(c.droppedMark); err != nil {
			return err
		}
	}
	c.final = c.program.NewTally()
	c.final.Add(c.tally)
	var split string
	var kept int64
	checkSplit := func() error {
		step, lost := c.losses[split]
		if lost && kept == 0 && c.whole < 0 && c.Options.Part == "" && !c.Appending {
			return fmt.Errorf("the split %q is empty: cleaning dropped its documents, the last by %s\n"+
				"hint: \"tokenfeed clean\" with the same steps shows why", split, c.program.Recipe[step])
		}
		return nil
	}
	take := func(r pipeline.Result[T], chunk *cleanedChunk) error {
		if r.Source.Split != split {
			if err := checkSplit(); err != nil {
				return err
			}
			split, kept = r.Source.Split, 0
		}
		kept += chunk.kept
		return consume(r, chunk)
	}
	if err := runStage(ctx, c, len(c.stages)-1, input, c.final, newSink, take); err != nil {
		return err
	}
	return checkSplit()
}

// prepare runs the stages before the last.
func (c *Runner) prepare(ctx context.Context, input pipeline.Pipeline) (err error) {
	if c.prepared {
		return nil
	}
	c.prepared, c.tally, c.losses = true, c.program.NewTally(), map[string]int{}
	if c.Options.Dropped != "" {
		if c.dropped, err = createPending(c.Options.Dropped); err != nil {
			return err
		}
	}
	for stage := range len(c.stages) - 1 {
		next, err := c.fillSpool(ctx, input, stage)
		err = errors.Join(err, c.spool.close())
		c.spool = next
		if err != nil {
			return err
		}
	}
	if c.dropped != nil {
		c.droppedMark = c.dropped.size
	}
	return nil
}

// runStage reads the sources, or the spool of the stage before. A chunk is valid until consume returns.
func runStage[T any](
	ctx context.Context, c *Runner, stage int, input pipeline.Pipeline, tally steps.Tally,
	newSink func(*worker) pipeline.Worker[T], consume func(pipeline.Result[T], *cleanedChunk) error,
) error {
	if from := c.spool; from != nil {
		// The replay reads the spool's index, which the caller may close, so wait for it to end.
		replayed := make(chan struct{})
		defer func() { <-replayed }()
		total := pipeline.TotalBytes(input.Sources)
		input.Replay = func(send func(pipeline.Job) bool, bytesRead *atomic.Int64) {
			defer close(replayed)
			from.replay(send, bytesRead, total)
		}
	}
	return pipeline.Run(ctx, input, stageWorkers(c, stage, newSink), func(r pipeline.Result[cleaned[T]]) error {
		chunk := r.Value.chunk
		if chunk == nil {
			return consume(sinkResult(r), new(cleanedChunk))
		}
		defer chunk.recycle()
		tally.Add(chunk.tally)
		if chunk.lastDropper >= 0 {
			c.losses[r.Source.Split] = chunk.lastDropper
		}
		if c.dropped != nil {
			if _, err := c.dropped.Write(chunk.dropped); err != nil {
				return err
			}
		}
		return consume(sinkResult(r), chunk)
	})
}

// TempFolder returns a folder on the output's disk, since /tmp is often small or is in memory.
func TempFolder(out string) string {
	out = cmp.Or(out, "-")
	switch info, err := os.Stat(out); {
	case out == "-", strings.Contains(out, "://"), err == nil && !info.IsDir() && !info.Mode().IsRegular():
		return os.TempDir()
	case err == nil && info.IsDir():
		return out
	}
	return filepath.Dir(filepath.Clean(out))
}

// Report returns the steps, with the words that they learnt from the corpus, and what each did.
func (c *Runner) Report() (steps.Recipe, steps.Tally) {
	report := slices.Clone(c.final)
	for i := range report {
		report[i].Step = c.program.Recipe[i].String()
	}
	return c.program.Recipe, report
}

// Publish gives the list of dropped documents its name.
func (c *Runner) Publish() error {
	if c.dropped == nil {
		return nil
	}
	return c.dropped.publish()
}

// Close removes the temporary files. c may be nil.
func (c *Runner) Close() {
	if c != nil {
		_ = c.spool.close() // all that was needed has been read
		c.dropped.discard()
	}
}
