package convert

import (
	"strings"
	"testing"

	"github.com/tokenfeed/tokenfeed/corpus"
)

func TestNoColumnIsKeptUnderABatchKey(t *testing.T) {
	for _, key := range []string{"input_ids", "attention_mask", "example_ids", "cu_seq_lens_q", "use_cache"} {
		if checkKept("lm", []string{"year", key}) == nil {
			t.Errorf("%s can be kept", key)
		}
	}
}

func TestColumnsThatDoNotGoTogetherAreRefused(t *testing.T) {
	for want, recipe := range map[string]corpus.Recipe{
		"needs a reply":         {Objective: corpus.Objective{Prompt: "a"}},
		"needs what it answers": {Objective: corpus.Objective{Completion: "a"}},
		"has two replies":       {Objective: corpus.Objective{Chosen: "a"}},
		"each give the prompt":  {Objective: corpus.Objective{Messages: "a", Prompt: "b", Completion: "c"}},
		"needs a tag":           {Objective: corpus.Objective{Words: "a"}},
		"not where they are":    {Objective: corpus.Objective{Tools: "a"}},
		"do not go with":        {Objective: corpus.Objective{Target: "a"}, Label: "b"},
		"seq2seq, not mlm":      {Objective: corpus.Objective{Target: "a"}, Task: "mlm"},
		"needs its columns":     {Task: "tags"},
	} {
		o := corpus.Options{Inputs: []corpus.Input{{Path: "-"}}, Tokenizer: "any", Recipe: recipe}
		if err := Check(&o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
