package convert

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/tokenfeed/tokenfeed/corpus"
	"github.com/tokenfeed/tokenfeed/corpus/chat"
	"github.com/tokenfeed/tokenfeed/corpus/internal/parse"
	"github.com/tokenfeed/tokenfeed/corpus/records"
)

// A dialogue says where records have their prompts and replies. What is not read is nil, or -1.
type dialogue struct {
	template        *chat.Template // nil for plain text
	messages, tools int
	system, prompt  *parse.Template
	// replies is the completion, or the chosen and the rejected one, or empty.
	replies []*parse.Template
	// spelled lists the fields whose text may spell messages.
	spelled []int
	names   chat.Names

	// The rest are extra columns. input is Alpaca's, where the prompt is only its instruction.
	input, history, variables, documents int
	aliases                              []alias
	refusals                             []refusal
	unnamedPrompts                       []int
}

func (s *Schema) planDialogue() (d *dialogue, err error) {
	d = &dialogue{messages: -1, tools: -1, input: -1, history: -1, variables: -1, documents: -1}
	nested := func(name string) records.Field { return records.Field{Name: name, Nested: true} }
	add := func(name string) int { return s.Fields.Add(nested(name)) }
	parseText := func(spec string) (t *parse.Template) {
		if err == nil {
			t, err = s.Fields.AddTemplate(spec, nested)
			s.Templates = append(s.Templates, t)
		}
		return t
	}
	parseTurns := func(spec string) *parse.Template {
		t := parseText(spec)
		if t != nil && t.Parts[0].Name == spec { // a column in braces is text, whatever it spells
			d.spelled = append(d.spelled, t.Parts[0].Field)
		}
		return t
	}
	d.names, err = chat.ParseNames(s.MessageNames)
	if s.Messages != "" {
		d.messages = add(s.Messages)
	}
	if namesColumn(s.Prompt) {
		d.prompt = parseTurns(s.Prompt)
	}
	if namesColumn(s.System) {
		d.system = parseText(s.System)
	}
	for _, spec := range []string{s.Completion, s.Chosen, s.Rejected} {
		if spec != "" {
			d.replies = append(d.replies, parseTurns(spec))
		}
	}
	if err != nil {
		return d, err
	}
	for _, reply := range d.replies {
		s.Fields.RequireAll(reply)
	}
	if s.Vocabulary == nil { // the clean command keeps a record's other columns as they are
		return d, nil
	}
	if namesColumn(s.Tools) {
		d.tools = add(s.Tools)
	}
	s.planExtraColumns(d)
	s.planUnnamedPrompts(d)
	return d, nil
}

// mayBeTranscripts reports whether examples are pairs with no column for their prompt.
func (d *dialogue) mayBeTranscripts() bool {
	return d.prompt == nil && d.messages < 0 && len(d.replies) == 2
}

func namesColumn(option string) bool { return option != "" && option != corpus.None }

// addDialogue appends an example with a loss mask. Its key holds what was asked, and no reply.
func (c *converter) addDialogue(e *Entry) (key []byte, err error) {
	d, b := c.schema.dialogue, c.batch
	if err := c.schema.Normalize(c.record.Values); err != nil {
		return nil, err
	}
	if err := c.checkReplyCells(); err != nil {
		return nil, err
	}
	if mayHoldSegments(c.schema.Options) {
		segments, err := readSegments(c.record.Values[d.messages])
		if err != nil || segments == nil && d.template == nil {
			return nil, c.inField(d.messages, cmp.Or(err, errNoTemplate))
		}
		if segments != nil {
			return c.addSegments(segments)
		}
	}
	switch {
	case d.template == nil:
		return c.addPlainDialogue(e)
	case d.mayBeTranscripts() && !c.holdsMessages(d.replies[0]) && !c.holdsMessages(d.replies[1]):
		return c.addTranscripts(e)
	}
	prompt, replies, err := c.readConversation()
	switch {
	case err != nil:
		return nil, err
	case len(replies) == 2 || c.schema.isUnpaired():
		err = c.addChatReplies(e, prompt, replies)
	default:
		whole := prompt
		if len(replies) == 1 {
			whole = prompt.Then(replies[0])
		}
		b.Tokens, b.LossMask, err = c.chat.Append(b.Tokens, b.LossMask, whole)
		if err == nil {
			b.Tally.addChat(c.chat.Counts)
		}
	}
	if len(c.shares) > 0 {
		c.text = prompt.AppendKey(c.text[:0])
	}
	return c.text, err
}

// readConversation returns the prompt, in which only the replies to learn are labelled, and the replies to it.
func (c *converter) readConversation() (prompt *chat.Conversation, replies []*chat.Conversation, err error) {
	d := c.schema.dialogue
	if d.messages >= 0 {
		prompt, err = c.readMessages(d.messages)
	} else {
		prompt, err = c.readTurns(d.prompt, chat.User)
	}
	for i := 0; i < len(d.replies) && err == nil; i++ {
		replies = append(replies, nil)
		replies[i], err = c.readTurns(d.replies[i], chat.Assistant)
	}
	if err == nil && len(replies) == 2 {
		prompt, err = promptOfPair(prompt, replies[0], replies[1])
	}
	if err != nil {
		return nil, nil, err
	}
	if len(replies) == 1 {
		prompt = replies[0].CutRepeated(prompt)
	}
	if c.schema.isUnpaired() {
		if len(replies) == 0 {
			replies, prompt = append(replies, prompt), prompt.CutPrompt()
		}
		if prompt.Len() == 0 || !replies[0].StartsWithReply() {
			return nil, nil, errors.New("the conversation does not end with a prompt and " +
				"the assistant's reply to it\nhint: mend or remove the record; " +
				"to classify a message, name its text, as in --text messages.0.content")
		}
	}
	if len(replies) > 0 {
		prompt.Unlabel()
	}
	if c.has(d.history) {
		history, err := c.readMessages(d.history)
		if err != nil {
			return nil, nil, err
		}
		prompt = prompt.After(history)
	}
	return prompt, replies, c.addSettings(prompt)
}

// has reports whether a field is read, and the record has something in it.
func (c *converter) has(field int) bool { return field >= 0 && parse.IsFilled(&c.record.Values[field]) }

// addSettings gives a conversation its system message, its tools and its template's variables.
func (c *converter) addSettings(prompt *chat.Conversation) (err error) {
	d, values := c.schema.dialogue, c.record.Values
	if d.system != nil && (!d.system.IsBare() || !parse.IsBlank(&values[d.system.Parts[0].Field])) {
		var text []byte
		text, err = c.render(d.system, &c.text)
		if err == nil {
			err = c.inField(d.system.Parts[0].Field, prompt.SetSystem(text))
		}
	}
	if err == nil && c.has(d.tools) {
		err = c.inField(d.tools, prompt.SetTools(&values[d.tools]))
	}
	if err == nil && c.has(d.variables) {
		err = c.inField(d.variables, orLeaveOut(prompt.SetVariables(&values[d.variables], d.template), variablesColumn))
	}
	if err == nil && c.has(d.documents) {
		err = c.inField(d.documents, orLeaveOut(prompt.SetDocuments(&values[d.documents], d.template), documentsColumn))
	}
	return err
}

func (c *converter) readMessages(field int) (*chat.Conversation, error) {
	turns := &chat.Conversation{LeaveOut: c.schema.LeaveOut, Cleaned: len(c.schema.Clean) > 0}
	value := &c.record.Values[field]
	err := turns.AddMessages(value)
	if err != nil && value.Kind == records.List && listsTexts(value.Bytes) {
		err = fmt.Errorf("is a list of texts, not of messages\n"+
			"hint: name one of them, as in %q, or give each a \"role\"", c.schema.Fields[field].Name+".0")
	}
	return turns, c.inField(field, err)
}

// holdsMessages reports whether a prompt or a reply of the record is other than text.
func (c *converter) holdsMessages(t *parse.Template) bool {
	kind := c.record.Values[t.Parts[0].Field].Kind
	return t.IsBare() && (kind == records.List || kind == records.Object)
}

// readTurns reads a column of messages, or else a text that has the role.
func (c *converter) readTurns(t *parse.Template, role string) (*chat.Conversation, error) {
	turns := &chat.Conversation{LeaveOut: c.schema.LeaveOut}
	if t == nil {
		return turns, nil
	}
	if c.holdsMessages(t) {
		return c.readMessages(t.Parts[0].Field)
	}
	text, err := c.render(t, &c.text)
	turns.AddText(role, text)
	if len(text) == 0 && err == nil {
		c.batch.Tally.EmptyTexts++
	}
	return turns, err
}

func (c *converter) inField(field int, err error) error { return c.schema.Fields.InField(field, err) }
