package main

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/tokenfeed/tokenfeed/corpus"
	"github.com/tokenfeed/tokenfeed/corpus/clean"
	"github.com/tokenfeed/tokenfeed/corpus/clean/steps"
	"github.com/tokenfeed/tokenfeed/report"
)

func cleanCommand() *cobra.Command {
	var o corpus.Options
	var asJSON, quiet bool
	command := &cobra.Command{
		Use:   "clean INPUT... --clean STEP [--out FILE]",
		Short: "Repair, normalise, filter and deduplicate text, and write it as JSON Lines",
		Example: `  tokenfeed clean crawl/ --clean repair,quality,minhash --out web.jsonl --dropped dropped.jsonl
  tokenfeed clean reviews.csv --text body --clean lowercase --clean stopwords:pt --clean length:min=3,unit=words`,
	}
	command.SetHelpFunc(func(command *cobra.Command, _ []string) {
		fmt.Fprintf(command.OutOrStdout(),
			"%s.\n\nA step is NAME or NAME:OPTION=VALUE,... Steps run in the order given:\n%s\n%s",
			command.Short, steps.Help(), command.UsageString())
	})
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.Out, "out", "",
		"the `file` to write, compressed if it ends in .gz or .zst (default standard output)")
	flags.BoolVar(&o.Overwrite, "overwrite", false, "replace the file that is there")
	addCleaningFlags(command, &o)
	flags.StringVar(&o.Like, "like", "", "reuse this `dataset`'s steps and columns")
	var finishReading func(arguments []string)
	addFlagsExcept(command, func(all *cobra.Command) {
		finishReading = addReadingFlags(all, &o, corpus.SpecialAsText)
		addObjectiveFlags(all, &o)
	}, "tokenizer", "special-tokens", "chat-template", "chat-date", "chat-variable", "leave-out",
		"words", "tags", "texts", "keep")
	flags.StringVar(&o.OnError, "on-error", "", "stop or skip at a bad record (default stop)")
	flags.StringVar(&o.Rejects, "rejects", "", "the `file` that lists skipped records (default FILE.rejected.jsonl)")
	flags.BoolVar(&asJSON, "json", false, "print the report as JSON too; needs --out")
	flags.BoolVar(&quiet, "quiet", false, "print no progress and no report text")

	command.RunE = func(command *cobra.Command, arguments []string) error {
		finishReading(arguments)
		collectOften(30)
		toStdout := o.Out == "" || o.Out == "-"
		if asJSON && toStdout {
			return errors.New("--json and the records would share standard output\nhint: pass --out FILE")
		}
		text, progress := command.OutOrStdout(), newProgress(command.ErrOrStderr())
		if quiet {
			text = io.Discard
		} else {
			o.Progress = progress.show
			if asJSON || toStdout {
				text = command.ErrOrStderr()
			}
		}
		summary, err := clean.WriteLines(command.Context(), o, command.OutOrStdout())
		progress.clear()
		if err != nil {
			return err
		}
		err = printCleanSummary(text, summary)
		if asJSON {
			err = errors.Join(err, json.NewEncoder(command.OutOrStdout()).Encode(summary))
		}
		return err
	}
	return command
}

// cleanTextsCommand is what tokenfeed.clean talks to.
func cleanTextsCommand() *cobra.Command {
	return &cobra.Command{Use: "clean-texts", Hidden: true, RunE: func(command *cobra.Command, _ []string) error {
		return clean.Serve(command.Context(), command.InOrStdin(), command.OutOrStdout())
	}}
}

func addCleaningFlags(command *cobra.Command, o *corpus.Options) {
	flags := command.Flags()
	add := func(more steps.Recipe, err error) error {
		o.Clean = append(o.Clean, more...)
		return err
	}
	flags.Func("clean", "cleaning `steps`, such as html,quality,dedup; \"tokenfeed clean --help\" lists them",
		func(text string) error {
			// tokenfeed.build sends an item of a list as a cell of CSV.
			if cells, err := csv.NewReader(strings.NewReader(text)).Read(); err == nil && len(cells) == 1 &&
				text[0] == '"' {
				text = cells[0]
			}
			if text == "none" {
				o.Clean = append(steps.Recipe{}, o.Clean...) // not nil, so that --like leaves it
				return nil
			}
			return add(steps.Parse(text, ""))
		})
	flags.Func("recipe", "a `file` of cleaning steps, one a line",
		func(path string) error { return add(steps.ReadRecipe(path)) })
	for _, name := range []string{"clean", "recipe"} {
		flags.Lookup(name).Annotations = map[string][]string{repeatable: {}}
	}
	flags.StringVar(&o.Dropped, "dropped", "", "list the documents that cleaning drops in this `file`")
	flags.IntVar(&o.DedupMemory, "dedup-memory", 0,
		"the `MiB` in which deduplication sorts, beyond which it uses the disk (default 256)")
}

func printCleanSummary(out io.Writer, s *clean.Summary) error {
	var text bytes.Buffer
	fmt.Fprintf(&text, "wrote %s documents\n", report.WithCommas(s.Written))
	printCleaning(&text, s.Cleaning)
	printNotes(&text, s.Notes)
	_, err := text.WriteTo(out)
	return err
}

func printCleaning(text *bytes.Buffer, tally steps.Tally) {
	if len(tally) == 0 {
		return
	}
	table := tabwriter.NewWriter(text, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "documents\tchanged\tdropped\t  step")
	for _, step := range tally {
		fmt.Fprintf(table, "%s\t%s\t%s\t  %s\n", report.WithCommas(step.Documents), report.WithCommas(step.Changed),
			report.WithCommas(step.Dropped), report.Printable(strings.NewReplacer("\n", `\n`, "\t",
				`\t`).Replace(step.Step)))
	}
	_ = table.Flush() // into memory
	for _, step := range tally {
		name, _, _ := strings.Cut(step.Step, ":")
		for _, sample := range step.Samples {
			if sample.After != nil {
				fmt.Fprintf(text, "%s changed %s: %q to %q\n", name, report.Printable(sample.Place), sample.Text,
					*sample.After)
			} else {
				fmt.Fprintf(text, "%s dropped %s, as %s: %q\n", name, report.Printable(sample.Place),
					report.Printable(sample.Reason), sample.Text)
			}
		}
	}
}
