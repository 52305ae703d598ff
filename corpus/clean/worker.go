package clean

import (
	"cmp"
	"encoding/binary"
	"math"
	"strconv"
	"strings"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/tokenfeed/tokenfeed/corpus"
	"github.com/tokenfeed/tokenfeed/corpus/clean/steps"
	"github.com/tokenfeed/tokenfeed/corpus/internal/labels"
	"github.com/tokenfeed/tokenfeed/corpus/internal/parse"
	"github.com/tokenfeed/tokenfeed/corpus/internal/pipeline"
	"github.com/tokenfeed/tokenfeed/corpus/records"
)

// A cleaned is what a stage made of a chunk, and what its sink, the next worker, made of the records that passed.
type cleaned[T any] struct {
	chunk *cleanedChunk
	value T
}

func sinkResult[T any](r pipeline.Result[cleaned[T]]) pipeline.Result[T] {
	return pipeline.Result[T]{Source: r.Source, Value: r.Value.value, End: r.End, Err: r.Err, BytesRead: r.BytesRead}
}

// A cleanedChunk is what a stage did to one chunk.
type cleanedChunk struct {
	tally       steps.Tally
	dropped     []byte // as JSON Lines
	lastDropper int
	kept        int64
	// output is the records as the sink writes them. keys[i] belongs to the record at output[starts[i]].
	output []byte
	keys   []uint64
	starts []int
}

var cleanedChunks sync.Pool

func newCleanedChunk(tally steps.Tally) *cleanedChunk {
	r, _ := cleanedChunks.Get().(*cleanedChunk)
	if r == nil {
		r = new(cleanedChunk)
	}
	*r = cleanedChunk{
		tally: tally, lastDropper: -1,
		dropped: r.dropped[:0], output: r.output[:0], keys: r.keys[:0], starts: r.starts[:0],
	}
	return r
}

func (r *cleanedChunk) recycle() {
	if cap(r.output)+cap(r.dropped) < 4<<20 { // let the memory of a huge record go
		cleanedChunks.Put(r)
	}
}

// A worker runs a stage on one goroutine. To its sink, it is a chunk of cleaned records.
type worker struct {
	*Runner
	from       *spool // nil in the first stage
	cleaner    *steps.Cleaner
	compressor *compressor // of the dropped

	document, earlier          *document
	in, earlierRecord          records.Record
	earlierBytes, withoutTexts []byte
	lines                      lineWriter
	group                      [8]byte
	labels                     labels.Batch // scratch

	// Of the chunk in hand.
	chunk   records.Chunk
	source  *pipeline.Source
	result  *cleanedChunk
	out     *records.Record
	texts   []steps.Text // of out
	visit   func() bool
	stopped bool
	err     error
	// place names the record in hand.
	place func() string
}

func newStageWorker(c *Runner, stage int, from *spool) *worker {
	w := &worker{Runner: c, from: from, compressor: newCompressor(c.Options.Dropped)}
	w.document, w.earlier = newDocument(c), newDocument(c)
	w.lines.Runner = c
	w.cleaner = c.program.NewCleaner(c.stages[stage], w.emit)
	w.cleaner.Dropped, w.cleaner.Original = w.drop, w.findOriginal
	w.place = func() string { return w.source.Locate(w.in.Line) }
	return w
}

// stageWorkers returns the maker of a stage's workers, each with its own sink.
func stageWorkers[T any](
	c *Runner, stage int, newSink func(*worker) pipeline.Worker[T],
) func() pipeline.Worker[cleaned[T]] {
	from := c.spool
	return func() pipeline.Worker[cleaned[T]] {
		var w *worker
		var sink pipeline.Worker[T]
		return func(source *pipeline.Source, chunk records.Chunk) (cleaned[T], error) {
			if w == nil {
				w = newStageWorker(c, stage, from)
				sink = newSink(w)
			}
			huge := chunk.Size() > pipeline.InFlightBytes
			done := newCleanedChunk(c.program.NewTally())
			w.source, w.chunk, w.stopped, w.err = source, chunk, false, nil
			w.result, w.cleaner.Tally = done, done.tally
			value, err := sink(source, w)
			done.dropped = w.compressor.compress(done.dropped)
			if spooled, ok := chunk.(*spoolChunk); ok {
				spooled.release()
			}
			if huge { // let the memory of a huge record go
				w, sink = nil, nil
			}
			return cleaned[T]{done, value}, err
		}
	}
}

func (w *worker) Size() int { return w.chunk.Size() }

func (w *worker) Scan(record *records.Record, visit func() bool) error {
	w.out, w.visit, w.in.Blank = record, visit, 0
	err := w.chunk.Scan(&w.in, func() bool {
		record.Line, record.Raw, record.Err = w.in.Line, w.in.Raw, w.read()
		switch d := w.document; {
		case record.Err != nil:
		case len(d.texts) == 0:
			w.emit(nil)
		default:
			w.cleaner.KeepsAll = w.isForPrediction(d.values)
			record.Err = w.cleaner.Clean(d.texts)
			w.result.tally.Locate(w.place)
		}
		if record.Err != nil && !w.stopped {
			record.Values, w.texts = record.Values[:0], nil
			w.result.kept++
			return visit()
		}
		return !w.stopped && w.err == nil
	})
	record.Blank += w.in.Blank
	return cmp.Or(err, w.err)
}

func (w *worker) read() error {
	d := w.document
	if w.in.Err != nil {
		return w.in.Err
	}
	if w.from != nil {
		d.values = w.in.Values
		return d.findTexts()
	}
	if err := d.render(w.source, w.in.Values); err != nil {
		return err
	}
	if w.whole >= 0 && isJSONRecord(d.values[w.whole]) && (len(w.stages) > 1 || w.splits) {
		// The record need not carry its old text to the spool, or to each of its sentences.
		w.withoutTexts = w.lines.appendRecord(w.withoutTexts[:0], d.values, true)
		d.values[w.whole].Bytes = w.withoutTexts
	}
	if w.groups {
		binary.LittleEndian.PutUint64(w.group[:], xxh3.Hash(d.values[d.columns[0].Field].Bytes))
		d.values = append(d.values, records.Value{Kind: records.Text, Bytes: w.group[:]})
	}
	return d.findTexts()
}

// isForPrediction reports whether a record has no label and may be built without one. No step drops
// it, so that predictions line up with the input, unless the steps were given for just this input.
func (w *worker) isForPrediction(values []records.Value) bool {
	o, reader := w.Options, w.Schema.LabelReader
	mayLackLabels := w.source.Split != corpus.TrainSplit || o.Like != "" || w.Appending
	if reader == nil || !mayLackLabels || o.Like != "" && w.StepsGiven {
		return false
	}
	if o.Tags != "" {
		return parse.IsBlank(&values[reader.Field])
	}
	w.labels.Reset(w.source)
	kind, err := reader.Read(values, 0, &w.labels)
	return err == nil && !kind.IsLabelled()
}

func (w *worker) emit(texts []steps.Text) {
	if !w.stopped {
		w.out.Values, w.texts = w.document.appendValues(w.out.Values[:0], texts), texts
		w.result.kept++
		w.stopped = !w.visit()
	}
}

// findOriginal says which earlier record this one duplicates, or returns "". It tries candidates that are
// far larger than the record last: otherwise each of many short records could reread one huge page.
func (w *worker) findOriginal(same func([]steps.Text) bool) string {
	const head = 4 << 10
	chunk := w.chunk.(*spoolChunk)
	least, most := 0, 4*chunk.size+head
	for passedOver := true; passedOver; least, most = most, math.MaxInt {
		passedOver = false
		for _, candidate := range chunk.candidatesOfRecord() {
			at := candidate.Original
			w.earlierBytes, w.err = w.from.read(w.earlierBytes, at, int(min(head, w.from.size-at)), most)
			if w.err != nil {
				return ""
			}
			size := spooledSize(w.earlierBytes)
			passedOver = passedOver || size > most
			if size <= least || size > most {
				continue
			}
			decodeSpooled(w.earlierBytes[:size], &w.earlierRecord)
			w.earlier.values = w.earlierRecord.Values
			if w.earlier.findTexts() == nil && same(w.earlier.texts) {
				return "it duplicates " + w.from.sourceAt(at).Locate(w.earlierRecord.Line)
			}
		}
	}
	return ""
}

func (w *worker) drop(step int, reason string, texts []steps.Text) {
	w.result.lastDropper = step
	if w.Options.Dropped == "" {
		return
	}
	source := w.source
	number, err := source.Line(w.in.Line)
	line := strconv.AppendInt(append(w.result.dropped, `{"line":`...), number, 10)
	add := func(key, text string) {
		line = append(records.AppendJSONString(append(line, ','), []byte(key)), ':')
		line = records.AppendJSONString(line, []byte(strings.ToValidUTF8(text, "\uFFFD")))
	}
	add("file", cmp.Or(source.Path, source.String()))
	add("split", source.Split)
	add("step", w.program.Recipe[step].Name)
	add("reason", reason)
	for column, text := range steps.Columns(texts) {
		add(w.columns[column].Flag, text)
	}
	w.result.dropped, w.err = append(line, "}\n"...), cmp.Or(w.err, err)
}
