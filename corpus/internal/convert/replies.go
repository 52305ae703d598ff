package convert

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/tokenfeed/tokenfeed/corpus"
	"github.com/tokenfeed/tokenfeed/corpus/chat"
	"github.com/tokenfeed/tokenfeed/corpus/internal/parse"
	"github.com/tokenfeed/tokenfeed/corpus/records"
)

// As in TRL, a prompt is encoded alone and with each reply, and replies start where the ids part.

// promptOfPair takes the prompt out of replies that are whole conversations.
func promptOfPair(prompt, chosen, rejected *chat.Conversation) (*chat.Conversation, error) {
	given := prompt
	switch {
	case !chosen.StartsWithReply() && rejected.StartsWithReply(): // ms-swift's messages and rejected_response
		prompt = chosen.CutPrompt()
	case prompt.Len() == 0 || !chosen.StartsWithReply():
		prompt = chat.CutShared(chosen, rejected)
	}
	if prompt.Len() == 0 {
		return nil, errNoPrompt
	}
	if prompt != given && !prompt.Holds(given) {
		return nil, errors.New("the replies are whole conversations, which do not start with the record's prompt\n" +
			"hint: leave out --prompt and --messages to use the conversations' own")
	}
	if !chosen.StartsWithReply() || !rejected.StartsWithReply() {
		return nil, errors.New("the pair does not part at a reply of the assistant\nhint: mend or remove the record")
	}
	return prompt, nil
}

// addChatReplies adds the prompt with each of its one or two replies.
func (c *converter) addChatReplies(e *Entry, prompt *chat.Conversation, replies []*chat.Conversation) (err error) {
	b := c.batch
	start, second := len(b.Tokens), 0
	if b.Tokens, second, c.prompt, err = c.chat.AppendPair(b.Tokens, prompt, replies); err != nil {
		return err
	}
	e.Boundary = int32(second - start)
	b.Tally.addChat(c.chat.Counts)
	return c.maskReplies(start, e)
}

// maskReplies labels what follows the prompt in an example that has one reply, or a second from its boundary on.
// An unpaired reply's start becomes its boundary.
func (c *converter) maskReplies(start int, e *Entry) error {
	b, boundary := c.batch, int(e.Boundary)
	sides := [][]uint32{b.Tokens[start:]}
	if boundary > 0 {
		sides = [][]uint32{b.Tokens[start : start+boundary], b.Tokens[start+boundary:]}
	}
	if boundary > 0 && slices.Equal(sides[0], sides[1]) {
		b.Tally.sameReplies++
		return errSameReplies
	}
	shared := len(c.prompt)
	for _, side := range sides {
		shared = min(shared, chat.SharedLength(c.prompt, side))
	}
	for _, side := range sides {
		if shared == len(side) {
			return errors.New("a reply adds no token to its prompt\nhint: mend or remove the record")
		}
		b.LossMask = append(b.LossMask, make([]byte, shared)...)
		for range side[shared:] {
			b.LossMask = append(b.LossMask, 1)
		}
	}
	if boundary > 0 && shared < len(c.prompt) {
		b.Tally.rewritten++
	}
	if c.schema.isUnpaired() {
		e.Boundary = int32(shared)
	}
	return nil
}

func (c *converter) addPlainDialogue(e *Entry) (prompt []byte, err error) {
	b, v := c.batch, c.schema.Vocabulary
	prompt, wholes, err := c.readPlainDialogue()
	if err != nil {
		return nil, err
	}
	if c.prompt, err = c.encoder.Append(append(c.prompt[:0], v.before...), prompt); err != nil {
		return nil, err
	}
	before := v.before
	if c.schema.SpecialTokens == corpus.SpecialParsed &&
		chat.SharedLength(before, c.prompt[len(before):]) == len(before) {
		c.prompt, before = slices.Delete(c.prompt, 0, len(before)), nil // the prompt brings its own BOS
	}
	start := len(b.Tokens)
	for _, whole := range wholes {
		first, specials := len(b.Tokens), c.encoder.SpecialTexts()
		e.Boundary = int32(first - start)
		b.Tokens = append(b.Tokens, before...)
		if err := c.encode(whole); err != nil {
			return nil, err
		}
		c.closeText(first+len(before)-len(v.before), specials)
	}
	return prompt, c.maskReplies(start, e)
}

// addTranscripts adds a pair of whole texts, such as "\n\nHuman: Hi\n\nAssistant: Hello". They have
// their own way to mark turns, so as in TRL the tokenizer's chat template is not used.
func (c *converter) addTranscripts(e *Entry) (prompt []byte, err error) {
	if err := c.refuseChatColumns("two whole texts"); err != nil {
		return nil, err
	}
	if c.schema.Vocabulary.after == nil {
		return nil, errors.New("the replies are whole texts, and the tokenizer names no token to end them with\n" +
			"hint: pass --eos-token")
	}
	prompt, err = c.addPlainDialogue(e)
	if err == nil && len(bytes.TrimSpace(prompt)) == 0 {
		return nil, errNoPrompt
	}
	if err == nil {
		c.batch.Tally.transcripts++
	}
	return prompt, err
}

var (
	errNoPrompt = errors.New("the replies are not whole conversations that start with one prompt\n" +
		"hint: give the prompt with --prompt or --messages, and only the replies with --chosen and --rejected")
	errNoTemplate = errors.New("is not text, and messages need a chat template\n" +
		"hint: pass --chat-template FILE, or a chat model's tokenizer")
)

// listsTexts reports whether a value spells a list whose first item is a text.
func listsTexts(spelled []byte) bool {
	rest, isList := bytes.CutPrefix(bytes.TrimSpace(spelled), []byte("["))
	rest = bytes.TrimSpace(rest)
	if !isList || len(rest) < 2 || rest[0] != '"' && rest[0] != '\'' || rest[1] == '{' {
		return false
	}
	list, _ := chat.ParseLiteral(spelled)
	return list.Kind == records.List
}

// checkReplyCells refuses a reply that a table of text may have made of something else: an empty cell of a
// missing value, or a printed list of several rejected replies. In braces, a column is text whatever it holds.
func (c *converter) checkReplyCells() error {
	d, values := c.schema.dialogue, c.record.Values
	if !c.batch.Source.TextCells {
		return nil
	}
	for i, t := range d.replies {
		field := t.Parts[0].Field
		cell, name := values[field].Bytes, t.Parts[0].Name
		switch {
		case !slices.Contains(d.spelled, field) || values[field].Kind != records.Text:
		case len(cell) == 0:
			return fmt.Errorf("the reply %q is empty, which in such a file may mean that it is missing\n"+
				"hint: mend or remove the record; to learn empty replies, name the column as '{%[1]s}'", name)
		case i == 1 && listsTexts(cell) && !listsTexts(values[d.replies[0].Parts[0].Field].Bytes):
			return fmt.Errorf("%q spells a list of texts, and a pair has one rejected reply\n"+
				"hint: give each a record of its own; if the list is the reply, name the column as '{%[1]s}'", name)
		}
	}
	return nil
}

// readPlainDialogue returns the prompt, and the prompt with each reply.
func (c *converter) readPlainDialogue() (prompt []byte, wholes [][]byte, err error) {
	d := c.schema.dialogue
	render := func(t *parse.Template, scratch *[]byte) ([]byte, error) {
		if field := t.Parts[0].Field; c.holdsMessages(t) && !listsTexts(c.record.Values[field].Bytes) {
			return nil, c.inField(field, errNoTemplate)
		}
		return c.render(t, scratch)
	}
	if d.prompt != nil {
		if prompt, err = render(d.prompt, &c.text); err != nil {
			return nil, nil, err
		}
	}
	for _, t := range d.replies {
		reply, err := render(t, &c.pair)
		if err != nil {
			return nil, nil, err
		}
		if len(reply) == 0 && len(prompt) > 0 {
			c.batch.Tally.EmptyTexts++
		}
		wholes = append(wholes, slices.Concat(prompt, reply))
	}
	if d.prompt == nil {
		prompt = sharedPrompt(wholes[0], wholes[1])
	}
	return prompt, wholes, nil
}

// sharedPrompt is the common start of two texts, less a last space, which belongs to the next word.
func sharedPrompt(chosen, rejected []byte) []byte {
	n := chat.SharedLength(chosen, rejected)
	if n == min(len(chosen), len(rejected)) { // TRL leaves each side a character
		_, last := utf8.DecodeLastRune(chosen[:n])
		return chosen[:n-last]
	}
	for !utf8.RuneStart(chosen[n]) {
		n--
	}
	return bytes.TrimSuffix(chosen[:n], []byte(" "))
}

// errSameReplies passes over a pair that states no preference.
var errSameReplies = errors.New("both replies are the same")
