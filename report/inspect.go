package report

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tokenfeed/tokenfeed/loader"
	"github.com/tokenfeed/tokenfeed/loader/condition"
	"github.com/tokenfeed/tokenfeed/shards"
	"github.com/tokenfeed/tokenfeed/shards/format"
)

// A Summary describes a dataset. Its JSON is what "tokenfeed inspect --json" prints.
type Summary struct {
	Path    string `json:"path"`
	Format  string `json:"format"`
	Version int    `json:"version,omitempty"`
	Task    string `json:"task"`
	Bytes   int64  `json:"bytes"`
	// LargestID is absent for other tools' files, which do not record it.
	LargestID *uint32                  `json:"largest_id"`
	Special   format.SpecialIDs        `json:"special_ids"`
	Splits    map[string]*SplitSummary `json:"splits"`
	Texts     []format.TextColumn      `json:"texts,omitempty"`
	LabelType string                   `json:"label_type,omitempty"`
	Labels    []string                 `json:"labels"`
	Tokenizer *format.Tokenizer        `json:"tokenizer"`
	Recipe    json.RawMessage          `json:"recipe,omitempty"`
	// Where has the conditions that the splits' figures are limited by.
	Where []string `json:"where,omitempty"`

	splitNames []string
	maxLength  int64
}

// A SplitSummary describes one split.
type SplitSummary struct {
	// Examples is absent for token files that do not mark their documents.
	Examples    *int64         `json:"examples"`
	Tokens      int64          `json:"tokens"`
	Fields      []format.Field `json:"fields,omitempty"`
	Fingerprint string         `json:"fingerprint"`
	Columns     []ColumnType   `json:"columns,omitempty"`
	// Unfit says why the conditions do not apply to this split, whose figures are then those of all its examples.
	Unfit string `json:"unfit,omitempty"`
	Survey

	allExamples int64
}

// A ColumnType names a column that conditions can test.
type ColumnType struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// Inspect summarizes a dataset. Given a positive maxLength, it also says what each layout would lose.
// It counts only the examples that satisfy all the conditions.
func Inspect(ctx context.Context, d *shards.Dataset, maxLength int64, where []string) (*Summary, error) {
	if maxLength < 0 || maxLength > loader.MaxLength {
		return nil, fmt.Errorf("max_length is %d, and must be from 1 to %d", maxLength, loader.MaxLength)
	}
	s := &Summary{
		Path: d.Path, Format: d.Format, Version: d.Version, Task: d.Task, Bytes: d.Bytes, Special: d.Special,
		Splits: map[string]*SplitSummary{}, Tokenizer: d.Tokenizer, Recipe: d.Recipe,
		Where: where, maxLength: maxLength,
	}
	if d.LargestIDKnown {
		s.LargestID = &d.LargestID
	}
	s.Texts = d.Texts
	if d.Labels != nil {
		s.LabelType, s.Labels = d.Labels.Type, d.Labels.AllNames()
	}
	// A split may lack a column, as one with no labels does. Only a condition that fits none is a mistake.
	if !slices.ContainsFunc(d.Splits, func(split *shards.Split) bool { return checkConditions(split, where) == nil }) {
		return nil, checkConditions(d.Splits[0], where)
	}
	for _, split := range d.Splits {
		summary, err := s.inspectSplit(ctx, d, split)
		if err != nil {
			return nil, err
		}
		s.Splits[split.Name], s.splitNames = summary, append(s.splitNames, split.Name)
	}
	return s, nil
}

func checkConditions(split *shards.Split, where []string) error {
	for _, text := range where {
		if _, err := condition.Parse(text, split.Attributes()); err != nil {
			return err
		}
	}
	return nil
}

// Where is the view that keeps the examples which satisfy all the conditions.
func Where(conditions []string) (view loader.View) {
	for _, text := range conditions {
		view = append(view, loader.ViewStep{Where: &text})
	}
	return view
}

func (s *Summary) inspectSplit(
	ctx context.Context, d *shards.Dataset, split *shards.Split,
) (_ *SplitSummary, err error) {
	summary, view := &SplitSummary{Fields: split.Fields, Fingerprint: split.Fingerprint}, Where(s.Where)
	if split.MarksExamples() || view != nil {
		if split, err = split.WithExamples(ctx); err != nil {
			return nil, err
		}
	}
	if err := checkConditions(split, s.Where); err != nil {
		summary.Unfit, _, _ = strings.Cut(err.Error(), "\n")
		view = nil
	}
	examples, err := loader.OpenExamples(ctx, d, split, view)
	if err != nil {
		return nil, err
	}
	summary.Tokens, summary.allExamples = examples.Tokens(), split.Examples()
	if split.MarksExamples() {
		summary.Examples = new(examples.Count())
		for _, a := range split.Attributes() {
			summary.Columns = append(summary.Columns, ColumnType{a.Name, condition.TypeName(&a)})
		}
	}
	summary.Survey, err = survey(ctx, d, split, examples, s.maxLength)
	return summary, err
}

// Print writes the summary for a terminal.
func (s *Summary) Print(w io.Writer) error {
	var out strings.Builder
	line := func(name, format string, args ...any) {
		fmt.Fprintf(&out, "%-11s %s\n", oneLine(name), oneLine(fmt.Sprintf(format, args...)))
	}
	line("path", "%s", s.Path)
	stored := s.Format
	if s.Version > 0 {
		stored += fmt.Sprint(" version ", s.Version)
	}
	line("format", "%s, %s bytes", stored, WithCommas(s.Bytes))
	line("task", "%s", s.Task)
	if s.Texts != nil {
		line("texts", "%s", describeTexts(s.Texts))
	}
	if t := s.Tokenizer; t != nil {
		line("tokenizer", "%s, %s ids", t.Name, WithCommas(int64(t.VocabSize)))
	}
	if s.LargestID != nil {
		line("largest id", "%d", *s.LargestID)
	}
	const shownLabels = 8
	switch {
	case s.LabelType == format.LabelFloat:
		line("labels", "real numbers")
	case len(s.Labels) > shownLabels:
		line("labels", "%s (%s): %s, ...",
			WithCommas(int64(len(s.Labels))), s.LabelType, strings.Join(s.Labels[:shownLabels], ", "))
	case s.LabelType != "":
		line("labels", "%d (%s): %s", len(s.Labels), s.LabelType, strings.Join(s.Labels, ", "))
	}
	for _, text := range s.Where {
		line("where", "%s", text)
	}
	for _, name := range s.splitNames {
		split := s.Splits[name]
		examples := "documents not marked (see --eos-id)"
		if split.Examples != nil {
			examples = WithCommas(*split.Examples) + " examples"
		}
		if len(s.Where) > 0 && split.Unfit == "" {
			share := 100 * float64(*split.Examples) / float64(max(split.allExamples, 1))
			examples += fmt.Sprintf(" (%.3g%% of %s)", share, WithCommas(split.allExamples))
		}
		out.WriteString("\n")
		line(name, "%s, %s tokens, fingerprint %s", examples, WithCommas(split.Tokens), split.Fingerprint)
		if split.Unfit != "" {
			fmt.Fprintf(&out, "  these are all its examples: %s\n", oneLine(split.Unfit))
		}
		var columns []string
		for _, c := range split.Columns {
			columns = append(columns, c.Name+" ("+c.Type+")")
		}
		if columns != nil {
			fmt.Fprintf(&out, "  columns  %s\n", oneLine(strings.Join(columns, ", ")))
		}
		split.print(&out, split, s.Labels, s.maxLength)
	}
	_, err := io.WriteString(w, out.String())
	return err
}
