package tokenizer

import (
	"slices"

	"github.com/tokenfeed/tokenfeed/tokenizer/internal/model"
	"github.com/tokenfeed/tokenfeed/tokenizer/internal/normalize"
	"github.com/tokenfeed/tokenfeed/tokenizer/internal/pattern"
	"github.com/tokenfeed/tokenfeed/tokenizer/internal/split"
)

// A stage cuts a text, rewrites it, or takes the added tokens out of it.
type stage struct {
	split.Step
	added *matcher
}

// A plan is the stages that lead from a document to the model's words.
type plan struct {
	stages []stage
	// cached is the cut whose pieces are looked up in the word cache, or -1.
	cached int
	// usesLead is whether some stage asks where the document starts.
	usesLead bool
}

func newPlan(normalizers []normalize.Normalizer, steps []split.Step, added *addedTokens, m model.Model) *plan {
	p := &plan{cached: -1}
	if added.raw != nil {
		p.stages = append(p.stages, stage{added: added.raw})
	}
	for _, n := range normalizers {
		p.stages = append(p.stages, stage{Step: split.Step{Rewrite: n}})
	}
	if added.normalized != nil {
		p.stages = append(p.stages, stage{added: added.normalized})
	}
	for _, step := range steps {
		p.stages = append(p.stages, stage{Step: step})
	}
	if bpe, ok := m.(*model.BPE); ok {
		if _, spellsBytes := p.last().Rewrite.(normalize.ByteLevel); spellsBytes && bpe.TakeBytes() {
			p.stages = p.stages[:len(p.stages)-1]
		} else if !slices.ContainsFunc(p.stages, stage.makesWords) {
			p.cutAtMarks(bpe)
		}
	}
	// The ids of a cached word must not depend on where it stands.
	for i, s := range p.stages {
		switch {
		case s.OnlyFirst:
			p.cached, p.usesLead = -1, true
		case s.Cut != nil && (p.cached < 0 || !p.stages[p.cached].makesWords()):
			p.cached = i
		}
	}
	return p
}

func (s stage) makesWords() bool { return s.Cut != nil && s.Cut.MakesWords }

func (p *plan) last() stage {
	if len(p.stages) == 0 {
		return stage{}
	}
	return p.stages[len(p.stages)-1]
}

const blank = pattern.Literal(" ")

func (s stage) marksBlanks() bool {
	replace, ok := s.Rewrite.(normalize.Replace)
	return ok && replace.Pattern == blank && replace.Content == model.Mark
}

// cutAtMarks gives words to the cache where, as in Llama 2 and Gemma, the model
// would get whole documents with their blanks turned into marks.
func (p *plan) cutAtMarks(bpe *model.BPE) {
	marking := slices.IndexFunc(p.stages, stage.marksBlanks)
	if marking < 0 {
		return
	}
	rest := slices.DeleteFunc(slices.Clone(p.stages[marking+1:]), func(s stage) bool {
		return s.Cut != nil && s.Cut.OnlyAt(blank)
	})
	cuts := bpe.Cuts()
	if cuts == nil || slices.ContainsFunc(rest, func(s stage) bool { return s.Rewrite != nil }) {
		return
	}
	cut := stage{Step: split.Step{Cut: split.Words(cuts)}}
	if len(rest) == 0 {
		p.stages = append(p.stages[:marking], cut, p.stages[marking])
	} else {
		p.stages = append(append(p.stages[:marking+1], rest...), cut)
	}
}
