package report

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tokenfeed/tokenfeed/loader"
	"github.com/tokenfeed/tokenfeed/shards"
	"github.com/tokenfeed/tokenfeed/shards/format"
	"github.com/tokenfeed/tokenfeed/tokenizer"
)

// Limits on the batch, and on the part of it that is decoded.
const (
	maxShownPayload = 64 << 20
	maxShownTokens  = 1 << 20
)

// A Step is one batch, decoded. It is read from the very tensors that a trainer gets.
type Step struct {
	title string
	rows  []shownRow
}

// A shownRow is a heading and the spans that make up one row.
type shownRow struct {
	heading string
	spans   []span
}

// A span is text of one kind.
type span struct {
	kind kind
	text string
}

// A kind says how a span is shown.
type kind int

// The kinds of span.
const (
	plainSpan    kind = iota // tokens with no label
	labelledSpan             // tokens that the model must predict
	noteSpan                 // a boundary or a remark, and not data
)

// WithBatchSize gives a schedule, a JSON object, a few rows to show if it names no size.
func WithBatchSize(schedule string) string {
	var given map[string]json.RawMessage
	err := json.Unmarshal([]byte(schedule), &given)
	if err != nil || given == nil || given["batch_size"] != nil || given["max_tokens"] != nil {
		return schedule
	}
	given["batch_size"] = json.RawMessage("4")
	sized, _ := json.Marshal(given)
	return string(sized)
}

// ShowStep decodes the batch at a cursor, or if rows is positive that many of its rows.
func ShowStep(
	ctx context.Context, tokenizers *Tokenizers, order *loader.Order, at loader.Cursor, rows int,
) (*Step, error) {
	collator := loader.Collator{SkipsKept: true} // they are not shown
	var message loader.Message
	tooLarge := loader.RequestError{Cause: errors.New("the batch is too large to show\n" +
		"hint: show fewer rows, or a part of it as one rank of a larger world_size with a smaller batch_size")}
	for message.Batches == nil {
		if message.Need > maxShownPayload {
			return nil, tooLarge
		}
		var err error
		if message, err = collator.Stream(ctx, order, at, 1, make([]byte, message.Need)); err != nil {
			return nil, err
		}
	}
	batch := message.Batches[0]
	d := decoder{dataset: order.Rows.Dataset, texts: order.Rows.TextNames(), tensors: map[string]tensor{}}
	for _, t := range batch.Tensors {
		all := t.Rows
		if rows > 0 {
			t.Rows = min(rows, all)
		}
		if t.Rows*t.Columns > maxShownTokens {
			return nil, tooLarge
		}
		d.tensors[t.Key] = tensor{t.Values(message.Payload), all, t.Columns, t.Tokens}
	}
	if err := d.load(ctx, tokenizers); err != nil {
		return nil, err
	}
	origins, err := collator.Origins(ctx, batch)
	if err != nil {
		return nil, err
	}
	if rows > 0 {
		origins = slices.DeleteFunc(origins, func(o loader.Origin) bool { return o.Row >= rows })
	}
	if d.lines, err = findLines(ctx, order.Rows, origins); err != nil {
		return nil, err
	}
	ids, s := d.tensors[d.idsKey(0)], order.Schedule
	step := &Step{title: fmt.Sprintf("epoch %d, position %s, rank %d of %d: %d x %s tokens",
		at.Epoch, WithCommas(at.Position), *s.Rank, *s.WorldSize, ids.rows, WithCommas(int64(ids.columns)))}
	for row := 0; row < ids.rows && (rows <= 0 || row < rows); row++ {
		end := slices.IndexFunc(origins, func(o loader.Origin) bool { return o.Row > row })
		if end < 0 {
			end = len(origins)
		}
		step.rows, origins = append(step.rows, d.row(row, origins[:end])), origins[end:]
	}
	return step, nil
}

type tensor struct {
	values        []float64
	rows, columns int
	tokens        func(row int) (first, end int)
}

func (t tensor) row(row int) []float64 {
	if t.rows == 0 {
		return nil
	}
	return t.values[row%t.rows*t.columns:][:t.columns]
}

// A decoder turns one batch's tensors into rows of text.
type decoder struct {
	dataset   *shards.Dataset
	texts     []string // nil unless they have names
	tensors   map[string]tensor
	tokenizer *tokenizer.Tokenizer // nil if ids are shown as numbers
	names     []string
	lines     map[exampleOf]string
}

// idsKey is the key of the nth text's ids.
func (d *decoder) idsKey(nth int) string {
	if d.texts == nil {
		return loader.KeyInputIDs
	}
	return d.texts[nth] + "_" + loader.KeyInputIDs
}

func (d *decoder) load(ctx context.Context, tokenizers *Tokenizers) (err error) {
	if d.tensors[d.idsKey(0)].rows == 0 {
		err := fmt.Errorf("there is nothing to show without %q among the keys", d.idsKey(0))
		return loader.RequestError{Cause: err}
	}
	if d.dataset.Labels != nil {
		d.names = d.dataset.Labels.AllNames()
	}
	d.tokenizer, err = tokenizers.of(ctx, d.dataset)
	return err
}

func (d *decoder) row(row int, origins []loader.Origin) shownRow {
	out := shownRow{heading: fmt.Sprint("row ", row, d.rowLabel(row))}
	ids := d.tensors[d.idsKey(0)].row(row)
	column := 0
	padUpTo := func(end int) {
		if column < end {
			out.spans = append(out.spans, span{noteSpan, fmt.Sprint("padding x ", end-column)})
		}
	}
	for _, origin := range origins {
		padUpTo(origin.Column)
		column = origin.Column + origin.Length
		note := d.describe(origin) + d.lines[exampleOf{origin.Source, origin.Example}]
		out.spans = append(out.spans, span{noteSpan, note})
		if d.texts != nil {
			out.spans = append(out.spans, span{noteSpan, d.texts[0]})
		}
		label := func(i int) (bool, string) { return d.label(row, origin.Column+i) }
		out.spans = append(out.spans, d.spans(ids[origin.Column:column], label)...)
	}
	padUpTo(len(ids))
	if d.dataset.Task == format.TaskSeq2Seq {
		target := slices.Clone(d.tensors[loader.KeyLabels].row(row))
		target = slices.DeleteFunc(target, func(id float64) bool { return id == loader.Ignore })
		out.spans = append(out.spans, span{noteSpan, "target"})
		out.spans = append(out.spans, d.spans(target, func(int) (bool, string) { return true, "" })...)
	}
	for nth := 1; nth < len(d.texts); nth++ {
		if t := d.tensors[d.idsKey(nth)]; t.rows > 0 {
			first, end := t.tokens(row)
			out.spans = append(out.spans, span{noteSpan, d.texts[nth]})
			unlabelled := func(int) (bool, string) { return false, "" }
			out.spans = append(out.spans, d.spans(t.row(row)[first:end], unlabelled)...)
		}
	}
	return out
}

func (d *decoder) describe(o loader.Origin) string {
	source := filepath.Base(o.Path) + " " + o.Split
	switch {
	case o.Example < 0:
		return fmt.Sprintf("%s from token %d", source, o.Token)
	case o.Length == o.Whole, d.texts != nil, d.dataset.Task == format.TaskSeq2Seq,
		d.dataset.Task == format.TaskPreference:
		return fmt.Sprintf("%s example %d", source, o.Example)
	case o.Token > 0:
		return fmt.Sprintf("%s example %d, from token %d of %d", source, o.Example, o.Token, o.Whole)
	}
	return fmt.Sprintf("%s example %d, %d of %d tokens", source, o.Example, o.Length, o.Whole)
}

// rowLabel describes a label of the whole row: its classes, its score, or its side of a preference pair.
func (d *decoder) rowLabel(row int) string {
	labels := d.tensors[loader.KeyLabels].row(row)
	if loader.LabelIsForLoss(d.dataset) {
		labels = d.tensors[loader.KeyLabel].row(row)
	}
	switch {
	case d.dataset.Task == format.TaskPreference && 2*row < d.tensors[d.idsKey(0)].rows:
		return ", chosen"
	case d.dataset.Task == format.TaskPreference:
		return ", rejected"
	case labels == nil || d.dataset.Labels == nil || d.dataset.Task == format.TaskTags:
		return ""
	case d.dataset.Labels.Type == format.LabelFloat:
		return ", label " + strconv.FormatFloat(labels[0], 'g', -1, 32)
	case d.dataset.Labels.Type != format.LabelMulti:
		return ", label " + d.names[int(labels[0])]
	}
	var names []string
	for class, set := range labels {
		if set != 0 {
			names = append(names, d.names[class])
		}
	}
	return ", labels " + strings.Join(names, ", ")
}

// label says whether a token is labelled, and with what if that is not simply the token itself.
func (d *decoder) label(row, column int) (labelled bool, with string) {
	labels, next := d.tensors[loader.KeyLabels].row(row), d.tensors[loader.KeyShiftLabels].row(row)
	switch task := d.dataset.Task; {
	case loader.HasReplies(d.dataset):
		mask := d.tensors[loader.KeyCompletionMask].row(row)
		return mask != nil && mask[column] != 0, ""
	case task == format.TaskClassify || task == format.TaskSeq2Seq || d.names != nil && task != format.TaskTags:
		return false, ""
	case labels == nil:
		return next != nil && column > 0 && next[column-1] != loader.Ignore, ""
	case labels[column] == loader.Ignore:
		return false, ""
	case task == format.TaskTags:
		return true, d.names[int(labels[column])]
	case task == format.TaskMLM:
		return true, "was " + strings.TrimSpace(decode(d.tokenizer, []uint32{uint32(labels[column])}))
	}
	return true, ""
}

// spans decodes runs of like tokens.
func (d *decoder) spans(values []float64, label func(int) (bool, string)) (spans []span) {
	ids := make([]uint32, len(values))
	for i, value := range values {
		ids[i] = uint32(value)
	}
	for first := 0; first < len(ids); {
		labelled, with := label(first)
		end := first + 1
		for ; end < len(ids) && with == ""; end++ {
			if next, nextWith := label(end); next != labelled || nextWith != "" {
				break
			}
		}
		run := span{plainSpan, decodeFrom(d.tokenizer, ids[:end], first)}
		if labelled {
			run.kind = labelledSpan
		}
		if spans, first = append(spans, run), end; with != "" {
			spans = append(spans, span{noteSpan, with})
		}
	}
	return spans
}
