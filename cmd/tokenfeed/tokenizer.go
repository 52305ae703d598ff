package main

import (
	"github.com/spf13/cobra"

	"github.com/tokenfeed/tokenfeed/corpus"
)

func tokenizerCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "tokenizer",
		Short: "Work with tokenizers",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(encodeCommand())
	return command
}

func encodeCommand() *cobra.Command {
	var o corpus.Options
	command := &cobra.Command{
		Use:     "encode --tokenizer TOKENIZER INPUT...",
		Short:   "Print each document's ids as a JSON array, as Hugging Face tokenizers gives them",
		Example: "  echo 'Hello, world' | tokenfeed tokenizer encode --tokenizer gpt2 -",
	}
	command.Flags().SortFlags = false
	finishReading := addReadingFlags(command, &o, corpus.SpecialParsed)
	command.RunE = func(command *cobra.Command, arguments []string) error {
		finishReading(arguments)
		return corpus.Encode(command.Context(), o, command.OutOrStdout())
	}
	return command
}
