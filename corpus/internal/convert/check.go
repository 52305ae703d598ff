package convert

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tokenfeed/tokenfeed/corpus"
	"github.com/tokenfeed/tokenfeed/corpus/internal/check"
	"github.com/tokenfeed/tokenfeed/corpus/internal/labels"
	"github.com/tokenfeed/tokenfeed/corpus/records"
	"github.com/tokenfeed/tokenfeed/shards/format"
)

// Check refuses options that do not describe one kind of example.
func Check(o *corpus.Options) error {
	reading := o.Reading()
	if err := cmp.Or(
		reading.Check(),
		records.CheckChoice("task", o.Task, format.Tasks...),
		records.CheckChoice("special-tokens", o.SpecialTokens, corpus.SpecialAsText, corpus.SpecialParsed),
		records.CheckChoice("label-type", o.LabelType, format.LabelIndex, format.LabelName, format.LabelMulti,
			format.LabelFloat),
		records.CheckChoice("on-error", o.OnError, corpus.StopOnError, corpus.SkipOnError),
		checkColumns(o),
		checkKept(o.EffectiveTask(), o.Keep),
	); err != nil {
		return err
	}
	hasTokenizer := o.Tokenizer != ""
	describesLabels := o.LabelType != "" || o.LabelNames != nil || o.LabelCount != 0 || o.LabelBase != 0 ||
		o.LabelSeparator != "" || o.Unlabelled != nil || o.DropUnlabelled
	numbersClasses := o.LabelBase != 0 || o.LabelCount != 0
	return cmp.Or(
		check.HasInput(o),
		check.Threads(o),
		check.Refuse(o.Tokens == "" && !hasTokenizer, "text needs a tokenizer",
			"pass --tokenizer, or --tokens COLUMN if the input holds ids"),
		check.Refuse(o.Tokens != "" && o.Text+o.Pair != "", "--tokens takes the place of --text and --pair",
			"leave out one or the other"),
		check.Refuse(o.Tokens == "" && o.AttentionMask+o.LossMask != "",
			"--attention-mask and --loss-mask describe stored ids", "use them with --tokens"),
		check.Refuse(o.LossMask != "" && o.LossMask != corpus.None && o.EffectiveTask() != format.TaskLM,
			"--loss-mask is for --task lm", "leave it out"),
		check.Refuse(!hasTokenizer && o.EOSToken+o.PadToken != "", "--eos-token and --pad-token need a tokenizer",
			"pass --tokenizer, or use --eos-id and --pad-id"),
		check.Refuse(hasTokenizer && (o.EOSID != nil || o.PadID != nil),
			"--eos-id and --pad-id are for data with no tokenizer", "use --eos-token and --pad-token"),
		check.Refuse(o.EOSID != nil && *o.EOSID > format.MaxID || o.PadID != nil && *o.PadID > format.MaxID,
			"--eos-id or --pad-id is too large", "ids go up to 2147483647"),
		check.Refuse(o.Task == format.TaskMLM && !hasTokenizer, "--task mlm needs the tokenizer's mask token",
			"pass --tokenizer"),
		check.Refuse(o.Label != "" && !takesLabel(o.EffectiveTask()),
			"--task "+o.EffectiveTask()+" has no use for --label", "leave out one of them"),
		check.Refuse(o.Label+o.Tags == "" && describesLabels, "the options describe labels, but not where they are",
			"pass --label COLUMN"),
		check.Refuse(o.Pair != "" && o.EffectiveTask() == format.TaskLM, "--task lm has no pairs",
			"join the columns with --text '{a} {b}', or pass --label or --task classify"),
		check.Refuse(o.EffectiveTask() == format.TaskUnpaired && !describesVerdicts(&o.Recipe),
			"beside a reply, --label is one column of true or false",
			"leave out the options that describe its classes"),
		check.Refuse(o.LabelBase != 0 && o.LabelBase != 1, fmt.Sprintf("--label-base is %d", o.LabelBase),
			"give 0 or 1"),
		check.Refuse(o.LabelCount < 0 || o.LabelCount > format.MaxClasses,
			fmt.Sprintf("--label-count is %d", o.LabelCount), "give 1 to 4194304"),
		check.Refuse(o.LabelCount != 0 && o.LabelNames != nil, "--label-names already fixes the count",
			"leave out --label-count"),
		check.Refuse(o.LabelType == format.LabelFloat && (numbersClasses || o.LabelNames != nil),
			"--label-type float has no classes", "leave out the options that describe them"),
		check.Refuse(o.LabelType == format.LabelName && numbersClasses,
			"--label-base and --label-count are for classes known by number", "use --label-type index"),
		check.Refuse(o.LabelSeparator != "" && o.LabelType != format.LabelMulti,
			"--label-separator is for several labels in one cell", "pass --label-type multi"),
		check.Refuse(o.SplitBy != "" && o.Split == nil, "--split-by has nothing to split",
			"pass --split, as in --split test=0.02"),
		check.Refuse(o.Rejects != "" && o.OnError != corpus.SkipOnError, "--rejects lists skipped records",
			"pass --on-error skip"),
	)
}

// verdicts are the classes of an unpaired reply.
var verdicts = []string{"false", "true"}

// describesVerdicts allows what --like inherits from such a dataset.
func describesVerdicts(r *corpus.Recipe) bool {
	return (r.LabelNames == nil || slices.Equal(r.LabelNames, verdicts)) && r.LabelBase+r.LabelCount == 0 &&
		cmp.Or(r.LabelType, format.LabelName) == format.LabelName && len(labels.SplitColumns(r.Label)) == 1
}

func takesLabel(task string) bool {
	return task == format.TaskClassify || task == format.TaskEmbed || task == format.TaskUnpaired
}

// checkColumns lets --leave-out name the columns beside stored ids, in place of those of conversations.
func checkColumns(o *corpus.Options) error {
	if o.Tokens == "" {
		return CheckObjective(o)
	}
	others := *o
	others.LeaveOut = nil
	return cmp.Or(CheckObjective(&others), checkStoredColumns(o))
}

// CheckObjective refuses columns that do not go together.
func CheckObjective(o *corpus.Options) error {
	task, dialogue, pairs := o.ImpliedTask(), o.IsDialogue(), o.Chosen+o.Rejected != ""
	needs := map[string]string{format.TaskSeq2Seq: "--target", format.TaskTags: "--tags",
		format.TaskPreference: "--chosen and --rejected", format.TaskUnpaired: "--prompt, --completion and --label",
		format.TaskEmbed: "--texts"}[o.Task]
	const dialogues = "--messages, --prompt or --chosen"
	if err := checkLeaveOut(o.LeaveOut); err != nil {
		return err
	}
	describesChat := o.ChatTemplate+o.ChatDate+o.System+o.Tools != "" ||
		o.ChatVariables != nil || o.LeaveOut != nil || o.MessageNames != nil
	leftOut := func(column, option string) bool { return namesColumn(option) && slices.Contains(o.LeaveOut, column) }
	return cmp.Or(
		check.Refuse(task == "" && needs != "", "--task "+o.Task+" needs its columns", "pass "+needs),
		check.Refuse(task != "" && cmp.Or(o.Task, task) != task, "the columns are for the task "+task+", not "+o.Task,
			"leave out --task"),
		check.Refuse(o.Texts != nil && (dialogue || o.Text+o.Pair+o.Tokens+o.Target+o.Tags != ""),
			"--texts takes the place of the other options that name columns of text", "leave out one or the other"),
		check.Refuse(task != "" && o.Tokens+o.Pair != "" || task != "" && o.Label != "" && !takesLabel(task),
			"--tokens, --pair and --label do not go with these columns",
			"leave them out; --keep passes a number through to batches; "+
				"to classify a message, name its text, as in --text messages.0.content"),
		check.Refuse(dialogue && o.Text+o.Target+o.Tags != "",
			"--text, --target and --tags do not go with "+dialogues, "leave out one or the other"),
		check.Refuse(o.Tags != "" && o.Text+o.Target != "", "--tags belong to --words, not to --text or --target",
			"leave out one or the other"),
		check.Refuse(task == format.TaskEmbed && o.LabelType == format.LabelMulti,
			"--texts takes one label for each example", "give --label-type float, index or name"),
		check.Refuse(o.Words != "" && o.Tags == "", "--words needs a tag for each", "pass --tags COLUMN"),
		check.Refuse(o.Tags != "" && (o.LabelType == format.LabelMulti || o.LabelType == format.LabelFloat),
			"a tag is one class", "give --label-type index or name"),
		check.Refuse(o.Messages != "" && o.Prompt != "", "--messages and --prompt each give the prompt",
			"leave out one of them"),
		check.Refuse(pairs && (o.Chosen == "" || o.Rejected == ""), "a preference pair has two replies",
			"pass both --chosen and --rejected; a conversation that ends with the better reply goes to --chosen"),
		check.Refuse(pairs && o.Completion != "", "--chosen and --rejected take the place of --completion",
			"leave out one or the other"),
		check.Refuse(pairs && o.Chosen == o.Rejected, "--chosen and --rejected name one column",
			"name the better reply, and the worse"),
		check.Refuse(o.Prompt != "" && !pairs && o.Completion == "", "--prompt needs a reply to learn",
			"pass --completion, or --chosen and --rejected"),
		check.Refuse(o.Completion != "" && o.Prompt+o.Messages == "", "--completion needs what it answers",
			"pass --prompt or --messages"),
		check.Refuse(leftOut(systemColumn, o.System) || leftOut(toolsColumn, o.Tools),
			"--leave-out drops what --system or --tools names", "leave out one or the other"),
		check.Refuse(!dialogue && describesChat,
			"the options describe conversations, but not where they are", "pass "+dialogues),
	)
}

func checkStoredColumns(o *corpus.Options) error {
	usual := append([]string{attentionColumn, typesColumn, lengthsColumn, positionsColumn}, usualMasks...)
	masks := strings.Split(o.LossMask, ",")
	for _, name := range o.LeaveOut {
		if !slices.Contains(usual, name) {
			return fmt.Errorf("--leave-out does not know %q\nhint: beside --tokens it takes %s",
				name, strings.Join(usual, ", "))
		}
		if name == o.AttentionMask || slices.Contains(masks, name) {
			return fmt.Errorf("--leave-out drops %q, which another option names\n"+
				"hint: leave out one or the other", name)
		}
	}
	return cmp.Or(
		check.Refuse(len(masks) > 1 && (slices.Contains(masks, corpus.None) || slices.Contains(masks, "")),
			fmt.Sprintf("--loss-mask is %q", o.LossMask), "give columns, or only none"),
		check.Refuse(len(masks) > 64, "--loss-mask names over 64 columns", "join some of them"),
	)
}
