package tokenizer_test

import (
	"bytes"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tokenfeed/tokenfeed/tokenizer"
)

func encode(t *testing.T, e *tokenizer.Encoder, text string) []uint32 {
	t.Helper()
	ids, err := e.Append(nil, []byte(text))
	if err != nil {
		t.Error(err)
	}
	return ids
}

func speller(model string) string {
	return `{"added_tokens": [{"content": "<s>", "special": true}], "normalizer": {"type": "NFKC"},
		"pre_tokenizer": {"type": "WhitespaceSplit"}, "model": {"unk_token": "?", ` + model + `}}`
}

const spellerVocab = `"vocab": {"<s>": 0, "?": 1, "<": 2, "s": 3, ">": 4, "<s": 5}`

// spellers have models that would make the special token 0 from its text.
var spellers = []string{
	speller(spellerVocab + `, "merges": ["< s", "<s >"]`),
	speller(spellerVocab + `, "merges": [], "ignore_merges": true`),
	speller(spellerVocab + `, "continuing_subword_prefix": "", "max_input_chars_per_word": 1000`),
	speller(spellerVocab),
	speller(`"unk_id": 1, "vocab": [["<s>", 0], ["?", 0], ["<", -1], ["s", -1], [">", -1]]`),
	speller(`"unk_id": 1, "vocab": [["<s>", 0], ["?", 0]]`),
}

func TestSpecialTextNeverBecomesItsID(t *testing.T) {
	for _, definition := range spellers {
		loaded := load(t, definition)
		if ids := encode(t, loaded.NewEncoder(true), "<s> ＜s＞"); !slices.Equal(ids, []uint32{0, 0}) {
			t.Errorf("parsing gives %v with %s", ids, definition)
		}
		e := loaded.NewEncoder(false)
		ids := encode(t, e, "<s> ＜s＞ "+strings.Repeat("<s>", 99))
		if slices.Contains(ids, 0) || len(ids) < 3 || e.SpecialTexts() != 100 {
			t.Errorf("got %v and counted %d with %s", ids, e.SpecialTexts(), definition)
		}
	}
}

func TestEOSIsAControlTokenEvenIfNotMarkedSpecial(t *testing.T) {
	definition := strings.Replace(spellers[0], `"special": true`, `"special": false`, 1)
	loaded := load(t, definition, "tokenizer_config.json", `{"eos_token": "<s>", "pad_token": "<s"}`)
	if ids := encode(t, loaded.NewEncoder(false), "<s>"); !slices.Equal(ids, []uint32{5, 4}) {
		t.Errorf("got %v", ids)
	}
}

func TestFailedAppendAddsNothing(t *testing.T) {
	e := load(t, strings.Replace(tinyBERT, `"[UNK]": 0,`, "", 1)).NewEncoder(false)
	for text, want := range map[string]string{"feed \xff": "not valid UTF-8", "feed cats": `cannot spell "cats"`} {
		ids, err := e.Append([]uint32{9}, []byte(text))
		if wantError(t, err, want); !slices.Equal(ids, []uint32{9}) {
			t.Errorf("%q left %v", text, ids)
		}
	}
	if ids := encode(t, e, "feed tokens"); !slices.Equal(ids, []uint32{5, 3, 4}) {
		t.Errorf("after the errors, got %v", ids)
	}
}

// A quadratic step would keep this test from ever ending.
func TestEnormousWordsAndLines(t *testing.T) {
	const n = 1 << 20
	byteLevel := `{"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
		"model": {"vocab": {"a": 0, "aa": 1, "Ġ": 2, "Ġa": 3}, "merges": ["a a", "Ġ a"]}}`
	stripping := with(`"added_tokens": [{"content": " ", "rstrip": true}]`)
	for _, test := range []struct {
		definition, unit string
		want             []uint32
	}{
		{byteLevel, "aa", slices.Repeat([]uint32{1}, n)},
		{byteLevel, " a", slices.Repeat([]uint32{3}, n)},
		{byteLevel, " ", slices.Repeat([]uint32{2}, n)},
		{spellers[4], "s", slices.Repeat([]uint32{3}, n)},
		{spellers[4], "\u0301\u0323", []uint32{1}},
		{tinyBERT, "s", []uint32{0}},
		{stripping, " ", slices.Repeat([]uint32{1}, n)},
	} {
		ids := encode(t, load(t, test.definition).NewEncoder(false), strings.Repeat(test.unit, n))
		if !slices.Equal(ids, test.want) {
			t.Errorf("%q repeated has %d ids, from %v", test.unit, len(ids), ids[:min(len(ids), 5)])
		}
	}
}

// With -race, this also shows that an encoder reads nothing beyond its text.
func TestEncodersShareATokenizer(t *testing.T) {
	const line = "Feed tokens! "
	loaded, text := load(t, tinyBERT), make([]byte, 4*500*len(line))
	var group sync.WaitGroup
	for part := range 4 {
		group.Go(func() {
			own := append(text[part*len(text)/4:][:0], bytes.Repeat([]byte(line), 500)...)
			ids, err := loaded.NewEncoder(part%2 == 0).Append(nil, own)
			if err != nil || !slices.Equal(ids, slices.Repeat([]uint32{5, 3, 4, 6}, 500)) {
				t.Errorf("got %d ids and %v", len(ids), err)
			}
		})
	}
	group.Wait()
}

func TestAppendDoesNotAllocate(t *testing.T) {
	for _, definition := range append([]string{tinyBERT}, spellers...) {
		e, ids := load(t, definition).NewEncoder(false), make([]uint32, 0, 1000)
		text := []byte("Féed <s> tokens! " + strings.Repeat("s", 200))
		if n := testing.AllocsPerRun(10, func() { ids, _ = e.Append(ids[:0], text) }); n > 0 {
			t.Errorf("%v allocations with %s", n, definition)
		}
	}
}
