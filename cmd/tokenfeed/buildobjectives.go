package main

import (
	"github.com/spf13/cobra"

	"github.com/tokenfeed/tokenfeed/corpus"
)

func addObjectiveFlags(command *cobra.Command, o *corpus.Options) {
	flags := command.Flags()
	flags.StringVar(&o.Messages, "messages", "",
		"the `column` of conversations, in OpenAI's, ShareGPT's or Anthropic's form")
	flags.StringSliceVar(&o.MessageNames, "message-names", nil,
		"other names for the members and roles of messages, as in speaker=role,text=content,customer=user (`own=usual`)")
	flags.StringVar(&o.Prompt, "prompt", "",
		"the prompt's `column`, or a template such as '{instruction}\\n\\n{input}'")
	flags.StringVar(&o.Completion, "completion", "", "the `column` of the reply to learn, as for --prompt")
	flags.StringVar(&o.Chosen, "chosen", "", "the `column` of the better reply of a preference pair")
	flags.StringVar(&o.Rejected, "rejected", "", "the `column` of the worse reply")
	flags.StringVar(&o.System, "system", "", "the system message's `column`, or none (default system, if there)")
	flags.StringVar(&o.Tools, "tools", "", "the `column` of tools' schemas, or none (default tools, if there)")
	flags.StringVar(&o.ChatTemplate, "chat-template", "",
		"a Jinja `file`, or none for plain text (default the tokenizer's, if it has one)")
	flags.StringVar(&o.ChatDate, "chat-date", "",
		"the `date` that the chat template sees, as 2025-01-31 (default that of the first build)")
	flags.StringSliceVar(&o.ChatVariables, "chat-variable", nil,
		"a variable for the chat template, as in enable_thinking=false (`name=value`)")
	flags.StringSliceVar(&o.LeaveOut, "leave-out", nil,
		"`parts` of conversations to go without, such as history, images or reasoning, or columns beside --tokens, "+
			"such as position_ids")
	flags.StringVar(&o.Target, "target", "", "the `column` that an encoder-decoder is to make of --text")
	flags.StringSliceVar(&o.Texts, "texts", nil,
		"two or more `columns` for an embedding model, as in query,positive; each may be a template, and follow NAME=")
	flags.StringVar(&o.Words, "words", "", "the `column` of each sentence's words, with --tags (default tokens)")
	flags.StringVar(&o.Tags, "tags", "", "the `column` with a tag for each word")
	flags.StringSliceVar(&o.Keep, "keep", nil, "`columns` to store beside the tokens; numbers also reach padded batches")
}
