package convert

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tokenfeed/tokenfeed/corpus"
	"github.com/tokenfeed/tokenfeed/corpus/internal/parse"
	"github.com/tokenfeed/tokenfeed/corpus/internal/pipeline"
	"github.com/tokenfeed/tokenfeed/corpus/records"
	"github.com/tokenfeed/tokenfeed/shards/format"
)

// A namedText is one of --texts.
type namedText struct {
	name     string
	template *parse.Template
	cells    *cellKinds
}

var givenName = regexp.MustCompile(`(?s)^\s*([\pL\pN_]+)=(.+)$`)

// planTexts reads each of --texts: a column or a template, perhaps after "NAME=". Its first column names it otherwise.
func (s *Schema) planTexts() (texts []namedText, _ error) {
	if count := len(s.Texts); count < 2 || count > format.MaxTextColumns {
		return nil, fmt.Errorf("--texts names %d columns, and takes 2 to %d\n"+
			"hint: separate them with commas, as in --texts query,positive; for one text use --text",
			count, format.MaxTextColumns)
	}
	for i, spec := range s.Texts {
		var name string
		if parts := givenName.FindStringSubmatch(spec); parts != nil {
			name, spec = parts[1], parts[2]
		}
		isTemplate := strings.ContainsAny(spec, "{}")
		if !isTemplate {
			spec = strings.TrimSpace(spec)
		}
		mayBeRest := i > 0 && strings.HasPrefix(s.Texts[i], " ") && strings.Contains(s.Texts[i-1], "}")
		if spec == "" || name == "" && mayBeRest {
			return nil, fmt.Errorf("--texts has %q, which is empty or may be the rest of a template\n"+
				"hint: put no space after a comma, and a template with a comma in double quotes, "+
				"as in --texts 'query,\"passage={title}, {body}\"'", s.Texts[i])
		}
		t, err := s.Fields.AddTemplate(spec, func(name string) records.Field {
			return records.Field{Name: name, Nested: true}
		})
		if err != nil {
			return nil, err
		}
		t.TextOnly, s.Templates = !isTemplate, append(s.Templates, t)
		if name == "" {
			name = t.Parts[0].Name
		}
		if slices.ContainsFunc(texts, func(other namedText) bool { return other.name == name }) {
			return nil, fmt.Errorf("two of --texts have the name %q\n"+
				"hint: give one of them another name, as in --texts %[1]s,other=%[1]s", name)
		}
		texts = append(texts, namedText{name, t, new(cellKinds)})
	}
	return texts, nil
}

// Prompts has, by the name of each of a recipe's texts, the words that its template puts first.
func Prompts(recipe *corpus.Recipe) map[string]string {
	s := Schema{Options: &corpus.Options{Recipe: *recipe}}
	texts, _ := s.planTexts() // it gives none for a recipe of another task
	prompts := map[string]string{}
	for _, text := range texts {
		prompts[text.name] = text.template.Lead()
	}
	return prompts
}

func (s *Schema) textColumns(t *Tally) (columns []format.TextColumn) {
	for i, text := range s.texts {
		columns = append(columns, format.TextColumn{Name: text.name, List: t.ListedTexts&(1<<i) != 0})
	}
	return columns
}

// addTexts appends each text in the tokenizer's template. The first chooses the split, so that one query
// is never on both sides.
func (c *converter) addTexts() (key []byte, _ error) {
	b, first := c.batch, len(c.batch.Texts)
	var listed uint64
	for column, text := range c.schema.texts {
		inColumn := len(b.Texts)
		isList, err := text.each(b.Source, c.record.Values, &c.pair, func(whole, own []byte) error {
			if len(b.Texts) == first {
				c.text = append(c.text[:0], own...)
			}
			return c.addOneText(text.name, whole, own)
		})
		if err != nil {
			return nil, err
		}
		if isList {
			listed |= 1 << column
			c.dropRepeats(first, inColumn)
		}
		last := &b.Texts[len(b.Texts)-1]
		*last = format.NewTextEntry(last.Length(), last.Hash(), true)
	}
	b.Tally.ListedTexts |= listed
	return c.text, nil
}

// addOneText hashes the ids of own, so that a prompt such as "query: " does not hide a duplicate.
func (c *converter) addOneText(name string, whole, own []byte) (err error) {
	b, v := c.batch, c.schema.Vocabulary
	start, specials := len(b.Tokens), c.encoder.SpecialTexts()
	b.Tokens = append(b.Tokens, v.before...)
	if err := c.encodeOpened(whole); err != nil {
		return err
	}
	c.closeText(start, specials)
	length, ids := len(b.Tokens)-start, b.Tokens[start+len(v.before):len(b.Tokens)-len(v.after)]
	switch {
	case length == 0:
		return fmt.Errorf("the text %q gives no token\nhint: mend or remove the record", name)
	case length > format.MaxTextTokens:
		return fmt.Errorf("the text %q has %d tokens, over the limit of %d\nhint: shorten it",
			name, length, format.MaxTextTokens)
	case len(own) != len(whole):
		c.prompt, err = c.encoder.Append(c.prompt[:0], own)
		ids = c.prompt
	}
	b.Texts = append(b.Texts, format.NewTextEntry(length, format.HashText(ids), false))
	return err
}

// dropRepeats removes from the list that starts at a text those that the example, which starts at first, already has.
// A negative that is also the positive would teach the opposite. The list keeps at least one.
func (c *converter) dropRepeats(first, list int) {
	b := c.batch
	if c.seen == nil {
		c.seen = map[uint64]bool{}
	}
	defer clear(c.seen)
	for _, entry := range b.Texts[first:list] {
		c.seen[entry.Hash()] = true
	}
	from := len(b.Tokens)
	for _, entry := range b.Texts[list:] {
		from -= entry.Length()
	}
	tokens, kept := b.Tokens[:from], b.Texts[:list]
	for i, entry := range b.Texts[list:] {
		wouldBeEmpty := len(kept) == list && list+i == len(b.Texts)-1
		if !c.seen[entry.Hash()] || wouldBeEmpty {
			tokens, kept = append(tokens, b.Tokens[from:from+entry.Length()]...), append(kept, entry)
		}
		c.seen[entry.Hash()] = true
		from += entry.Length()
	}
	b.Tally.repeatedTexts += int64(len(b.Texts) - len(kept))
	b.Tokens, b.Texts = tokens, kept
}

func (s *Schema) textNotes(t *Tally) (notes []string) {
	for _, column := range s.textColumns(t) {
		if column.List {
			notes = append(notes, fmt.Sprintf("%q holds lists of texts, from which a loader draws anew in each epoch",
				column.Name))
		}
	}
	return append(notes,
		pipeline.Counted(t.repeatedTexts, "text(s) in lists were left out, as their example has them already")...)
}
