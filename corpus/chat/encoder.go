package chat

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ardanlabs/jinja"

	"github.com/tokenfeed/tokenfeed/corpus/chat/internal/sandbox"
	"github.com/tokenfeed/tokenfeed/tokenizer"
)

// Counts tell what an encoder met that its user should know of.
type Counts struct {
	// SpecialTexts counts the special tokens that stayed text, and Replacements each U+FFFD.
	SpecialTexts, Replacements int64
	// The others count conversations: whose tools, or some of whose text, the template leaves
	// out; whose tool calls became plain replies; and with a reply that no token ends.
	ToolsLeftOut, TextLeftOut, CallsAsText, Unended int64
}

// Add adds other counts to these.
func (c *Counts) Add(other Counts) {
	c.SpecialTexts += other.SpecialTexts
	c.Replacements += other.Replacements
	c.ToolsLeftOut += other.ToolsLeftOut
	c.TextLeftOut += other.TextLeftOut
	c.CallsAsText += other.CallsAsText
	c.Unended += other.Unended
}

// An Encoder encodes conversations, on one goroutine at a time.
type Encoder struct {
	*Template
	// Counts are those of the last conversation.
	Counts Counts

	runner    *sandbox.Runner
	encoder   *tokenizer.Encoder
	withTools *Encoder
	variables map[string]jinja.Value

	// The conversation in hand, as the template sees it.
	turns []turn
	tools jinja.Value
	size  int

	text   []byte
	prefix []uint32
}

// A turn is a message, escaped and in the form that the template takes.
type turn struct {
	message
	value jinja.Value
}

// A span is a range of the rendered text.
type span struct{ start, end int }

// NewEncoder returns an encoder.
func (t *Template) NewEncoder() *Encoder {
	e := &Encoder{Template: t, runner: t.program.NewRunner(t.Date, t.globals), encoder: t.Tokenizer.NewEncoder(false), variables: map[string]jinja.Value{}}
	if t.withTools != nil {
		e.withTools = t.withTools.NewEncoder()
	}
	return e
}

// Append appends a conversation's ids, and to mask a 1 for each that is labelled and a 0 for each other.
func (e *Encoder) Append(ids []uint32, mask []byte, c *Conversation) ([]uint32, []byte, error) {
	chosen := e.choose(c)
	defer func() { e.Counts = chosen.Counts }()
	text, replies, err := chosen.label(c)
	if err != nil {
		return ids, mask, err
	}
	first := len(mask)
	if ids, mask, err = chosen.tokenize(ids, mask, text, replies); err == nil && !slices.Contains(mask[first:], 1) {
		err = errors.New("the conversation has no reply to learn from" + mendHint)
	}
	return ids, mask, err
}

// AppendIDs appends a conversation's ids, and if asked the generation prompt after them.
func (e *Encoder) AppendIDs(ids []uint32, c *Conversation, prompt bool) ([]uint32, error) {
	chosen := e.choose(c)
	defer func() { e.Counts = chosen.Counts }()
	text, _, err := chosen.renderWhole(c, prompt)
	if err == nil {
		ids, _, err = chosen.tokenize(ids, nil, text, nil)
	}
	return ids, err
}

func (e *Encoder) choose(c *Conversation) *Encoder {
	if e.withTools != nil && c.tools.IsList() {
		return e.withTools
	}
	return e
}

// label renders a conversation, and finds what is to be learnt of it, in order.
func (e *Encoder) label(c *Conversation) (text string, labelled []span, err error) {
	text, marked, err := e.renderWhole(c, false)
	if err != nil {
		return "", nil, err
	}
	if e.program.Marks && !slices.ContainsFunc(e.turns, func(t turn) bool { return t.role == Assistant && t.unlabelled }) {
		return text, marked, nil
	}
	replies, err := e.findReplies(text)
	if err != nil {
		return "", nil, err
	}
	for i, reply := range replies {
		switch {
		case e.turns[i].role != Assistant:
		case e.turns[i].unlabelled:
			marked = slices.DeleteFunc(marked, func(s span) bool { return s.start < reply.end && reply.start < s.end })
		case reply.start < reply.end:
			labelled = append(labelled, reply)
		}
	}
	if e.program.Marks {
		return text, marked, nil
	}
	return text, labelled, nil
}

// renderWhole takes a conversation in hand, renders it, and checks that nothing is lost.
func (e *Encoder) renderWhole(c *Conversation, prompt bool) (text string, marked []span, err error) {
	if len(c.messages) == 0 {
		return "", nil, errors.New("the conversation is empty" + mendHint)
	}
	e.take(c)
	if text, marked, err = e.renderMarked(e.values(nil), prompt); err != nil {
		return "", nil, err
	}
	return text, marked, e.checkShown(text)
}

func (e *Encoder) render(messages []jinja.Value, prompt bool) (string, error) {
	text, _, err := e.renderMarked(messages, prompt)
	return text, err
}

// A renderError is the template's own failure.
type renderError struct{ cause error }

func (r renderError) Unwrap() error { return r.cause }

func (r renderError) Error() string {
	return fmt.Sprintf("the chat template fails: %.300q\nhint: mend the record, or pass another --chat-template", r.cause.Error())
}

func (e *Encoder) renderMarked(messages []jinja.Value, prompt bool) (text string, marked []span, err error) {
	e.variables["messages"], e.variables["tools"], e.variables["add_generation_prompt"] = jinja.NewList(messages), e.tools, jinja.NewBool(prompt)
	if text, err = e.runner.Render(e.variables, e.size); err != nil {
		return "", nil, renderError{err}
	}
	if !e.program.Marks {
		return text, nil, nil
	}
	var out strings.Builder
	for out.Grow(len(text)); text != ""; {
		before, rest, _ := strings.Cut(text, sandbox.GenerationStart)
		inside, after, _ := strings.Cut(rest, sandbox.GenerationEnd)
		if strings.Contains(before, sandbox.GenerationEnd) || strings.Contains(inside, sandbox.GenerationStart) {
			return "", nil, renderError{errors.New("its generation marks are nested")}
		}
		if out.WriteString(before); inside != "" {
			marked = append(marked, span{out.Len(), out.Len() + len(inside)})
		}
		out.WriteString(inside)
		text = after
	}
	return out.String(), marked, nil
}
