package loader

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/tokenfeed/tokenfeed/shards"
)

// maxEpoch keeps sums of epochs and positions far from overflow.
const maxEpoch = 1 << 53

// A Schedule says how rows are dealt out. docs/reference/python.md describes each option.
type Schedule struct {
	BatchSize *int64 `json:"batch_size,omitempty"`
	OrderOptions
	Seed      *uint64 `json:"seed"`
	Rank      *int64  `json:"rank"`
	WorldSize *int64  `json:"world_size"`
	DropLast  bool    `json:"drop_last"`
	// Epochs is nil for an endless run.
	Epochs *int64 `json:"epochs"`
	// LastStep says how several ranks share an epoch's last rows.
	LastStep string `json:"last_step"`
	// Accumulation is the batches in an optimizer step.
	Accumulation *int64 `json:"accumulation,omitempty"`
	// Balance deals each optimizer step's rows so that the ranks have like work, for a model of some width.
	Balance    bool   `json:"balance,omitempty"`
	ModelWidth *int64 `json:"model_width,omitempty"`
	// FirstStep is a trainer's own number for the step at which a run starts or resumes.
	FirstStep *FirstStep `json:"first_step,omitempty" flag:"none"`
	// The rest come from a state. OrderVersion is nil for the latest.
	OrderVersion *int64        `json:"order_version,omitempty" flag:"none"`
	SourcesApart bool          `json:"sources_apart,omitempty" flag:"none"`
	BeforeAppend *EarlierEpoch `json:"before_append,omitempty" flag:"none"`
	Paces        []Pace        `json:"paces,omitempty" flag:"none"`
}

// A FirstStep numbers the step at the start of an epoch, or at a saved state's own place.
type FirstStep struct {
	Step  int64 `json:"step"`
	Epoch int64 `json:"epoch"`
}

// The ways to share out an epoch's last step.
const (
	// lastStepFull fills every rank's batch from the epoch's start.
	lastStepFull = "full"
	// lastStepEven gives every rank the same, least number of rows, as PyTorch's DistributedSampler does.
	lastStepEven = "even"
	// lastStepExact repeats no row. A rank that has none left gets a batch with no real row, to pass over.
	lastStepExact = "exact"
)

// askedSchedule is a schedule with no default filled in.
type askedSchedule struct {
	Schedule
	shuffleGiven bool
}

// OrderOptions are those of a schedule that a saved state must match, beside the seed.
type OrderOptions struct {
	Shuffle Shuffle `json:"shuffle"`
	// BlockTokens and BlocksPerGroup size the block order. Where absent, they follow the size of the data.
	BlockTokens    *int64 `json:"block_tokens,omitempty"`
	BlocksPerGroup *int64 `json:"blocks_per_group,omitempty"`
	GroupByLength  bool   `json:"group_by_length,omitempty"`
	// MaxTokens takes the place of a batch size. Positions then count batches.
	MaxTokens *int64 `json:"max_tokens,omitempty"`
	// NoDuplicates keeps a text from being in two rows of an optimizer step.
	NoDuplicates bool `json:"no_duplicates,omitempty"`
	// OneSource draws each optimizer step of a mixture from one source.
	OneSource bool `json:"one_source,omitempty"`
}

// A Cursor is a place in a run. It is the same on every rank.
type Cursor struct {
	Epoch int64 `json:"epoch"`
	// Position counts the rows of the epoch's global order that have been used.
	Position int64 `json:"position"`
}

func (c Cursor) compare(other Cursor) int {
	return cmp.Or(cmp.Compare(c.Epoch, other.Epoch), cmp.Compare(c.Position, other.Position))
}

func (c Cursor) before(other Cursor) bool { return c.compare(other) < 0 }

// An Order gives one rank its batches. It is safe for concurrent use.
type Order struct {
	// Schedule is resolved: every default is filled in.
	Schedule Schedule
	Rows     *Rows
	// EpochRows is the number of positions in every epoch of all the data, over all ranks.
	EpochRows int64
	// Notices are what the user should hear of, once.
	Notices []string

	// earlier is the picker of the schedule's BeforeAppend, and earlierRows what that picks from.
	picker, earlier picker
	earlierRows     *Rows
	log             *changeLog
	// stages are a mixture's plans, once its weights have been changed.
	stages []*mixturePicker
	// units is the positions that one rank takes in a step.
	units int64
	// mostSegments is the room that fixed_edges leaves for each row, or 0.
	mostSegments int64

	asked    askedSchedule
	group    *atomic.Pointer[group]       // the last that was sorted
	distinct *atomic.Pointer[distinctRun] // the last that was dealt from
	ahead    *readAhead
}

// Order applies a schedule, a JSON object, to the rows.
func (r *Rows) Order(ctx context.Context, schedule string) (*Order, error) {
	asked := askedSchedule{Schedule: Schedule{Epochs: new(int64(1))}}
	if err := decodeOptions(schedule, &asked.Schedule); err != nil {
		return nil, err
	}
	var given struct{ Shuffle *Shuffle }
	asked.shuffleGiven = json.Unmarshal([]byte(schedule), &given) == nil && given.Shuffle != nil
	return r.order(ctx, asked)
}

func (r *Rows) order(ctx context.Context, asked askedSchedule) (*Order, error) {
	if err := within("order_version", asked.OrderVersion, firstOrder, latestOrder); err != nil {
		return nil, err
	}
	r, err := r.inVariant(ctx, variant{valueOr(asked.OrderVersion, r.version), asked.SourcesApart || r.sourcesApart})
	if err != nil {
		return nil, err
	}
	o := &Order{Rows: r, Schedule: asked.Schedule, asked: asked, log: new(changeLog)}
	o.forgetPlace()
	s := &o.Schedule
	if r.version == latestOrder {
		s.OrderVersion = nil
	}
	if !asked.shuffleGiven {
		s.Shuffle = r.defaultShuffle()
	}
	if err := s.resolve(r); err != nil {
		return nil, err
	}
	o.units = valueOr(s.BatchSize, 1)
	if s.Balance {
		if err := o.checkWholeSteps("balance"); err != nil {
			return nil, err
		}
	}
	if err := s.checkStepRules(r); err != nil {
		return nil, err
	}
	o.picker, o.EpochRows, err = o.pickerFor(ctx, r)
	if err != nil {
		return nil, err
	}
	o.Notices = append(o.cacheNotices((*shards.Split).CacheShortfall), r.listNotices()...)
	if s.Epochs != nil && o.EpochSteps() == 0 {
		return nil, o.errTooSmall()
	}
	if s.BeforeAppend != nil {
		if err := o.useKnownData(ctx, s.BeforeAppend.knownData); err != nil {
			return nil, err
		}
	}
	if o.mostSegments, err = o.findMostSegments(ctx); err != nil {
		return nil, err
	}
	notices, err := o.checkDistinct(ctx)
	if err != nil {
		return nil, err
	}
	o.Notices = append(o.Notices, notices...)
	if first := s.FirstStep; first != nil && s.Paces == nil {
		s.Paces = []Pace{o.paceFrom(first.Step, Cursor{Epoch: first.Epoch})}
	}
	return o, checkPaces(s.Paces)
}

func (o *Order) errTooSmall() error {
	s := &o.Schedule
	needed, product := o.StepPositions(), "batch_size x world_size"
	if s.needsWholeSteps() {
		needed, product = s.stepRows(), product+" x accumulation"
	}
	return fmt.Errorf("split %q is too small for one step: it has %d rows, and drop_last needs %d (%s)\n"+
		"hint: lower batch_size, or leave drop_last out",
		o.Rows.Options.Split, o.picker.count(s.shuffled()), needed, product)
}

// forgetPlace drops what the order keeps of the rows that it is dealing.
func (o *Order) forgetPlace() {
	o.group, o.distinct, o.ahead = new(atomic.Pointer[group]), new(atomic.Pointer[distinctRun]), new(readAhead)
}

func (s *Schedule) resolve(r *Rows) error {
	switch {
	case (s.BatchSize == nil) == (s.MaxTokens == nil):
		return errors.New("a loader needs either batch_size or max_tokens")
	case (s.Rank == nil) != (s.WorldSize == nil) && valueOr(s.WorldSize, 0) != 1:
		return errors.New("rank and world_size go together\nhint: give both, or neither")
	case (s.GroupByLength || s.MaxTokens != nil) && !r.Options.layout.rowPerExample:
		return fmt.Errorf("group_by_length and max_tokens do not apply to layout=%q, whose rows all have one length", r.Options.Layout)
	case (s.GroupByLength || s.MaxTokens != nil) && r.drawsTexts:
		return errors.New("group_by_length and max_tokens do not apply to texts that are drawn from lists, " +
			"whose lengths change in each epoch\nhint: use a plain batch_size")
	case s.MaxTokens != nil && s.GroupByLength:
		return errors.New("max_tokens already groups by length\nhint: leave group_by_length out")
	case s.MaxTokens != nil && (r.blend != nil || r.Options.Balanced != nil):
		return errors.New("max_tokens does not apply to a mixture or a balanced dataset, whose shares count rows\n" +
			"hint: use batch_size with group_by_length, or layout=\"pack\"")
	}
	s.Seed, s.Rank, s.WorldSize = new(valueOr(s.Seed, 0)), new(valueOr(s.Rank, 0)), new(valueOr(s.WorldSize, 1))
	return cmp.Or(
		s.checkBlocks(),
		s.resolveLastStep(),
		s.resolveBalance(r),
		within("batch_size", s.BatchSize, 1, MaxBatchSize),
		within("max_tokens", s.MaxTokens, 1, MaxBatchTokens),
		within("world_size", s.WorldSize, 1, MaxWorldSize),
		within("rank", s.Rank, 0, *s.WorldSize-1),
		within("accumulation", s.Accumulation, 1, MaxAccumulation),
		within("epochs", s.Epochs, 1, maxEpoch),
		checkBatchTokens(valueOr(s.BatchSize, 1)*r.rowsEach(), r.fixedLength()),
	)
}

func (s *Schedule) resolveLastStep() error {
	if err := choose("last_step", &s.LastStep, lastStepFull, lastStepEven, lastStepExact); err != nil {
		return err
	}
	if s.LastStep != lastStepFull && (s.DropLast || s.Epochs == nil) {
		return errors.New("last_step does not apply with drop_last or epochs=None, under which every step is full\nhint: leave it out")
	}
	return nil
}

func checkBatchTokens(rows, length int64) error {
	if rows*length > MaxBatchTokens {
		return RequestError{fmt.Errorf("a batch of %d rows of %d values is over the limit of %d\nhint: lower batch_size or max_length", rows, length, MaxBatchTokens)}
	}
	return nil
}

func (o *Order) epoch(number int64) epoch {
	return newEpoch(key(*o.Schedule.Seed), number, o.Schedule.shuffled())
}

// StepPositions is the number of positions that all ranks take in one step.
func (o *Order) StepPositions() int64 { return o.units * *o.Schedule.WorldSize }

// EpochSteps is the number of batches that each rank gets in a whole epoch of all the data.
func (o *Order) EpochSteps() int64 { return o.stepsOf(o.EpochRows) }

// StepsLeft is the number of batches that each rank gets from a cursor to its epoch's end.
func (o *Order) StepsLeft(at Cursor) int64 { return o.stepsOf(o.rowsIn(at.Epoch) - at.Position) }

// Iteration gives the first epoch of the iteration that holds a cursor, and the batches that each rank
// gets in all of it. An endless run has 0 of both.
func (o *Order) Iteration(at Cursor) (firstEpoch, steps int64) {
	end, ends := o.EndEpoch(at)
	if !ends {
		return 0, 0
	}
	epochs := *o.Schedule.Epochs
	firstEpoch, steps = end-epochs, min(epochs, math.MaxInt64/o.EpochSteps())*o.EpochSteps()
	if e := o.Schedule.BeforeAppend; e != nil && firstEpoch <= e.Epoch && e.Epoch < end {
		steps += e.Steps - o.EpochSteps()
	}
	return firstEpoch, steps
}

// stepsOf is the number of steps that an epoch's last so many positions give.
func (o *Order) stepsOf(rows int64) int64 {
	if o.Schedule.DropLast {
		return rows / o.StepPositions()
	}
	return ceilDiv(rows, o.StepPositions())
}

// settle moves a cursor that has no step left in its epoch to the next one that has.
func (o *Order) settle(at Cursor) Cursor {
	if o.Schedule.Epochs == nil {
		at.Epoch, at.Position = o.carry(at.Epoch, at.Position, func(rows int64) int64 { return rows })
		return at
	}
	for o.StepsLeft(at) <= 0 {
		at = Cursor{Epoch: at.Epoch + 1}
	}
	return at
}

// Seek returns the cursor that lies steps after from, in its epoch or a later one.
func (o *Order) Seek(from Cursor, steps int64) (Cursor, error) {
	err := cmp.Or(
		within("epoch", &from.Epoch, 0, min(maxEpoch, 1<<62/o.EpochRows)),
		within("position", &from.Position, 0, o.rowsIn(from.Epoch)),
		within("step", &steps, 0, maxEpoch/o.StepPositions()),
	)
	if err != nil {
		return Cursor{}, err
	}
	at := o.settle(from)
	if left := o.StepsLeft(at); o.Schedule.Epochs != nil && steps >= left {
		at.Position = 0
		at.Epoch, steps = o.carry(at.Epoch+1, steps-left, o.stepsOf)
	}
	at.Position += steps * o.StepPositions()
	return o.settle(at), nil
}

// EndEpoch is the epoch before which a run that has come to a cursor ends. It is a multiple of
// the epochs asked for, so that a resumed run ends where the whole one would have.
func (o *Order) EndEpoch(at Cursor) (epoch int64, ends bool) {
	if o.Schedule.Epochs == nil {
		return 0, false
	}
	epochs := *o.Schedule.Epochs
	return (at.Epoch/epochs + 1) * epochs, true
}

// A step is one rank's share of the rows at a cursor.
type step struct {
	// first may lie past the epoch's end, as may the rows that follow it.
	first       Cursor
	units, real int64
	// at is the cursor. If the step is not full, lastRows counts the real rows of all ranks.
	at, next Cursor
	lastRows int64
	seed     key
	// labels are those of its whole optimizer step, if they were counted.
	labels int64
}

func (o *Order) step(at Cursor) step {
	size, ranks := o.units, *o.Schedule.WorldSize
	if o.Schedule.LastStep == lastStepEven {
		size = min(size, ceilDiv(o.rowsIn(at.Epoch)-at.Position, ranks))
	}
	s := step{first: Cursor{at.Epoch, at.Position + *o.Schedule.Rank*size}, units: size, real: size, at: at}
	if o.Schedule.Epochs != nil {
		s.real = min(max(o.rowsIn(at.Epoch)-s.first.Position, 0), size)
		// Several ranks must all take the step, so theirs is filled from the epoch's start.
		if ranks == 1 || o.Schedule.LastStep == lastStepExact {
			s.units = max(s.real, 1)
		}
	}
	place := s.first
	if o.Schedule.Epochs == nil {
		place = o.settle(place)
	}
	s.seed = o.epoch(place.Epoch).key.derive(forTransform, uint64(place.Position))
	s.next = o.settle(Cursor{at.Epoch, at.Position + o.StepPositions()})
	return s
}
