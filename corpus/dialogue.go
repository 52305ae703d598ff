package corpus

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/tokenfeed/tokenfeed/corpus/chat"
	"github.com/tokenfeed/tokenfeed/corpus/records"
)

// A dialogue says where records have their prompts and replies. What is not read is nil, or -1.
type dialogue struct {
	template        *chat.Template // nil for plain text
	messages, tools int
	system, prompt  *textTemplate
	// replies is the completion, or the chosen and the rejected one, or empty.
	replies []*textTemplate
	// input is Alpaca's, where the prompt leaves it out.
	input int
}

func (p *plan) planDialogue() (d *dialogue, err error) {
	d = &dialogue{messages: -1, tools: -1, input: -1}
	add := func(name string) int { return p.addField(records.Field{Name: name, Nested: true}) }
	parse := func(spec string) (t *textTemplate) {
		if spec != "" && spec != noField && err == nil {
			t, err = parseTemplate(spec, add)
		}
		return t
	}
	// A column is read by default only if nothing else reads it.
	usual := func(name string) int {
		if slices.ContainsFunc(p.fields, func(f records.Field) bool { return f.Name == name }) {
			return -1
		}
		return p.addField(records.Field{Name: name, Nested: true, Optional: true})
	}
	if p.Messages != "" {
		d.messages = add(p.Messages)
	}
	d.prompt, d.system = parse(p.Prompt), parse(p.System)
	for _, spec := range []string{p.Completion, p.Chosen, p.Rejected} {
		if spec != "" && err == nil {
			var reply *textTemplate
			reply, err = parseTemplate(spec, add)
			d.replies = append(d.replies, reply)
		}
	}
	if p.Prompt == "instruction" {
		d.input = usual("input")
	}
	if err != nil || p.Plain {
		return d, err
	}
	if p.System == "" {
		if field := usual("system"); field >= 0 {
			d.system = &textTemplate{parts: []templatePart{{name: "system", field: field}}}
		}
	}
	if p.Tools == "" {
		d.tools = usual("tools")
	} else if p.Tools != noField {
		d.tools = add(p.Tools)
	}
	d.template, err = p.compileChatTemplate()
	return d, err
}

// addDialogue appends an example with a loss mask. Its key holds what was asked, and no reply.
func (c *converter) addDialogue(e *entry) (key []byte, err error) {
	d, b := c.plan.dialogue, c.batch
	if d.input >= 0 && !isBlank(&c.record.Values[d.input]) {
		b.tally.unusedInputs++
	}
	if d.template == nil {
		return c.addPlainDialogue(e)
	}
	prompt, replies, err := c.readConversation()
	switch {
	case err != nil:
		return nil, err
	case len(replies) == 2:
		err = c.addChatPreference(e, prompt, replies)
	default:
		whole := prompt
		if len(replies) == 1 {
			prompt.Unlabel()
			whole = prompt.Then(replies[0])
		}
		if b.tokens, b.lossMask, err = c.chat.Append(b.tokens, b.lossMask, whole); err == nil {
			b.tally.addChat(c.chat.Counts)
		}
	}
	if len(c.shares) > 0 {
		c.text = prompt.AppendKey(c.text[:0])
	}
	return c.text, err
}

func (t *tally) addChat(counts chat.Counts) {
	t.chat.Add(counts)
	t.specialTexts, t.replacements = t.specialTexts+counts.SpecialTexts, t.replacements+counts.Replacements
}

func isBlank(value *records.Value) bool {
	return isAbsent(value) || value.Kind == records.Text && len(bytes.TrimSpace(value.Bytes)) == 0
}

func (c *converter) readConversation() (prompt *chat.Conversation, replies []*chat.Conversation, err error) {
	d, values := c.plan.dialogue, c.record.Values
	if d.messages >= 0 {
		prompt = new(chat.Conversation)
		err = c.inField(d.messages, prompt.AddMessages(&values[d.messages]))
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
	if err == nil && d.system != nil && (!d.system.isBare() || !isBlank(&values[d.system.parts[0].field])) {
		var text []byte
		if text, err = d.system.render(values, &c.text); err == nil {
			err = c.inField(d.system.parts[0].field, prompt.SetSystem(text))
		}
	}
	if err == nil && d.tools >= 0 && !isBlank(&values[d.tools]) {
		err = c.inField(d.tools, prompt.SetTools(&values[d.tools]))
	}
	return prompt, replies, err
}

// readTurns reads a column of messages, or else a text that has the role.
func (c *converter) readTurns(t *textTemplate, role string) (*chat.Conversation, error) {
	turns := new(chat.Conversation)
	if t == nil {
		return turns, nil
	}
	field := t.parts[0].field
	if value := &c.record.Values[field]; t.isBare() && (value.Kind == records.List || value.Kind == records.Object) {
		return turns, c.inField(field, turns.AddMessages(value))
	}
	text, err := t.render(c.record.Values, &c.text)
	if turns.AddText(role, text); len(text) == 0 && err == nil {
		c.batch.tally.emptyTexts++
	}
	return turns, err
}

// inField puts a field's name before an error, which reads on from it.
func (c *converter) inField(field int, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%q %w", c.plan.fields[field].Name, err)
}
