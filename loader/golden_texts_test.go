package loader

import (
	"testing"

	"github.com/tokenfeed/tokenfeed/shards/format"
	"github.com/tokenfeed/tokenfeed/shards/write"
)

const textsDataset, otherTextsDataset = "texts", "other-texts"

// writeTextsDataset has a query, a passage and a list of negatives. Passages repeat, and one is in a
// fifth of the examples.
func writeTextsDataset(t *testing.T, dir string, firstID uint32) {
	build := must(write.Begin(t.Context(), dir, false))
	defer build.Close()
	split := must(build.Split("train", format.FieldTexts, format.FieldValue))
	for number := range uint32(90) {
		example := format.Example{Value: float32(number) / 8}
		add := func(id, length uint32, endsColumn bool) {
			text := []uint32{1}
			for i := range length {
				text = append(text, firstID+id+1000*i)
			}
			example.Tokens = append(append(example.Tokens, text...), 2)
			entry := format.NewTextEntry(len(text)+1, format.HashText(text[1:]), endsColumn)
			example.Texts = append(example.Texts, entry)
		}
		add(number, 1+number%3, true)
		passage := 100 + number/4*min(number%5, 1)
		add(passage, 1+passage%6, true)
		for nth := range 1 + number%4 {
			negative := 200 + (7*number+31*nth)%150
			add(negative, 1+negative%4, nth == number%4)
		}
		must(0, split.Add(&example))
	}
	must(build.Commit(format.Meaning{
		Task: format.TaskEmbed, Template: format.Template{Before: 1, After: 1},
		Labels: &format.Labels{Type: format.LabelFloat, Count: 1},
		Texts:  []format.TextColumn{{Name: "query"}, {Name: "passage"}, {Name: "negative", List: true}},
	}, nil, nil))
}
