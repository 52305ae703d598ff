package score_test

import (
	"fmt"
	"log"

	"github.com/tokenfeed/tokenfeed/tokenizer"
	"github.com/tokenfeed/tokenfeed/tokenizer/score"
)

func Example() {
	t, err := tokenizer.Load(map[string][]byte{"tokenizer.json": []byte(`{
		"pre_tokenizer": {"type": "Whitespace"},
		"model": {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
			"max_input_chars_per_word": 100, "vocab": {"[UNK]": 0, "low": 1, "##est": 2, "##er": 3}}}`)})
	if err != nil {
		log.Fatal(err)
	}
	tally, text := score.NewTally(t), []byte("low lowest high")
	if err := tally.Text(text, score.SpacedWords(text)); err != nil {
		log.Fatal(err)
	}
	s := tally.Scores()[0]
	fmt.Printf("%.2f tokens a word, %.2f unknown, %.2f of the vocabulary\n", s.Fertility, s.UnknownRate, s.VocabUse)
	// Output: 1.33 tokens a word, 0.25 unknown, 0.75 of the vocabulary
}
