package convert

import (
	"encoding/json"

	"github.com/tokenfeed/tokenfeed/corpus/chat"
	"github.com/tokenfeed/tokenfeed/corpus/internal/labels"
)

// A Tally counts what converters meet.
type Tally struct {
	Blank, EmptyTexts, Replacements, SpecialTexts int64
	tokens, unknown, Padding                      int64
	noTemplate                                    int64 // stored examples that lack the tokenizer's template
	noPairTemplate                                int64 // likewise, that for pairs
	scalarLabels                                  int64 // records whose "labels" was not used
	packedRows                                    int64
	masks                                         uint64 // a bit for each stored mask that some record has
	KeptKinds                                     KeptKinds
	ListedTexts                                   uint64 // a bit for each of --texts that some record has a list in
	repeatedTexts                                 int64
	Lists                                         labels.ListCounts
	objectiveTally
}

// An objectiveTally counts records, apart from tagsLost, which counts words.
type objectiveTally struct {
	chat                   chat.Counts
	rewritten, sameReplies int64
	transcripts, tagsLost  int64
}

// sums lists the counts that add up.
func (t *Tally) sums() [20]*int64 {
	return [...]*int64{
		&t.Blank, &t.EmptyTexts, &t.Replacements, &t.SpecialTexts, &t.tokens, &t.unknown, &t.Padding, &t.noTemplate,
		&t.scalarLabels, &t.noPairTemplate, &t.packedRows, &t.Lists.MarkPairs, &t.Lists.ClassLists,
		&t.rewritten, &t.sameReplies, &t.tagsLost, &t.Lists.Marked, &t.Lists.EmptyMarks, &t.transcripts,
		&t.repeatedTexts,
	}
}

// Add takes in the counts of another batch or part.
func (t *Tally) Add(other Tally) {
	more := other.sums()
	for i, sum := range t.sums() {
		*sum += *more[i]
	}
	t.Lists.HotWidth = max(t.Lists.HotWidth, other.Lists.HotWidth)
	t.masks |= other.masks
	t.ListedTexts |= other.ListedTexts
	t.KeptKinds.add(other.KeptKinds)
	t.chat.Add(other.chat)
}

func (t *Tally) addChat(counts chat.Counts) {
	t.chat.Add(counts)
	t.SpecialTexts += counts.SpecialTexts
	t.Replacements += counts.Replacements
}

// stored points at all that a part keeps of its tally.
func (t *Tally) stored() *[]any {
	sums := t.sums()
	return &[]any{&sums, &t.Lists.HotWidth, &t.masks, &t.KeptKinds, &t.chat, &t.ListedTexts}
}

// MarshalJSON writes the list that a part stores. Its order is part of that format.
func (t *Tally) MarshalJSON() ([]byte, error) { return json.Marshal(t.stored()) }

// UnmarshalJSON reads what MarshalJSON wrote.
func (t *Tally) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, t.stored()) }

// WithoutTemplate counts the stored examples that lack the tokenizer's opening or closing tokens.
func (t *Tally) WithoutTemplate(s Shape) int64 {
	if s.Pairs {
		return t.noPairTemplate
	}
	return t.noTemplate
}

// UnusedColumns names the columns that were read beside stored ids, but never held a loss mask.
func (t *Tally) UnusedColumns() []string {
	if t.scalarLabels > 0 && t.masks&1 == 0 {
		return []string{labelsColumn}
	}
	return nil
}
