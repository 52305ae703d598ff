package convert

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tokenfeed/tokenfeed/corpus/chat"
	"github.com/tokenfeed/tokenfeed/corpus/internal/parse"
	"github.com/tokenfeed/tokenfeed/corpus/records"
)

// Trainers read some extra columns by their names alone, beside the prompt and the replies.
// Each of these is used or refused, unless --leave-out names it.

const (
	systemColumn    = "system"
	toolsColumn     = "tools"
	historyColumn   = "history"
	variablesColumn = "chat_template_kwargs"
	documentsColumn = "documents"
)

var (
	// chatColumns need a chat template.
	chatColumns = []string{systemColumn, toolsColumn, historyColumn, variablesColumn, documentsColumn}
	// otherNames are those that ms-swift and OpenAI have for them.
	otherNames = map[string][]string{systemColumn: {"system_prompt"}, toolsColumn: {"functions"}}
	// questionColumns together make the question, in Alpaca and in Dolly.
	questionColumns = []string{"instruction", "input", "context"}
	mediaColumns    = []string{"images", "image", "videos", "video", "audios", "audio",
		"rejected_images", "rejected_videos", "rejected_audios"}
	// rejectedColumns make a conversation a preference pair in ms-swift.
	rejectedColumns = []string{"rejected_response", "rejected_messages"}
	// verdictColumns say in KTO whether a reply is good.
	verdictColumns = []string{"label", "kto_tag"}
)

func checkLeaveOut(names []string) error {
	known := slices.Concat(chatColumns, questionColumns, mediaColumns, rejectedColumns, verdictColumns,
		promptColumns, chat.Omissible())
	slices.Sort(known)
	for _, name := range names {
		if !slices.Contains(known, name) {
			return fmt.Errorf("--leave-out does not know %q\n"+
				"hint: other columns are read only if an option names them; it takes %s",
				name, strings.Join(slices.Compact(known), ", "))
		}
	}
	return nil
}

// A refusal makes a record bad if it has a value in a column that cannot be used.
type refusal struct {
	field   int
	applies func(*records.Value) bool
	problem string // reads on from the column's name
}

// An alias is a column that stands in for the one of the usual name.
type alias struct{ field, usual int }

// reads reports whether an option names the column, or something inside it.
func (s *Schema) reads(column string) bool {
	within := func(name string) bool { return isWithin(name, column) }
	return slices.ContainsFunc(s.Fields, func(f records.Field) bool { return within(f.Name) }) ||
		slices.ContainsFunc(s.Keep, within)
}

func isWithin(name, column string) bool {
	rest, found := strings.CutPrefix(strings.ToLower(name), column)
	return found && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

// addExtraColumn returns the field of a column, or -1 if it is left out or is read for something else.
func (s *Schema) addExtraColumn(d *dialogue, column string) (field int) {
	off := column == systemColumn && s.System != "" || column == toolsColumn && s.Tools != ""
	if off || slices.Contains(s.LeaveOut, column) || s.reads(column) {
		return -1
	}
	add := func(name string) int { return s.Fields.Add(records.Field{Name: name, Nested: true, Optional: true}) }
	field = add(column)
	names := slices.Clone(otherNames[column])
	if column == toolsColumn && s.Chosen != "" { // ms-swift lets the two sides of a pair differ
		names = append(names, "rejected_tools")
	}
	// OpenAI's preference files have input.tools beside input.messages.
	if dot := strings.LastIndexByte(s.Messages, '.'); dot >= 0 && slices.Contains(chatColumns, column) {
		names = append(names, s.Messages[:dot+1]+column)
	}
	for _, name := range names {
		if !s.reads(name) {
			d.aliases = append(d.aliases, alias{add(name), field})
		}
	}
	return field
}

func (s *Schema) planExtraColumns(d *dialogue) {
	refuse := func(columns []string, applies func(*records.Value) bool, problem string) {
		for _, column := range columns {
			if field := s.addExtraColumn(d, column); field >= 0 {
				advice := strings.ReplaceAll(problem, "COLUMN", column) + ", or pass --leave-out " + column
				d.refusals = append(d.refusals, refusal{field, applies, advice})
			}
		}
	}
	refuse(mediaColumns, parse.IsFilled, "holds media, and only text can be stored\nhint: remove the record")
	if s.Chosen == "" {
		flag, better := "--messages", s.Messages
		if s.Completion != "" {
			flag, better = "--completion", s.Completion
		}
		refuse(rejectedColumns, parse.IsFilled, "makes the record a preference pair\n"+
			"hint: build pairs with --chosen "+better+" --rejected COLUMN in place of "+flag)
	}
	if s.Chosen+s.Label == "" {
		refuse(verdictColumns, isFalse, "marks the reply as a bad one, which would be learnt\n"+
			"hint: pass --label COLUMN for KTO, remove the record")
	}
	if s.Prompt == "instruction" {
		d.input = s.addExtraColumn(d, "input")
	}
	asks := func(part parse.TemplatePart) bool {
		return slices.Contains(questionColumns[:2], strings.ToLower(part.Name))
	}
	if d.prompt != nil && slices.ContainsFunc(d.prompt.Parts, asks) {
		refuse(questionColumns, parse.IsFilled,
			"is part of the question, and --prompt lacks it\nhint: put {COLUMN} in --prompt")
	}
	if s.Plain {
		problem := "needs a chat template, and none is in use\nhint: pass --chat-template FILE"
		if s.Messages == "" {
			problem += ", put {COLUMN} in --prompt if it is text"
		}
		refuse(chatColumns, parse.IsFilled, problem)
		return
	}
	if field := s.addExtraColumn(d, systemColumn); field >= 0 {
		d.system = s.Fields.BareTemplate(field)
	}
	if s.Tools == "" {
		d.tools = s.addExtraColumn(d, toolsColumn)
	}
	d.history = s.addExtraColumn(d, historyColumn)
	d.variables = s.addExtraColumn(d, variablesColumn)
	d.documents = s.addExtraColumn(d, documentsColumn)
}

// refuseChatColumns refuses a record that goes without the chat template, if it has a column that needs that.
func (c *converter) refuseChatColumns(what string) error {
	d := c.schema.dialogue
	fields := []int{d.tools, d.history, d.variables, d.documents}
	if d.system != nil {
		fields = append(fields, d.system.Parts[0].Field)
	}
	if at := slices.IndexFunc(fields, c.has); at >= 0 {
		column := []string{toolsColumn, historyColumn, variablesColumn, documentsColumn, systemColumn}[at]
		return c.inField(fields[at], fmt.Errorf("needs a chat template, and %s get none\n"+
			"hint: write the record as messages, or pass --leave-out %s", what, column))
	}
	return nil
}

func isFalse(value *records.Value) bool {
	text := string(bytes.TrimSpace(value.Bytes))
	return strings.EqualFold(text, "false") || text == "0" || text == "0.0"
}

// Normalize puts a record's values in the form that the rest of a build reads: aliases under their usual names,
// Alpaca's input in its instruction, and history and cells that spell messages as lists of messages.
// Doing it again, with the schema of [Schema.AfterCleaning], changes nothing.
func (s *Schema) Normalize(values []records.Value) (err error) {
	d := s.dialogue
	if d == nil {
		return nil
	}
	for _, a := range d.aliases {
		if !parse.IsFilled(&values[a.field]) {
			continue
		}
		if parse.IsFilled(&values[a.usual]) && !bytes.Equal(values[a.usual].Bytes, values[a.field].Bytes) {
			usual, hint := s.Fields[a.usual].Name, "remove one of them"
			if usual == systemColumn || usual == toolsColumn { // only these have a flag
				hint += ", or name the other with --" + usual
			}
			return s.Fields.InField(a.field, fmt.Errorf("differs from %q\nhint: %s", usual, hint))
		}
		values[a.usual], values[a.field] = values[a.field], records.Value{}
	}
	for _, r := range d.refusals {
		if r.applies(&values[r.field]) {
			return s.Fields.InField(r.field, errors.New(r.problem))
		}
	}
	if d.names != nil {
		for _, field := range append([]int{d.messages, d.history}, d.spelled...) {
			if field >= 0 {
				values[field] = d.names.Rename(values[field])
			}
		}
	}
	for _, field := range d.spelled {
		if values[field], err = chat.SpelledMessages(values[field]); err != nil {
			return s.Fields.InField(field, fmt.Errorf("%w\n"+
				"hint: mend the record; if the column is text, name it as '{%s}'",
				err, s.Fields[field].Name))
		}
	}
	if err := s.checkUnnamedPrompts(values); err != nil {
		return err
	}
	if d.history >= 0 {
		if err := normalizeHistory(&values[d.history]); err != nil {
			return s.Fields.InField(d.history, orLeaveOut(err, historyColumn))
		}
	}
	if d.input < 0 || parse.IsBlank(&values[d.input]) {
		return nil
	}
	return s.Fields.InField(d.input, joinInput(&values[d.prompt.Parts[0].Field], &values[d.input]))
}

func normalizeHistory(history *records.Value) (err error) {
	if !parse.IsFilled(history) {
		*history = records.Value{Kind: records.List, Bytes: noMessages}
		return nil
	}
	*history, err = chat.HistoryMessages(history)
	return err
}

var noMessages = []byte("[]")

// joinInput moves Alpaca's input to a new line of its instruction, as LLaMA-Factory and ms-swift do.
func joinInput(instruction, input *records.Value) error {
	if parse.IsAbsent(instruction) { // as in a template of both
		*instruction = records.Value{Kind: records.Text}
	}
	if !slices.Contains(scalarKinds, instruction.Kind) || !slices.Contains(scalarKinds, input.Kind) {
		return orLeaveOut(errors.New("cannot follow the instruction, as they are not both text"), "input")
	}
	if len(instruction.Bytes) == 0 {
		instruction.Bytes = input.Bytes
	} else {
		instruction.Bytes = slices.Concat(instruction.Bytes, []byte("\n"), input.Bytes)
	}
	instruction.Kind, *input = records.Text, records.Value{}
	return nil
}

var scalarKinds = []records.Kind{records.Text, records.Number, records.Bool}

// orLeaveOut gives a hint to an error about an extra column.
func orLeaveOut(err error, column string) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w\nhint: mend the record, or pass --leave-out %s", err, column)
}
