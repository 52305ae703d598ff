package convert

import (
	"slices"

	"github.com/tokenfeed/tokenfeed/corpus"
	"github.com/tokenfeed/tokenfeed/corpus/internal/pipeline"
	"github.com/tokenfeed/tokenfeed/shards/format"
)

// Meaning describes the converted examples for a manifest, apart from their labels and the recipe.
func (s *Schema) Meaning(found Shape, t *Tally) format.Meaning {
	meaning := format.Meaning{Task: s.EffectiveTask(), Texts: s.textColumns(t), Kept: t.KeptKinds.columns(s.Keep)}
	if s.Vocabulary == nil {
		meaning.Special = specialWithoutTokenizer(s.EOSID, s.PadID)
	} else {
		s.Vocabulary.describe(&meaning)
	}
	switch {
	case found.Pairs:
		s.describePairs(&meaning.Template, t)
	case t.noTemplate > 0:
		meaning.Template = format.Template{CutLeft: meaning.Template.CutLeft}
	}
	return meaning
}

// TokenizerFiles returns the files to store with a dataset, or nil if there is no tokenizer.
func (s *Schema) TokenizerFiles() map[string][]byte {
	if s.Vocabulary == nil {
		return nil
	}
	return s.Vocabulary.Files()
}

// OnlyTextColumn names the first column of an example that is one text, and is otherwise "".
func (s *Schema) OnlyTextColumn() string {
	if s.text == nil || s.pair != nil {
		return ""
	}
	return s.text.Parts[0].Name
}

// UnknownRate returns the share of tokens that are the unknown token, or nil if there is no such token.
func (s *Schema) UnknownRate(t *Tally) *float64 {
	if s.Vocabulary == nil || s.Vocabulary.unknown == nil {
		return nil
	}
	return new(float64(t.unknown) / float64(max(t.tokens, 1)))
}

// HadPackingOrMasks reports whether some stored row was packed, or had a usual mask other than "labels".
func (s *Schema) HadPackingOrMasks(t *Tally) bool {
	return t.packedRows > 0 || t.masks > 1 && s.LossMask == ""
}

// Notes puts the tally in words.
func (s *Schema) Notes(found Shape, t *Tally) (notes []string) {
	note := func(count int64, text string) { notes = append(notes, pipeline.Counted(count, text)...) }
	note(t.Blank, "empty row(s) or repeated header(s) passed over")
	note(t.EmptyTexts, "empty text(s) kept")
	note(t.Replacements,
		"replacement character(s), U+FFFD, in the text: half a surrogate pair, or bytes of another encoding")
	if s.SpecialTokens != corpus.SpecialParsed {
		note(t.SpecialTexts,
			"special token(s) spelled in the text stayed text; --special-tokens parse turns them into their ids")
	}
	note(t.Lists.EmptyMarks, "empty cell(s) in the columns of --label were read as 0")
	note(t.Padding, "padding token(s) dropped by the attention mask")
	note(t.scalarLabels,
		`record(s) have a single value in "labels", which was not used; --label labels takes it as the class`)
	note(t.packedRows, "packed row(s) were cut into their examples; layout=\"pack\" packs them again")
	return slices.Concat(notes,
		s.Templates.Notes(), s.objectiveNotes(t), s.textNotes(t), s.maskNotes(found, t), s.keptNotes(&t.KeptKinds))
}

func (s *Schema) objectiveNotes(t *Tally) (notes []string) {
	if s.Plain && s.Messages == "" {
		notes = append(notes, "no chat template was used: each reply directly follows its prompt, and ends with EOS")
	}
	if s.ChatDate != "" {
		notes = append(notes, "the chat template took the date to be "+s.ChatDate)
	}
	if s.Target != "" && len(s.Vocabulary.after) == 0 {
		notes = append(notes, "the tokenizer puts no token after a text, so nothing marks the end of a target")
	}
	return slices.Concat(notes,
		pipeline.Counted(t.chat.CallsAsText,
			"conversation(s) have tool calls, for which the chat template has no form: each became a reply of JSON"),
		pipeline.Counted(t.chat.ReasoningAsText,
			"conversation(s) have parts of reasoning, for which the chat template has no form: "+
				"they went in <think> tags"),
		pipeline.Counted(t.transcripts,
			"pair(s) are two whole texts, so as in TRL they got no chat template, and end with EOS"),
		pipeline.Counted(t.chat.Closed,
			"conversation(s) end with a reply that the template leaves open: a stop token was added"),
		pipeline.Counted(t.rewritten,
			"pair(s) have a prompt whose last tokens change once a reply follows; as in TRL, "+
				"the reply starts at the change"),
		pipeline.Counted(t.sameReplies, "pair(s) were left out, as both replies have the same tokens"),
		pipeline.Counted(t.tagsLost, "word(s) gave no token, so their tags were not stored"),
	)
}
