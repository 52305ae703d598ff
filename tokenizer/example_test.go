package tokenizer_test

import (
	"fmt"
	"log"
	"slices"

	"github.com/tokenfeed/tokenfeed/tokenizer"
)

const tinyBERT = `{
  "added_tokens": [{"content": "[CLS]", "special": true}, {"content": "[SEP]", "special": true}],
  "normalizer": {"type": "BertNormalizer", "lowercase": true},
  "pre_tokenizer": {"type": "BertPreTokenizer"},
  "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
  "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": true},
  "model": {
    "type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100,
    "vocab": {"[UNK]": 0, "[CLS]": 1, "[SEP]": 2, "token": 3, "##s": 4, "feed": 5, "!": 6}
  }
}`

func Example() {
	t, err := tokenizer.Load(map[string][]byte{"tokenizer.json": []byte(tinyBERT)})
	if err != nil {
		log.Fatal(err)
	}
	text, err := t.NewEncoder(false).Append(nil, []byte("Feed tokens!"))
	if err != nil {
		log.Fatal(err)
	}
	template := t.Template(false)
	ids := slices.Concat(template.Before, text, template.After)
	fmt.Println(ids, t.Decode(ids))
	// Output: [1 5 3 4 6 2] [CLS] feed tokens! [SEP]
}
