// Package chat turns conversations into the ids that transformers'
// apply_chat_template gives, and says which of them are replies.
//
// Where a template has {% generation %} marks, they say so. Otherwise the
// conversation is rendered again with placeholders for all but the replies, so
// that each reply lies alone in the gap between two of them. It starts where
// the generation prompt would end, and ends with its end-of-turn token.
package chat

import (
	"fmt"
	"strings"
	"time"

	"github.com/ardanlabs/jinja"

	"github.com/tokenfeed/tokenfeed/corpus/chat/internal/sandbox"
	"github.com/tokenfeed/tokenfeed/corpus/records"
	"github.com/tokenfeed/tokenfeed/tokenizer"
)

// ErrUnbounded is in the error of a template that runs or writes without bound.
var ErrUnbounded = sandbox.ErrUnbounded

// Options say how conversations are rendered.
type Options struct {
	Source string
	// ToolSource, if not empty, renders conversations that have tools.
	ToolSource string
	Tokenizer  *tokenizer.Tokenizer
	// Date is what strftime_now tells.
	Date time.Time
	// Variables are more for the template to read, each as "name=value".
	Variables []string
	// ParseSpecial turns the special tokens that messages spell into their ids.
	ParseSpecial bool
	// Unlabelled says that only [Encoder.AppendIDs] is used, so replies need not be found.
	Unlabelled bool
}

// A Template never changes, and is safe for concurrent use.
type Template struct {
	Options
	habits
	program   *sandbox.Template
	controls  *tokenizer.Controls
	globals   map[string]jinja.Value
	withTools *Template
}

// Compile reads a template and tries it, so that one that cannot be labelled rightly is refused at once.
func Compile(o Options) (t *Template, err error) {
	t = &Template{Options: o, controls: o.Tokenizer.NewControls()}
	if t.globals, err = globalsOf(&o); err != nil {
		return nil, err
	}
	if t.program, err = sandbox.Compile(o.Source); err == nil {
		err = t.NewEncoder().study()
	}
	if err != nil {
		return nil, fmt.Errorf("the chat template cannot be used: %w\nhint: pass another with --chat-template", err)
	}
	if o.ToolSource != "" {
		o.Source, o.ToolSource = o.ToolSource, ""
		t.withTools, err = Compile(o)
	}
	return t, err
}

// Dated reports whether the template asks for the date.
func (t *Template) Dated() bool { return t.program.Dated || t.withTools != nil && t.withTools.Dated() }

func globalsOf(o *Options) (map[string]jinja.Value, error) {
	globals, special := map[string]jinja.Value{"documents": jinja.None()}, o.Tokenizer.Special()
	for role, id := range map[string]*uint32{
		"bos": special.BOS, "eos": special.EOS, "pad": special.Pad, "unk": special.Unknown, "mask": special.Mask, "cls": special.CLS, "sep": special.SEP,
	} {
		if id != nil {
			token, _ := o.Tokenizer.Token(*id)
			globals[role+"_token"] = jinja.NewString(token)
		}
	}
	for _, variable := range o.Variables {
		name, text, named := strings.Cut(variable, "=")
		if !named || name == "" || name[0] == '_' || name == "messages" || name == "tools" || name == "add_generation_prompt" {
			return nil, fmt.Errorf("--chat-variable %q does not set a variable of the template's own\nhint: write it as in enable_thinking=false", variable)
		}
		globals[name] = jinja.NewString(text)
		if text == "True" || text == "False" { // from Python
			text = strings.ToLower(text)
		}
		if value, isJSON := records.ParseJSON([]byte(text)); isJSON {
			if converted, err := convert(value); err == nil {
				globals[name] = converted
			}
		}
	}
	return globals, nil
}
