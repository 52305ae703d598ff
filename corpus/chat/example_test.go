package chat_test

import (
	"fmt"
	"log"

	"github.com/tokenfeed/tokenfeed/corpus/chat"
	"github.com/tokenfeed/tokenfeed/tokenizer"
)

func Example() {
	words, err := tokenizer.Load(map[string][]byte{"tokenizer.json": []byte(`{
		"added_tokens": [{"content": "<end>", "special": true}],
		"pre_tokenizer": {"type": "WhitespaceSplit"},
		"model": {"type": "WordLevel", "unk_token": "?", "vocab": {"?": 0, "user:": 1, "assistant:": 2, "Hi": 3, "Hello": 4}}
	}`)})
	if err != nil {
		log.Fatal(err)
	}
	template, err := chat.Compile(chat.Options{
		Source:    "{% for m in messages %}{{ m.role }}: {{ m.content }}<end>{% endfor %}",
		Tokenizer: words,
	})
	if err != nil {
		log.Fatal(err)
	}
	var conversation chat.Conversation
	conversation.AddText(chat.User, []byte("Hi"))
	conversation.AddText(chat.Assistant, []byte("Hello"))
	fmt.Println(template.NewEncoder().Append(nil, nil, &conversation))
	// Output: [1 3 5 2 4 5] [0 0 0 0 1 1] <nil>
}
