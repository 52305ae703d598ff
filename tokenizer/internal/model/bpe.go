package model

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/buger/jsonparser"

	"github.com/tokenfeed/tokenfeed/tokenizer/internal/bytelevel"
	"github.com/tokenfeed/tokenfeed/tokenizer/internal/cache"
	"github.com/tokenfeed/tokenfeed/tokenizer/internal/pattern"
	"github.com/tokenfeed/tokenfeed/tokenizer/internal/spec"
	"github.com/tokenfeed/tokenfeed/tokenizer/internal/ucd"
)

// BPE starts from a symbol for each character, and merges the neighbours with
// the lowest rank until none has one.
type BPE struct {
	*vocabulary
	merges         mergeTable
	prefix, suffix string
	wantsUnknown   bool // without it, a character outside the vocabulary is dropped
	fuseUnknown    bool
	ignoreMerges   bool // a word that is a token is not merged
	fallback       byteTokens
	charIDs        []uint32     // of the characters below U+10000
	byteIDs        *[256]uint32 // set once words come as bytes, not in the byte-level alphabet
	byteOffers     *[256][256]offer
	missesBytes    bool   // some of byteIDs that a text can hold is none
	seams          *seams // nil if a word cannot be merged in parts
}

func parseBPE(o *options) (Model, error) {
	if o.Dropout != 0 {
		return nil, fmt.Errorf("the model has a dropout of %v, which makes its ids random\n"+
			`hint: set "dropout" to null`, o.Dropout)
	}
	v, err := parseVocabulary(o)
	if err != nil {
		return nil, err
	}
	m := &BPE{
		vocabulary: v, suffix: o.Suffix, wantsUnknown: o.UnknownToken != nil, fuseUnknown: o.FuseUnknown,
		ignoreMerges: o.IgnoreMerges, fallback: v.byteTokens(o), charIDs: slices.Repeat([]uint32{none}, 1<<16),
	}
	if o.Prefix != nil {
		m.prefix = *o.Prefix
	}
	for token, id := range v.ids {
		if r, size := utf8.DecodeRuneInString(token); size == len(token) && size > 0 && int(r) < len(m.charIDs) {
			m.charIDs[r] = id
		}
	}
	merges, err := m.parseMerges(o.merges)
	if err != nil {
		return nil, spec.Damaged("the model's merges are malformed: %w", err)
	}
	m.merges = newMergeTable(merges)
	if m.keepsCharacters(merges) {
		m.seams = findSeams(v, false)
	}
	return m, nil
}

func (m *BPE) parseMerges(array []byte) (merges []merge, err error) {
	var joined []byte
	err = eachItem(array, func(item []byte, kind jsonparser.ValueType) (err error) {
		var pair [2][]byte
		if kind != jsonparser.String {
			pair, err = parsePair(item, jsonparser.String)
		} else if item, err = jsonparser.Unescape(item, nil); bytes.HasPrefix(item, []byte("#version")) {
			return nil
		} else {
			pair[0], pair[1], _ = bytes.Cut(item, []byte(" "))
		}
		if err != nil {
			return err
		}
		joined = append(append(joined[:0], pair[0]...), pair[1][min(len(m.prefix), len(pair[1])):]...)
		next := merge{m.find(pair[0], nil), m.find(pair[1], nil), m.find(joined, nil)}
		if next.left == none || next.right == none || next.result == none {
			return fmt.Errorf("%q + %q names a token that the vocab lacks", pair[0], pair[1])
		}
		if merges = append(merges, next); len(merges) >= noRank {
			return fmt.Errorf("there are more than %d", noRank-1)
		}
		return nil
	})
	return merges, err
}

// keepsCharacters reports whether every character has symbols of its own, and
// every merged token is the text that it was merged from.
func (m *BPE) keepsCharacters(merges []merge) bool {
	if m.prefix+m.suffix != "" || m.aliased || m.fallback == nil || slices.Contains(m.fallback, none) {
		return false
	}
	var byteIDs IDSet
	for _, id := range m.fallback {
		byteIDs.Add(id)
	}
	return !slices.ContainsFunc(merges, func(m merge) bool { return byteIDs.Has(m.left) || byteIDs.Has(m.right) })
}

// TakeBytes makes m take words as they are before the byte-level alphabet is
// applied, if it can. It must come before any worker.
func (m *BPE) TakeBytes() bool {
	if m.prefix+m.suffix != "" || m.fallback != nil || m.aliased {
		return false
	}
	m.byteIDs = new([256]uint32)
	for b := range m.byteIDs {
		m.byteIDs[b] = m.charIDs[bytelevel.Char(byte(b))]
		inUTF8 := b != 0xC0 && b != 0xC1 && b <= 0xF4
		m.missesBytes = m.missesBytes || inUTF8 && m.byteIDs[b] == none
	}
	m.byteOffers = new([256][256]offer)
	for left, leftID := range m.byteIDs {
		for right, rightID := range m.byteIDs {
			if leftID != none && rightID != none {
				m.byteOffers[left][right] = m.merges.offer(leftID, rightID)
			}
		}
	}
	m.seams = findSeams(m.vocabulary, true)
	return true
}

// Cuts returns places at which a text can be cut without changing its ids, or
// nil. They hold both before and after its blanks are replaced with mark.
func (m *BPE) Cuts(mark string) *pattern.Cuts {
	if m.seams == nil || m.byteIDs != nil || m.ignoreMerges {
		return nil
	}
	cuts := new(pattern.Cuts)
	for left := range cuts {
		for right := range cuts[left] {
			if utf8.RuneStart(byte(right)) {
				cuts[left][right] = 1
			}
		}
	}
	for _, id := range m.merges.results[:m.merges.count] {
		token := m.tokens[id]
		for i := 1; i < len(token); i++ {
			left, right := token[i-1], token[i]
			orLeft, orRight := left, right
			if strings.HasSuffix(token[:i], mark) {
				orLeft = ' '
			}
			if strings.HasPrefix(token[i:], mark) {
				orRight = ' '
			}
			cuts[left][right], cuts[left][orRight], cuts[orLeft][right], cuts[orLeft][orRight] = 0, 0, 0, 0
		}
	}
	return cuts
}

// NewWorker implements Model.
func (m *BPE) NewWorker(banned IDSet, parts *cache.Cache) Worker {
	return &bpeWorker{BPE: m, merger: merger{table: m.merges, banned: banned}, parts: parts}
}

type bpeWorker struct {
	*BPE
	merger
	symbols        []uint32
	spelled, token []byte
	parts          *cache.Cache
	chars          *[1 << 16]charIDs
}

func (w *bpeWorker) Append(dst []uint32, word []byte) ([]uint32, error) {
	if w.ignoreMerges {
		if id := w.find(w.spelling(word), w.banned); id != none {
			return append(dst, id), nil
		}
	}
	if w.seams == nil || ucd.SkipASCII(word, 0) == len(word) || w.lacksByte(word) {
		return w.appendMerged(dst, word)
	}
	return w.appendParts(dst, word)
}

// spelling returns word as the vocabulary writes it.
func (w *bpeWorker) spelling(word []byte) []byte {
	if w.byteIDs == nil {
		return word
	}
	spelled := bytelevel.Spell(w.spelled[:0], word)
	if cap(spelled) <= keptBuffer {
		w.spelled = spelled
	}
	return spelled
}

func (w *bpeWorker) lacksByte(word []byte) bool {
	return w.missesBytes && slices.ContainsFunc(word, func(b byte) bool { return w.byteIDs[b] == none })
}

func (w *bpeWorker) appendMerged(dst []uint32, word []byte) (_ []uint32, err error) {
	asBytes := w.byteIDs != nil && !w.lacksByte(word)
	if asBytes && len(word) <= fewSymbols {
		return w.mergeBytes(dst, word, w.byteIDs, w.byteOffers), nil
	}
	symbols := slices.Grow(w.symbols[:0], len(word))
	if asBytes {
		symbols, _ = byteTokens(w.byteIDs[:]).spell(symbols, word)
	} else if symbols, err = w.appendSymbols(symbols, w.spelling(word)); err != nil {
		return dst, err
	}
	if cap(symbols) <= keptBuffer {
		w.symbols = symbols
	}
	return w.merge(dst, symbols), nil
}

// appendSymbols appends what merging starts from. As in tokenizers, an unknown
// token waits for the next known character, so fallback bytes can overtake it.
func (w *bpeWorker) appendSymbols(dst []uint32, word []byte) ([]uint32, error) {
	waiting := false
	for start := 0; start < len(word); {
		r, end := ucd.Decode(word, start)
		token, id := word[start:end], none
		if w.prefix == "" && w.suffix == "" && int(r) < len(w.charIDs) {
			id = w.charIDs[r]
		} else {
			token = w.affixed(token, start == 0, end == len(word))
			id = w.find(token, nil)
		}
		start = end
		if id != none {
			if waiting {
				dst, waiting = append(dst, w.unknown), false
			}
			dst = append(dst, id)
			continue
		}
		var spelled bool
		if dst, spelled = w.fallback.spell(dst, token); spelled || !w.wantsUnknown {
			continue
		}
		if w.unknown == none {
			return w.appendUnknown(dst, token)
		}
		if waiting && !w.fuseUnknown {
			dst = append(dst, w.unknown)
		}
		waiting = true
	}
	if waiting {
		dst = append(dst, w.unknown)
	}
	return dst, nil
}

func (w *bpeWorker) affixed(char []byte, first, last bool) []byte {
	if w.token = w.token[:0]; !first {
		w.token = append(w.token, w.prefix...)
	}
	if w.token = append(w.token, char...); last {
		w.token = append(w.token, w.suffix...)
	}
	return w.token
}
