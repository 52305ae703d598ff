package convert

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tokenfeed/tokenfeed/corpus"
	"github.com/tokenfeed/tokenfeed/corpus/chat"
	"github.com/tokenfeed/tokenfeed/corpus/internal/check"
)

// chooseChatTemplate puts the user's template in the tokenizer, which is stored
// with the dataset, and settles whether there is one to use.
func (v *Vocabulary) chooseChatTemplate(o *corpus.Options) error {
	if !o.IsDialogue() {
		return nil
	}
	if o.ChatTemplate != "" && o.ChatTemplate != corpus.None {
		source, err := readChatTemplate(o.ChatTemplate)
		if err != nil {
			return err
		}
		v.Tokenizer = v.WithChatTemplate(source)
	}
	source, _ := v.ChatTemplate()
	o.Plain = o.Plain || source == "" || o.ChatTemplate == corpus.None
	needed := o.Messages != "" && !mayHoldSegments(o) || o.ChatDate != "" || o.ChatVariables != nil ||
		o.MessageNames != nil || namesColumn(o.System) || namesColumn(o.Tools)
	if o.Plain && needed {
		return fmt.Errorf("conversations need a chat template, and none comes with %q or is in use\n"+
			"hint: pass --chat-template FILE, or a chat model's tokenizer", o.Tokenizer)
	}
	return nil
}

func readChatTemplate(fileOrText string) (string, error) {
	isJinja := func(text string) bool { return strings.Contains(text, "{{") || strings.Contains(text, "{%") }
	if isJinja(fileOrText) && !check.Exists(fileOrText) {
		return fileOrText, nil
	}
	data, err := os.ReadFile(fileOrText)
	if err != nil {
		return "", fmt.Errorf("cannot read the chat template %q: %w\n"+
			"hint: name a Jinja file, or pass none", fileOrText, errors.Unwrap(err))
	}
	if !isJinja(string(data)) || !utf8.Valid(data) || json.Valid(data) {
		return "", fmt.Errorf("%q is not a Jinja template in UTF-8\n"+
			"hint: name a file such as chat_template.jinja", fileOrText)
	}
	return strings.TrimPrefix(string(data), "\ufeff"), nil
}

// compileChatTemplate also fixes the date in the recipe.
func (s *Schema) compileChatTemplate(earlierDate string) (*chat.Template, error) {
	day := cmp.Or(s.ChatDate, earlierDate, s.Today, time.Now().Format(time.DateOnly))
	date, err := time.Parse(time.DateOnly, day)
	if err != nil {
		return nil, fmt.Errorf("--chat-date %q is not a date\nhint: write it as 2025-01-31", day)
	}
	o := chat.Options{
		Tokenizer: s.Vocabulary.Tokenizer, Date: date, Variables: s.ChatVariables,
		ParseSpecial: s.SpecialTokens == corpus.SpecialParsed, Unlabelled: s.Chosen != "" || s.isUnpaired(),
	}
	o.Source, o.ToolSource = s.Vocabulary.ChatTemplate()
	template, err := chat.Compile(o)
	s.ChatDate = ""
	if err == nil && template.Dated() {
		s.ChatDate = day
	}
	return template, err
}
