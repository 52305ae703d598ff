package loader

import (
	"github.com/tokenfeed/tokenfeed/shards"
	"github.com/tokenfeed/tokenfeed/shards/format"
)

// isText says that the examples are running text with nothing for each as a whole, so that they
// can share a row.
func isText(d *shards.Dataset, split *shards.Split) bool {
	return (d.Task == format.TaskLM || d.Task == format.TaskMLM) && labelField(split) == "" && !split.Has(format.FieldBoundary)
}

// templateOf gives the tokens that a cut keeps. A reply that is cut short keeps none, since an
// end-of-turn token there would teach the model to stop in mid-sentence.
func templateOf(d *shards.Dataset, split *shards.Split) *format.Template {
	if split.Has(format.FieldLossMask) {
		return &format.Template{}
	}
	return &d.Template
}

// largestID is the largest that input_ids can hold, where the dataset knows it.
func largestID(d *shards.Dataset) int64 {
	if d.Task == format.TaskMLM && d.Tokenizer != nil {
		return max(int64(d.LargestID), int64(d.Tokenizer.VocabSize-1))
	}
	return int64(d.LargestID)
}

// labelField is the field that holds the split's labels, if there is one.
func labelField(split *shards.Split) format.Field {
	for i := range format.Columns {
		if column := &format.Columns[i]; column.Label && split.Has(column.Name) {
			return column.Name
		}
	}
	return ""
}

// isHalves says that each example is two texts, the second from its boundary on.
func isHalves(d *shards.Dataset) bool {
	return d.Task == format.TaskSeq2Seq || d.Task == format.TaskPreference
}

// isPairs says that each example is two texts in one sequence.
func isPairs(d *shards.Dataset, split *shards.Split) bool {
	return split.Has(format.FieldBoundary) && taskTexts[d.Task] == nil
}

// HasReplies says that a loss is over whole replies, which a mask marks, and not over labelled tokens.
func HasReplies(d *shards.Dataset) bool {
	return d.Task == format.TaskPreference || d.Task == format.TaskUnpaired
}

// LabelIsForLoss says that a model does not take the labels. Libraries then call their key "label".
func LabelIsForLoss(d *shards.Dataset) bool {
	return d.Task == format.TaskEmbed || d.Task == format.TaskUnpaired
}
