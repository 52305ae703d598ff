package provenance

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/tokenfeed/tokenfeed/corpus"
	"github.com/tokenfeed/tokenfeed/corpus/records"
	"github.com/tokenfeed/tokenfeed/remote/store"
	"github.com/tokenfeed/tokenfeed/shards"
	"github.com/tokenfeed/tokenfeed/shards/format"
)

// FollowLike fills in the options from the dataset named by Like, if any, and returns the files of
// its tokenizer unless another is given.
func FollowLike(ctx context.Context, o *corpus.Options) (tokenizerFiles map[string][]byte, notes []string, err error) {
	if o.Like == "" {
		return nil, nil, nil
	}
	manifest, err := shards.ReadManifest(ctx, o.Like)
	if err != nil {
		return nil, nil, err
	}
	var stored Recipe
	if err := json.Unmarshal(manifest.Recipe, &stored); err != nil || stored.Version > Version {
		return nil, nil, fmt.Errorf("%q has no recipe that this tokenfeed can follow\n"+
			"hint: upgrade tokenfeed, or give the options themselves", store.Redact(o.Like))
	}
	like := stored.Options
	// These were about that dataset's own files.
	like.Split, like.SplitBy, like.Seed, like.OnError = nil, "", 0, ""
	InheritReading(&like, &o.Recipe, stored.Inputs.Formats)
	makeWayFor(&like, o)
	if o.Tokens != "" {
		like.Text, like.Pair = "", ""
	} else if o.Text != "" {
		like.Tokens, like.AttentionMask, like.LossMask = "", "", ""
	}
	if like.Tokens != stored.Options.Tokens {
		like.LeaveOut = nil // it named the columns beside them
	}
	switch labels := manifest.Labels; {
	case labels == nil:
	case labels.Names != nil:
		like.LabelNames = labels.Names
		if labels.Type == format.LabelMulti {
			like.LabelType = labels.Type
		}
	case labels.Type == format.LabelFloat:
		like.LabelType = labels.Type
	default:
		like.LabelType, like.LabelCount = labels.Type, labels.Count
	}
	if err := Overlay(&o.Recipe, like); err != nil {
		return nil, nil, err
	}
	if !stored.ReadsAlike() {
		notes = []string{noteOfOtherRules(o)}
	}
	tokenizerFiles, err = TakeTokenizer(ctx, o, o.Like, manifest.Tokenizer)
	return tokenizerFiles, notes, err
}

func noteOfOtherRules(o *corpus.Options) string {
	note := fmt.Sprintf("an earlier version of tokenfeed built %q, and may have read such records otherwise",
		store.Redact(o.Like))
	if o.IsDialogue() {
		note += `: columns such as "input" and "history" are now used, unless --leave-out names them`
	}
	return note
}

// InheritReading keeps the options for reading to files of the formats that they were given for.
func InheritReading(r, given *corpus.Recipe, formats []string) {
	if given.Format != "" || given.Delimiter != "" || given.Unit != "" {
		r.Options = records.Options{}
	} else if r.Options != (records.Options{}) {
		r.Scope = &records.Scope{Formats: formats, Otherwise: given.Options}
	}
}

// Overlay fills in what is not given from the inherited recipe.
func Overlay(given *corpus.Recipe, inherited corpus.Recipe) error {
	var merged corpus.Recipe // shares no memory with either
	if given.Clean != nil {
		inherited.Clean = nil
	}
	for _, recipe := range []corpus.Recipe{inherited, *given} {
		// Options that were not given are left out of the JSON, and so keep the inherited value.
		data, _ := json.Marshal(recipe)
		if err := json.Unmarshal(data, &merged); err != nil {
			return err
		}
	}
	*given = merged
	given.Scope = inherited.Scope
	return nil
}

// TakeTokenizer returns the files of the tokenizer of a dataset, unless the options name their own.
func TakeTokenizer(
	ctx context.Context, o *corpus.Options, dataset string, tokenizer *format.Tokenizer,
) (map[string][]byte, error) {
	if o.Tokenizer != "" || tokenizer == nil {
		return nil, nil
	}
	o.Tokenizer = cmp.Or(tokenizer.Name, "tokenizer")
	return shards.ReadTokenizer(ctx, dataset, tokenizer)
}

// makeWayFor drops the columns of an inherited recipe for which the user gives others.
func makeWayFor(r *corpus.Recipe, given *corpus.Options) {
	switch task := given.ImpliedTask(); {
	case given.Tokens != "", given.Text != "" && r.Target == "":
		if r.ImpliedTask() != "" {
			r.Objective, r.Task = corpus.Objective{}, ""
		}
	case task != "" && (task != r.EffectiveTask() || task == format.TaskLM) && (!given.IsDialogue() || !r.IsDialogue()):
		r.Objective, r.Task, r.Label, r.Pair = corpus.Objective{}, "", "", ""
	}
	if given.IsDialogue() || given.Tags != "" || given.Texts != nil {
		r.Text, r.Tokens, r.AttentionMask, r.LossMask = "", "", "", ""
	}
	if given.Messages != "" && r.Prompt != "" {
		r.Prompt, r.Completion, r.Chosen, r.Rejected = "", "", "", ""
	} else if given.Prompt != "" {
		r.Messages = ""
	}
	if given.Chosen != "" {
		r.Completion, r.Label, r.Task = "", "", ""
	} else if given.Completion != "" {
		r.Chosen, r.Rejected, r.Task = "", "", ""
	}
	r.Plain = r.Plain && given.ChatTemplate+given.Tokenizer+given.Messages == ""
}

// EarlierChatDate lets a build that is repeated on another day give the same dataset.
func EarlierChatDate(ctx context.Context, folder string) string {
	var stored Recipe
	if manifest, err := shards.ReadManifest(ctx, folder); err != nil ||
		json.Unmarshal(manifest.Recipe, &stored) != nil {
		return ""
	}
	return stored.Options.ChatDate
}
