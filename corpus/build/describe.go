package build

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/tokenfeed/tokenfeed/corpus"
	"github.com/tokenfeed/tokenfeed/corpus/clean/steps"
	"github.com/tokenfeed/tokenfeed/corpus/internal/convert"
	"github.com/tokenfeed/tokenfeed/corpus/internal/provenance"
	pb "github.com/tokenfeed/tokenfeed/proto/tokenfeed/v1"
	"github.com/tokenfeed/tokenfeed/shards/format"
)

// Describe tells what trainers and saved models need to know of how a dataset was built.
func Describe(task string, recipe []byte) (*pb.Build, error) {
	var stored provenance.Recipe
	if len(recipe) > 0 { // other tools' files have none
		if err := json.Unmarshal(recipe, &stored); err != nil {
			return nil, fmt.Errorf("the dataset's recipe cannot be read: %w\nhint: upgrade tokenfeed", err)
		}
	}
	o := &stored.Options
	b := &pb.Build{
		FromIds:             o.Tokens != "",
		Text:                o.Text,
		Labelled:            labelledTokens(o),
		ChatTemplate:        o.Messages+o.Completion+o.Chosen != "" && !o.Plain,
		ParsesSpecialTokens: o.SpecialTokens == corpus.SpecialParsed,
		CleaningHash:        hashSteps(o.Clean),
		OrdersClasses:       o.LabelNames != nil || stored.Inputs.DeclaredClasses > 0,
		Prompts:             convert.Prompts(o),
	}
	needed := o.Clean.ChangingText()
	// A corpus is repaired so that a model learns ordinary text. Its prompts need no such repair.
	isCorpus := !slices.Contains([]string{format.TaskClassify, format.TaskTags, format.TaskSeq2Seq}, task)
	if len(needed) == 0 || isCorpus && needed.OnlyRepairs() {
		return b, nil
	}
	data, _ := json.Marshal(map[string]any{"version": stored.Version, "options": map[string]steps.Recipe{"clean": needed}})
	var names []string
	for _, step := range needed {
		names = append(names, step.Name)
	}
	b.NeededRecipeJson, b.NeededSteps, b.NeededHash = string(data), strings.Join(names, ","), hashSteps(needed)
	return b, nil
}

func hashSteps(recipe steps.Recipe) string {
	data, _ := json.Marshal(recipe)
	return fmt.Sprintf("%016x", xxh3.Hash(data))
}

func labelledTokens(o *corpus.Recipe) pb.Labelled {
	switch {
	case o.Completion != "" && !o.Plain:
		return pb.Labelled_LABELLED_LAST_REPLY
	case o.Completion != "" || o.LossMask != "":
		return pb.Labelled_LABELLED_COMPLETION
	case o.Messages != "":
		return pb.Labelled_LABELLED_REPLIES
	}
	return pb.Labelled_LABELLED_EVERYTHING
}
