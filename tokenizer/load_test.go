package tokenizer_test

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tokenfeed/tokenfeed/tokenizer"
)

// filesOf takes a tokenizer.json, then the names and contents of other files.
func filesOf(definition string, others ...string) map[string][]byte {
	files := map[string][]byte{"tokenizer.json": []byte(definition)}
	for file := range slices.Chunk(others, 2) {
		files[file[0]] = []byte(file[1])
	}
	return files
}

func load(t *testing.T, definition string, others ...string) *tokenizer.Tokenizer {
	t.Helper()
	loaded, err := tokenizer.Load(filesOf(definition, others...))
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range append(parts, "\nhint: ") {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}

func with(field string) string {
	return `{` + field + `, "model": {"type": "BPE", "vocab": {"a": 0}, "merges": []}}`
}

func splitBy(expression string) string {
	return with(`"pre_tokenizer": {"type": "Split", "behavior": "Isolated", "pattern": {"Regex": "` + expression + `"}}`)
}

var refusals = map[string]string{
	with(`"normalizer": {"type": "Sequence", "normalizers": [{"type": "Rot13"}]}`): `normalizer "Rot13" is not supported`,
	with(`"pre_tokenizer": {"type": "MeCab"}`):                                     `pre-tokenizer "MeCab" is not supported`,
	with(`"post_processor": {"type": "Chat"}`):                                     `post-processor "Chat" is not supported`,
	with(`"decoder": {"type": "Morse"}`):                                           `decoder "Morse" is not supported`,
	with(`"version": "2.0"`):                                                       `version "2.0" is not supported`,
	with(`"pre_tokenizer": {"type": "Punctuation", "behavior": "Doubled"}`):        `"Doubled" is not supported`,
	with(`"pre_tokenizer": {"type": "Metaspace"}`):                                 `not one character`,
	with(`"normalizer": {"type": "Precompiled", "precompiled_charsmap": "AAAA"}`):  `malformed precompiled_charsmap`,
	with(`"added_tokens": 3`):                                                      `unexpected number at ".added_tokens"`,

	with(`"post_processor": {"type": "BertProcessing", "cls": ["a", 0], "sep": ["b", 7]}`):          `adds the id 7`,
	with(`"post_processor": {"type": "TemplateProcessing", "single": [{"Sequence": {"id": "B"}}]}`): `segments "B"`,

	splitBy(`(a`): `unmatched "("`, splitBy(`[a`): `unmatched "["`, splitBy(`(a)\\1`): `escape \1`,
	splitBy(`\\p{Emoji}`): `property "Emoji"`, splitBy(`[[:alpha:]]`): `POSIX`, splitBy(`(?x)a`): `option "x"`,
	splitBy(`(?i)é`): `case of 'é'`, splitBy(`(?i)first`): `case of "fi"`, splitBy(`a{3,2}`): `count "{3,2}"`,
	splitBy(strings.Repeat("(", 500)): `nests deeper`, splitBy(strings.Repeat(`\\b`, 500)): `too large`,

	`{"model": {"type": "Pixel", "vocab": {}}}`:                         `model "Pixel" is not supported`,
	`{"model": {"vocab": {"a": 0}, "merges": [], "dropout": 0.1}}`:      `dropout of 0.1`,
	`{"model": {"vocab": {"a": 0}, "merges": ["a b"]}}`:                 `"a" + "b"`,
	`{"model": {"vocab": {"a": 0}, "merges": [["a"]]}}`:                 `not a pair`,
	`{"model": {"vocab": {"a": -1}, "merges": []}}`:                     `"a" has no whole number`,
	`{"model": {"vocab": {"a": 4000000000}, "merges": []}}`:             `above the limit`,
	`{"model": {"type": "Unigram", "vocab": [["a", -1]], "unk_id": 1}}`: `unk_id is 1`,
	`{"a": 0, "b": 1}`:          `it has no model`,
	"{\n\"model\": {\n":         `tokenizer.json:3: unexpected end`,
	"\n\x0e\n\x05<unk>\x15\x80": `not UTF-8`,
	"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9085657": `git lfs pull`,
}

func TestLoadRefuses(t *testing.T) {
	for definition, want := range refusals {
		_, err := tokenizer.Load(filesOf(definition))
		wantError(t, err, "tokenizer.json", want)
	}
	_, err := tokenizer.Load(filesOf(tinyBERT, "tokenizer_config.json", `{"eos_token": 7}`))
	wantError(t, err, "tokenizer_config.json", "eos_token")
}

func FuzzLoad(f *testing.F) {
	for _, definition := range slices.Concat(slices.Collect(maps.Keys(refusals)), spellers, []string{tinyBERT}) {
		f.Add(definition, "a <s> b")
	}
	f.Fuzz(func(t *testing.T, definition, text string) {
		loaded, err := tokenizer.Load(filesOf(definition))
		if err != nil {
			wantError(t, err)
			return
		}
		ids, _ := loaded.NewEncoder(false).Append(nil, []byte(text))
		if len(ids) > 0 && int(slices.Max(ids)) >= loaded.Size() {
			t.Errorf("%q has the ids %v, beyond the size %d", loaded.Decode(ids), ids, loaded.Size())
		}
		if _, err := tokenizer.Load(loaded.Files()); err != nil {
			t.Error(err)
		}
	})
}

func TestTheTemplateForToolsSurvivesSaving(t *testing.T) {
	loaded := load(t, tinyBERT, "chat_template.jinja", "plain", "additional_chat_templates/tool_use.jinja", "<tools>")
	again, err := tokenizer.Load(loaded.Files())
	if err != nil {
		t.Fatal(err)
	}
	if plain, tools := again.ChatTemplate(); plain != "plain" || tools != "<tools>" {
		t.Errorf("the templates are %q and %q", plain, tools)
	}
}

func TestTypeIDsOnlyForModelsThatTakeThem(t *testing.T) {
	if got := load(t, tinyBERT).Template(true).TypeIDs; !slices.Equal(got, []int{0, 0, 0, 1, 1}) {
		t.Errorf("BERT has the types %v", got)
	}
	for _, file := range [][]string{
		{"config.json", `{"dropout": NaN, "model_type": "distilbert"}`},
		{"tokenizer_config.json", `{"tokenizer_class": "DistilBertTokenizer"}`},
		{"tokenizer_config.json", `{"model_input_names": ["input_ids", "attention_mask"]}`},
	} {
		if got := load(t, tinyBERT, file...).Template(true).TypeIDs; got != nil {
			t.Errorf("with %s the types are %v", file, got)
		}
	}
}

func TestTruncationSide(t *testing.T) {
	left := with(`"truncation": {"direction": "Left", "max_length": 1}`)
	got := []bool{
		load(t, tinyBERT).TruncatesLeft(),
		load(t, tinyBERT, "tokenizer_config.json", `{"truncation_side": "left"}`).TruncatesLeft(),
		load(t, left).TruncatesLeft(),
		load(t, left, "tokenizer_config.json", `{"truncation_side": "right"}`).TruncatesLeft(),
	}
	if want := []bool{false, true, true, false}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestWithSpecial(t *testing.T) {
	original := load(t, tinyBERT, "chat_template.jinja", "{{ messages }}", "config.json", "{}")
	changed, err := original.WithSpecial("[SEP]", "")
	if err != nil {
		t.Fatal(err)
	}
	if s := changed.Special(); *s.EOS != 2 || *s.Pad != 2 || original.Special().EOS != nil {
		t.Errorf("EOS is %d and Pad %d, or the original changed", *s.EOS, *s.Pad)
	}
	files := changed.Files()
	names := slices.Sorted(maps.Keys(files))
	if !slices.Equal(names, []string{"chat_template.jinja", "tokenizer.json", "tokenizer_config.json"}) {
		t.Errorf("the files are %v", names)
	}
	again, err := tokenizer.Load(files)
	if err != nil || !reflect.DeepEqual(again.Special(), changed.Special()) || !reflect.DeepEqual(again.Files(), files) {
		t.Errorf("the files do not load to the same tokenizer: %v", err)
	}
	_, err = original.WithSpecial("", "<pad>")
	wantError(t, err, `no token "<pad>"`, `"[CLS]"`)
}
