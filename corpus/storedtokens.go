package corpus

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tokenfeed/tokenfeed/corpus/records"
	"github.com/tokenfeed/tokenfeed/shards"
)

// ignoredLabel is what Hugging Face stores for a token that is not to be predicted.
const ignoredLabel = -100

// storedTokens reads examples that are already ids. An index of -1 is a field that is not read.
type storedTokens struct {
	ids, attention, labels, typeIDs int
	largest                         int64
	// siblings are fields beside nested ids, each with the top-level field whose place it takes.
	siblings [][2]int
}

func (p *plan) planStoredTokens() *storedTokens {
	s := &storedTokens{ids: p.addField(records.Field{Name: p.Tokens, Plain: true}), labels: -1, largest: shards.MaxID}
	beside := func(given, usual string) int {
		if given == noField {
			return -1
		}
		field := p.addField(records.Field{Name: cmp.Or(given, usual), Optional: given == ""})
		if parent := p.Tokens[:strings.LastIndexByte(p.Tokens, '.')+1]; given == "" && parent != "" {
			s.siblings = append(s.siblings, [2]int{p.addField(records.Field{Name: parent + usual, Optional: true}), field})
		}
		return field
	}
	s.attention, s.typeIDs = beside(p.AttentionMask, "attention_mask"), beside("", "token_type_ids")
	if p.task() == shards.TaskLM && (p.LossMask != "" || p.Tokens != "labels") {
		s.labels = beside(p.LossMask, "labels")
	}
	if p.vocabulary != nil {
		s.largest = int64(p.vocabulary.Size()) - 1
	}
	return s
}

// addStoredTokens appends a record's ids without their padding, and their loss mask.
func (c *converter) addStoredTokens(e *entry) error {
	s, b := c.plan.stored, c.batch
	for _, pair := range s.siblings {
		if sibling := c.record.Values[pair[0]]; sibling.Kind != records.Missing {
			c.record.Values[pair[1]] = sibling
		}
	}
	ids, err := c.ints(s.ids, &c.ids)
	if err != nil {
		return err
	}
	start, end, err := c.unpadded(len(ids))
	if err != nil {
		return err
	}
	first := len(b.tokens)
	b.tokens = slices.Grow(b.tokens, end-start)[:first+end-start]
	tokens := b.tokens[first:]
	for i, id := range ids[start:end] {
		if uint64(id) > uint64(s.largest) {
			return c.badID(id)
		}
		tokens[i] = uint32(id)
	}
	if s.labels >= 0 {
		if e.masked, err = c.addLossMask(ids, start, end); err != nil {
			return err
		}
	}
	b.tally.padding += int64(len(ids) - len(tokens))
	if v := c.plan.vocabulary; v != nil && !v.frames(tokens) {
		b.tally.unframed++
	}
	// One example of each batch is enough to notice pairs.
	if len(b.examples) == 0 {
		if types, _ := c.record.Values[s.typeIDs].AppendInts(c.beside[:0]); slices.Contains(types, 1) {
			b.tally.typeIDs++
		}
	}
	return nil
}

func (c *converter) badID(id int64) error {
	switch name := c.plan.Tokens; {
	case id < 0:
		return fmt.Errorf("%q holds the negative id %d\nhint: ids start at 0; if it is padding, store an attention_mask beside it", name, id)
	case c.plan.vocabulary != nil:
		return fmt.Errorf("%q holds the id %d, which is too large: the tokenizer's go up to %d\nhint: pass the tokenizer that made these ids",
			name, id, c.plan.stored.largest)
	default:
		return fmt.Errorf("%q holds the id %d, which is too large: ids go up to %d\nhint: check that the column holds token ids", name, id, shards.MaxID)
	}
}

// ints returns a field's list, which lies in the record or in scratch.
func (c *converter) ints(field int, scratch *[]int64) ([]int64, error) {
	value := &c.record.Values[field]
	if value.Kind == records.Ints {
		return value.Ints, nil
	}
	var err error
	if *scratch, err = value.AppendInts((*scratch)[:0]); err != nil {
		return nil, fmt.Errorf("%q %w\nhint: the column must hold lists such as [15, 2, 7]", c.plan.fields[field].Name, err)
	}
	return *scratch, nil
}

// intsBeside returns a list that has one value for each id.
func (c *converter) intsBeside(field, length int, flag string) ([]int64, error) {
	values, err := c.ints(field, &c.beside)
	if err == nil && len(values) != length {
		err = fmt.Errorf("%q has %d values for %d ids\nhint: mend the record, or pass %s none to ignore the column",
			c.plan.fields[field].Name, len(values), length, flag)
	}
	return values, err
}

// unpadded returns the range of ids that the attention mask keeps.
func (c *converter) unpadded(length int) (start, end int, err error) {
	field := c.plan.stored.attention
	if field < 0 || c.record.Values[field].Kind == records.Missing {
		return 0, length, nil
	}
	mask, err := c.intsBeside(field, length, "--attention-mask")
	if err != nil {
		return 0, 0, err
	}
	for end = length; end > 0 && mask[end-1] == 0; {
		end--
	}
	for start < end && mask[start] == 0 {
		start++
	}
	for _, value := range mask[start:end] {
		if value != 1 {
			return 0, 0, fmt.Errorf("%q has a %d among its ones, so it does not just mark padding\nhint: pass --attention-mask none to keep every id",
				c.plan.fields[field].Name, value)
		}
	}
	return start, end, nil
}

func (c *converter) addLossMask(ids []int64, start, end int) (masked bool, err error) {
	b, field := c.batch, c.plan.stored.labels
	first := len(b.lossMask)
	b.lossMask = slices.Grow(b.lossMask, end-start)[:first+end-start]
	mask := b.lossMask[first:]
	for i := range mask {
		mask[i] = 1
	}
	switch value := &c.record.Values[field]; {
	case value.Kind == records.Missing:
		return false, nil
	case c.plan.LossMask == "" && (value.Kind == records.Number || value.Kind == records.Bool ||
		value.Kind == records.Text && !bytes.ContainsAny(value.Bytes, "[ ,")):
		b.tally.scalarLabels++
		return false, nil
	}
	labels, err := c.intsBeside(field, len(ids), "--loss-mask")
	if err != nil {
		return false, err
	}
	for i := start; i < end; i++ {
		if labels[i] == ignoredLabel {
			mask[i-start], masked = 0, true
		} else if labels[i] != ids[i] {
			return false, fmt.Errorf("%q has %d beside the id %d, where a loss mask has that id or -100\n"+
				"hint: labels must not be shifted; pass --loss-mask none to ignore the column", c.plan.fields[field].Name, labels[i], ids[i])
		}
	}
	return masked, nil
}
