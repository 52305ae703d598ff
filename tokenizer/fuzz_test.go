package tokenizer_test

import (
	"bytes"
	"encoding/base64"
	"testing"

	"github.com/tokenfeed/tokenfeed/tokenizer"
)

func wantUsable(t *testing.T, files map[string][]byte, text string) {
	loaded, err := tokenizer.Load(files)
	if err != nil {
		wantError(t, err)
		return
	}
	ids, _ := loaded.NewEncoder(true).Append(nil, []byte(text))
	loaded.Decode(ids)
	loaded.ChatTemplate()
	again, err := tokenizer.Load(loaded.Files())
	if err != nil {
		t.Fatal(err)
	}
	if again.Size() != loaded.Size() || !bytes.Equal(again.Files()["tokenizer.json"], files["tokenizer.json"]) {
		t.Errorf("saving took the size from %d to %d", loaded.Size(), again.Size())
	}
}

func FuzzCompanionFiles(f *testing.F) {
	f.Add(`{"eos_token": {"content": "<e>", "lstrip": true}, "added_tokens_decoder": {"40": {"content": "x y"}}, "chat_template": [{"name": "default"}]}`,
		`{"pad_token": "<p>", "additional_special_tokens": ["<q>", null]}`, "a <e> x y")
	f.Add(`null`, `null`, "")
	f.Fuzz(func(t *testing.T, config, specials, text string) {
		wantUsable(t, filesOf(tinyBERT, "tokenizer_config.json", config, "special_tokens_map.json", specials), text)
	})
}

// FuzzCharsMap reaches the binary trie that base64 hides from FuzzLoad.
func FuzzCharsMap(f *testing.F) {
	f.Add(append(append([]byte{0, 4, 0, 0}, make([]byte, 1024)...), "b\x00"...), "aé")
	f.Add([]byte("\x0c\x00\x00\x00\x00\x80\x01\x00\x61\x0d\x00\x00\x00\x00\x00\x80b\x00"), "a\x01")
	f.Fuzz(func(t *testing.T, charsMap []byte, text string) {
		encoded := base64.StdEncoding.EncodeToString(charsMap)
		wantUsable(t, filesOf(with(`"normalizer": {"type": "Precompiled", "precompiled_charsmap": "`+encoded+`"}`)), text)
	})
}
