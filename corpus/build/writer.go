package build

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tokenfeed/tokenfeed/corpus"
	"github.com/tokenfeed/tokenfeed/corpus/clean/steps"
	"github.com/tokenfeed/tokenfeed/corpus/internal/convert"
	"github.com/tokenfeed/tokenfeed/corpus/internal/labels"
	"github.com/tokenfeed/tokenfeed/corpus/internal/pipeline"
	"github.com/tokenfeed/tokenfeed/corpus/internal/provenance"
	"github.com/tokenfeed/tokenfeed/shards/format"
	"github.com/tokenfeed/tokenfeed/shards/write"
)

// A writer takes batches in order and adds their examples to the shards.
type writer struct {
	plan  *plan
	build *write.Build

	shape      convert.Shape
	shapeKnown bool
	ahead      lookAhead // until the shape is known

	splits  []*split
	group   group
	labels  labelWriter
	rejects pipeline.RejectLog
	inputs  provenance.InputLog
	names   []string   // of the sources that have ended, after those of the dataset that is appended to
	file    fileReport // of the current source
	tally   convert.Tally
	cleaned steps.Tally
	dropped int64
	written int64
	example format.Example
	report  partReport
}

// A group is the inputs of one split, and the splits that their examples go to: with --split, several.
// Until a record has a label, examples are written without labels, as a split for prediction.
// The first label removes them again, and they are then dropped or rejected.
type group struct {
	name     string
	targets  []*split // by share; nil until the first example
	labelled bool
	mark     write.Mark
	old      *format.SplitEntry // the split that is appended to, if any
	// unlabelled counts the examples written with no label.
	unlabelled unlabelledRecords
}

// unlabelledRecords have no label. Those whose file says so are left out of a split with labels, unasked.
type unlabelledRecords struct {
	count, withheld int64
	// These place the first that is not withheld, or else the first.
	source *pipeline.Source
	line   int64
}

func (u *unlabelledRecords) add(source *pipeline.Source, e *convert.Entry) {
	if u.count == 0 || u.count == u.withheld && !e.Withheld {
		u.source, u.line = source, e.Line
	}
	u.count++
	if e.Withheld {
		u.withheld++
	}
}

func (w *writer) take(r pipeline.Result[*convert.Batch]) error {
	if w.shapeKnown {
		return w.write(r)
	}
	if w.ahead.hold(r, w.plan.OnError) {
		return w.decideShape()
	}
	return nil
}

func (w *writer) decideShape() error {
	held := w.ahead.held
	w.shape = w.plan.schema.GuessShape(w.ahead.batches)
	w.shapeKnown, w.ahead = true, lookAhead{}
	for _, r := range held {
		if err := w.write(r); err != nil {
			return err
		}
	}
	return nil
}

// finish follows the last batch.
func (w *writer) finish() error {
	if !w.shapeKnown {
		if err := w.decideShape(); err != nil {
			return err
		}
	}
	if err := w.endGroup(); err != nil {
		return err
	}
	return w.rejects.Close()
}

func (w *writer) write(r pipeline.Result[*convert.Batch]) error {
	if name := r.Source.Split; name != w.group.name {
		if err := w.endGroup(); err != nil {
			return err
		}
		w.group = group{name: name, mark: w.build.Mark(), old: w.plan.base.split(name)}
		w.group.labelled = w.group.old != nil && labelOf(w.group.old) != ""
	}
	if r.Value != nil {
		if err := w.writeBatch(r.Value); err != nil {
			return err
		}
	}
	if r.Err != nil || r.End == nil {
		return r.Err
	}
	w.tally.Blank += r.End.Blank
	file := w.file
	file.End, w.file = *r.End, fileReport{}
	return w.endSource(r.Source, &file)
}

func (w *writer) writeBatch(b *convert.Batch) error {
	next := 0
	for _, rejected := range b.Rejects {
		if err := w.addRange(b, next, rejected.Before); err != nil {
			return err
		}
		if err := w.reject(b.Source, rejected, 1); err != nil {
			return err
		}
		next = rejected.Before
	}
	if err := w.addRange(b, next, len(b.Examples)); err != nil {
		return err
	}
	w.tally.Add(b.Tally)
	if old := w.plan.base; old != nil && old.history.EndsWithin(w.file.edges, b) {
		w.file.hasGrown = true
	}
	w.file.edges.Extend(b.Edges)
	w.file.marks.Add(b.Labels.Marks)
	b.Recycle()
	return nil
}

// A fileReport is what reading a source and converting its records showed.
type fileReport struct {
	pipeline.End
	marks labels.DecimalMarks
	edges convert.Edges
	// hasGrown says that it starts with all of an earlier input.
	hasGrown bool
}

func (w *writer) endSource(source *pipeline.Source, end *fileReport) error {
	if w.plan.part != nil {
		w.reportSource(source, end)
	}
	// A file that is cut is judged by the merge, which sees all of it.
	if w.shape.Label == format.FieldValue && !source.Cut() {
		notes, err := w.plan.schema.LabelReader.CheckDecimals(source, end.marks)
		if err != nil {
			return err
		}
		end.Notes = slices.Concat(end.Notes, notes)
	}
	if old := w.plan.base; old != nil {
		if err := old.history.CheckIsNew(source.Source, end.Checksum, &end.edges, end.hasGrown); err != nil {
			return err
		}
	}
	w.inputs.Add(source.Source, &end.End, &end.edges)
	w.names = append(w.names, nameOf(source))
	return w.labels.declared.Add(source)
}

// nameOf is the file that a source's examples name as their origin. A stream has none.
func nameOf(source *pipeline.Source) string {
	if source.Stream != nil && source.Path == "" {
		return ""
	}
	return source.Relative
}

func (w *writer) reject(source *pipeline.Source, rejected pipeline.Reject, count int64) error {
	if w.plan.OnError == corpus.SkipOnError {
		return w.rejects.Add(source, rejected, count)
	}
	return source.Refuse(rejected.Line, rejected.Err)
}

func (w *writer) addRange(b *convert.Batch, from, to int) error {
	start, firstLabel := b.Ends(from)
	for i := from; i < to; i++ {
		e := &b.Examples[i]
		w.example.Tokens, w.example.Boundary = b.Tokens[start:e.TokensEnd], int(e.Boundary)
		w.example.Texts = b.Texts[b.TextsEnd(i):e.TextsEnd]
		w.example.Origin = format.Origin{File: int64(len(w.names)), Line: max(e.Line, 1)}
		if w.shape.LossMask {
			w.example.LossMask = b.LossMask[start:e.TokensEnd]
		} else if e.Masked {
			return w.reshape(b, e, convert.Shape{LossMask: true},
				"this is the first record that masks a token\n"+
					"hint: name the column that does, as in --loss-mask labels")
		}
		if e.Paired && !w.shape.Pairs {
			return w.reshape(b, e, convert.Shape{Pairs: true},
				"this is the first record whose token_type_ids mark a pair\n"+
					"hint: save the rows as a file, or put a pair first")
		}
		if w.shape.Label == format.FieldTags {
			w.labels.tagged = b.LossMask[start:e.TokensEnd]
		}
		if n := len(w.plan.Keep); n > 0 {
			w.example.Kept = b.Kept[i*n : (i+1)*n]
		}
		if err := w.add(b, e, firstLabel); err != nil {
			return err
		}
		start, firstLabel = e.TokensEnd, e.LabelsEnd
	}
	return nil
}

// reshape fails with the writer's shape, changed by what is set in more.
func (w *writer) reshape(b *convert.Batch, e *convert.Entry, more convert.Shape, message string) error {
	better := convert.Shape{
		Label:    cmp.Or(more.Label, w.shape.Label),
		LossMask: more.LossMask || w.shape.LossMask,
		Pairs:    more.Pairs || w.shape.Pairs,
	}
	return shapeError{fmt.Errorf("%s: %s", b.Source.Locate(e.Line), message), better}
}

func (w *writer) add(b *convert.Batch, e *convert.Entry, firstLabel int) error {
	g := &w.group
	if e.Labelled {
		if !g.labelled {
			if g.old != nil {
				return fmt.Errorf("%s: the record has a label, and the dataset's split %q has none\n"+
					"hint: append it to another split, as in NAME=FILE", b.Source.Locate(e.Line), g.name)
			}
			if err := w.startLabels(); err != nil {
				return err
			}
		}
		if usable, err := w.setLabel(b, e, firstLabel); !usable {
			return err
		}
	} else if g.labelled {
		var one unlabelledRecords
		one.add(b.Source, e)
		return w.rejectUnlabelled(one)
	} else {
		g.unlabelled.add(b.Source, e)
	}
	if g.targets == nil {
		if err := w.openTargets(); err != nil {
			return err
		}
	}
	w.written++
	return g.targets[e.Share].add(&w.example)
}

// startLabels undoes what the group wrote before its first label.
func (w *writer) startLabels() error {
	g := &w.group
	g.labelled = true
	if g.unlabelled.count == 0 {
		return nil
	}
	w.splits, g.targets, w.written = w.splits[:len(w.splits)-len(g.targets)], nil, w.written-g.unlabelled.count
	if err := w.build.Rewind(g.mark); err != nil {
		return err
	}
	return w.rejectUnlabelled(g.unlabelled)
}

func (w *writer) rejectUnlabelled(u unlabelledRecords) error {
	count, reader := u.count-u.withheld, w.plan.schema.LabelReader
	if w.plan.DropsUnlabelled() || count == 0 {
		w.dropped += u.count
		return nil
	}
	w.dropped += u.withheld
	which := "the record has"
	if count > 1 {
		which = fmt.Sprintf("%d records, starting here, have", count)
	}
	err := fmt.Errorf("%s no label in %q, though others of the split do\n"+
		"hint: %s", which, reader.Label, reader.UnlabelledHint())
	return w.reject(u.source, pipeline.Reject{Line: u.line, Err: err}, count)
}

func (w *writer) openTargets() error {
	var fields []format.Field
	if w.plan.Texts != nil {
		fields = append(fields, format.FieldTexts)
	}
	if w.plan.Pair+w.plan.Target+w.plan.Chosen != "" || w.plan.ImpliedTask() == format.TaskUnpaired || w.shape.Pairs {
		fields = append(fields, format.FieldBoundary)
	}
	if w.shape.LossMask {
		fields = append(fields, format.FieldLossMask)
	}
	var label format.Field
	if w.group.labelled {
		label = w.shape.Label
		fields = append(fields, w.shape.Label)
	}
	if len(w.plan.Keep) > 0 {
		fields = append(fields, format.FieldKept)
	}
	for _, s := range slices.Concat([]convert.Share{{Split: w.group.name}}, w.plan.schema.SharesOf(w.group.name)) {
		shardWriter, err := w.build.Split(s.Split, fields...)
		if err != nil {
			return err
		}
		target := &split{name: s.Split, writer: shardWriter, label: label, longLengths: map[int]int64{}}
		w.splits = append(w.splits, target)
		w.group.targets = append(w.group.targets, target)
	}
	return nil
}

func (w *writer) endGroup() error {
	g := &w.group
	if w.plan.part != nil { // a part may be empty, and the merge checks the whole
		w.reportGroup()
		return nil
	}
	if g.name != "" && g.targets == nil && g.old == nil {
		if w.rejects.Count > 0 {
			return fmt.Errorf("the split %q is empty: %d records were skipped\n"+
				"hint: the first was %s", g.name, w.rejects.Count, w.rejects.First)
		}
		return fmt.Errorf("the split %q is empty: %s has no examples\nhint: check what wrote it", g.name, w.inputs.Last)
	}
	for _, target := range g.targets {
		if target.examples == 0 && w.plan.base.split(target.name) == nil {
			return fmt.Errorf("the split %q is empty: no example fell in its share\n"+
				"hint: give it a larger share or another --seed; duplicates, and the groups of --split-by, "+
				"go to one side together", target.name)
		}
	}
	return nil
}
