package main

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/tokenfeed/tokenfeed/corpus"
	"github.com/tokenfeed/tokenfeed/corpus/records"
	"github.com/tokenfeed/tokenfeed/report"
	"github.com/tokenfeed/tokenfeed/shards"
)

// printSummary quotes all that comes from the data, so that it cannot steer a terminal.
func printSummary(out io.Writer, s *corpus.Summary) error {
	var text bytes.Buffer
	if s.Unchanged {
		fmt.Fprintf(&text, "%q is up to date: its inputs and options are unchanged\n", s.Out)
	} else {
		fmt.Fprintf(&text, "built %q for the task %s, from %s\n", s.Out, s.Task, strings.Join(s.ReadAs, " and "))
	}
	printSplits(&text, s)
	switch s.LabelType {
	case "":
	case shards.LabelFloat:
		fmt.Fprintln(&text, "labels: real numbers, for regression")
	default:
		fmt.Fprintf(&text, "labels: %s classes (%s)\n", report.WithCommas(int64(s.NumLabels)), s.LabelType)
	}
	for _, split := range s.Splits {
		if split.LabelledTokens > 0 {
			fmt.Fprintf(&text, "labelled tokens in %s: %.2f%%\n", split.Name, 100*float64(split.LabelledTokens)/float64(split.Tokens))
		}
		if split.MissingClasses > 0 {
			more := ""
			if split.MissingClasses > len(split.SomeMissing) {
				more = ", ..."
			}
			fmt.Fprintf(&text, "classes missing from %s: %d (%s%s)\n", split.Name, split.MissingClasses, records.QuoteAll(split.SomeMissing), more)
		}
	}
	if s.UnknownRate != nil {
		fmt.Fprintf(&text, "unknown tokens: %.2f%%\n", 100**s.UnknownRate)
	}
	if s.First != nil {
		printFirstExample(&text, s.First)
	}
	for _, note := range s.Notes {
		fmt.Fprintln(&text, "note:", report.Printable(note))
	}
	_, err := text.WriteTo(out)
	return err
}

func printSplits(text *bytes.Buffer, s *corpus.Summary) {
	table := tabwriter.NewWriter(text, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprint(table, "split\texamples\tshare\ttokens\t")
	if !s.Unchanged {
		fmt.Fprint(table, "length p50\tp90\tp99\tmax\t")
	}
	for _, split := range s.Splits {
		fmt.Fprintf(table, "\n%s\t%s\t%.2f%%\t%s\t", split.Name, report.WithCommas(split.Examples), 100*split.Share, report.WithCommas(split.Tokens))
		if l := split.Lengths; l != nil {
			fmt.Fprintf(table, "%d\t%d\t%d\t%d\t", l.Median, l.P90, l.P99, l.Max)
		}
	}
	fmt.Fprintln(table)
	_ = table.Flush() // into memory
}

func printFirstExample(text *bytes.Buffer, first *corpus.FirstExample) {
	shown := fmt.Sprint(first.IDs)
	if first.Text != "" {
		shown = strconv.Quote(first.Text)
	}
	if first.Length > len(first.IDs) {
		shown += "..."
	}
	if first.Label != "" {
		shown += " with the label " + records.Quote(first.Label)
	}
	fmt.Fprintln(text, "first example:", shown)
	if first.Predicted != "" {
		fmt.Fprintf(text, "its labelled text starts: %q\n", first.Predicted)
	}
}
