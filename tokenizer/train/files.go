package train

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tokenfeed/tokenfeed/tokenizer"
	"github.com/tokenfeed/tokenfeed/tokenizer/internal/pattern"
)

// continuing marks a WordPiece token that does not start its word.
const continuing = "##"

type object = map[string]any

// load writes the files of a tokenizer with these tokens, and reads them back.
func (o *Options) load(tokens []string, merges [][2]string) (*tokenizer.Tokenizer, error) {
	added := []object{}
	for id, token := range o.SpecialTokens {
		added = append(added, object{
			"id": id, "content": token, "special": true,
			"single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
		})
	}
	preTokenizer, decoder := o.wordRules()
	inputs := []string{"input_ids", "attention_mask"}
	if o.Roles.CLS != "" && !o.keepsSpaces() {
		inputs = append(inputs, "token_type_ids")
	}
	config := object{"model_input_names": inputs, "clean_up_tokenization_spaces": false}
	for _, role := range o.Roles.list() {
		if config[role.key] = nil; *role.token != "" {
			config[role.key] = *role.token
		}
	}
	// A struct keeps the model, which is long, at the end of the file.
	definition := struct {
		Version       string   `json:"version"`
		AddedTokens   []object `json:"added_tokens"`
		Normalizer    object   `json:"normalizer"`
		PreTokenizer  object   `json:"pre_tokenizer"`
		PostProcessor object   `json:"post_processor"`
		Decoder       object   `json:"decoder"`
		Model         object   `json:"model"`
	}{"1.0", added, o.normalizer(), preTokenizer, o.postProcessor(), decoder, o.model(tokens, merges)}
	return tokenizer.Load(map[string][]byte{"tokenizer.json": marshal(definition), "tokenizer_config.json": marshal(config)})
}

func (o *Options) normalizer() object {
	var steps []object
	if o.Normalize != "" {
		steps = append(steps, object{"type": strings.ToUpper(o.Normalize)})
	}
	if !o.keepsSpaces() {
		// Stripping accents would take Hangul apart, and the voicing marks from kana.
		steps = append(steps, object{
			"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": o.Model == WordPiece,
			"strip_accents": false, "lowercase": o.Lowercase,
		})
	} else if o.Lowercase {
		steps = append(steps, object{"type": "Lowercase"})
	}
	switch len(steps) {
	case 0:
		return nil
	case 1:
		return steps[0]
	}
	return object{"type": "Sequence", "normalizers": steps}
}

// wordRules cut text into words, and join tokens into text. Spaces stay spaces
// where tokens are characters: as "▁" they could not be told from that character.
func (o *Options) wordRules() (preTokenizer, decoder object) {
	split := object{"type": "Split", "pattern": object{"Regex": pattern.Named(o.Pattern)}, "behavior": "Isolated", "invert": false}
	byteLevel := object{"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true, "use_regex": o.Pattern == "gpt2"}
	switch {
	case o.Model == WordPiece:
		return object{"type": "BertPreTokenizer"}, object{"type": "WordPiece", "prefix": continuing, "cleanup": true}
	case o.Model == Word:
		return object{"type": "BertPreTokenizer"}, nil
	case o.ByteFallback:
		return split, object{"type": "Sequence", "decoders": []object{{"type": "ByteFallback"}, {"type": "Fuse"}}}
	case !*o.ByteLevel:
		return split, object{"type": "Fuse"}
	case o.Pattern == "gpt2":
		return byteLevel, byteLevel
	}
	return object{"type": "Sequence", "pretokenizers": []object{split, byteLevel}}, byteLevel
}

func (o *Options) postProcessor() object {
	used := object{}
	describe := func(pieces []string) (described []object) {
		typeID := 0
		for _, piece := range pieces {
			if piece == "B" {
				typeID = 1
			}
			kind := "Sequence"
			if id := slices.Index(o.SpecialTokens, piece); id >= 0 {
				kind, used[piece] = "SpecialToken", object{"id": piece, "ids": []int{id}, "tokens": []string{piece}}
			}
			described = append(described, object{kind: object{"id": piece, "type_id": typeID}})
		}
		return described
	}
	single, pair := o.Roles.templates()
	return object{"type": "TemplateProcessing", "single": describe(single), "pair": describe(pair), "special_tokens": used}
}

func (o *Options) model(tokens []string, merges [][2]string) object {
	model := object{"vocab": vocabJSON(tokens), "unk_token": o.Roles.Unknown}
	switch o.Model {
	case WordPiece:
		model["type"], model["continuing_subword_prefix"], model["max_input_chars_per_word"] = "WordPiece", continuing, maxWordChars
	case Word:
		model["type"] = "WordLevel"
	default:
		model["type"], model["merges"], model["byte_fallback"] = "BPE", append([][2]string{}, merges...), o.ByteFallback
		if o.Roles.Unknown == "" {
			model["unk_token"] = nil
		}
	}
	return model
}

// vocabJSON keeps the tokens in the order of their ids, which a map would lose.
func vocabJSON(tokens []string) json.RawMessage {
	text := bytes.NewBufferString("{")
	encoder := newEncoder(text)
	for id, token := range tokens {
		if id > 0 {
			text.WriteByte(',')
		}
		_ = encoder.Encode(token) // a string, into memory
		text.WriteByte(':')
		_ = encoder.Encode(id)
	}
	return append(text.Bytes(), '}')
}

func marshal(value any) []byte {
	var text bytes.Buffer
	encoder := newEncoder(&text)
	encoder.SetIndent("", " ")
	if err := encoder.Encode(value); err != nil {
		panic(err) // it is made of strings and numbers
	}
	return text.Bytes()
}

func newEncoder(text *bytes.Buffer) *json.Encoder {
	encoder := json.NewEncoder(text)
	encoder.SetEscapeHTML(false)
	return encoder
}
