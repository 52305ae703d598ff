package train

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tokenfeed/tokenfeed/tokenizer/internal/pattern"
)

// The models.
const (
	BPE       = "bpe"
	WordPiece = "wordpiece"
	Word      = "word"
	Char      = "char"
)

const (
	defaultVocabSize = 32_000
	maxVocabSize     = 2_000_000
	defaultMemoryMB  = 4096
	// maxMemoryMB keeps the place of every symbol within 32 bits.
	maxMemoryMB = 32_768
)

// Options say what to learn. Zero values stand for the defaults.
type Options struct {
	Model string
	// VocabSize counts every token, the special ones too.
	VocabSize int
	// Merges stops after so many, in place of VocabSize.
	Merges int
	// MinFrequency is the least count of a merged pair, or of a token of Word and Char.
	MinFrequency int64
	// AllPairs lets WordPiece choose among all pairs from the start, and not the common ones first.
	AllPairs bool

	// ByteLevel starts from bytes. It is the default of BPE, unless another option needs characters.
	ByteLevel *bool
	// ByteFallback starts from characters, and spells those outside the alphabet by their bytes.
	ByteFallback bool
	// AlphabetLimit is the most characters to keep.
	AlphabetLimit int
	// InitialAlphabet holds characters to keep, even if the text lacks them.
	InitialAlphabet string

	// Pattern names the family of models whose way to cut words BPE takes.
	Pattern string
	// Normalize is "nfc" or "nfkc".
	Normalize string
	Lowercase bool

	// SpecialTokens get the first ids. Those with well-known names get their roles.
	SpecialTokens []string
	Roles         Roles

	// MemoryMB is about the most that the words may take, with all that is derived from them.
	MemoryMB int
}

// resolved checks the options and fills in their defaults.
func (o Options) resolved() (Options, error) {
	o.Model, o.Normalize = cmp.Or(strings.ToLower(o.Model), BPE), strings.ToLower(o.Normalize)
	choosesAlphabet := o.AlphabetLimit != 0 || o.InitialAlphabet != ""
	askedForBytes := o.ByteLevel != nil && *o.ByteLevel
	for _, rule := range []struct {
		broken        bool
		problem, hint string
	}{
		{!slices.Contains([]string{BPE, WordPiece, Word, Char}, o.Model), fmt.Sprintf("--model cannot be %q", o.Model), "choose from bpe, wordpiece, word, char"},
		{!slices.Contains([]string{"", "nfc", "nfkc"}, o.Normalize), fmt.Sprintf("--normalize cannot be %q", o.Normalize), "choose from nfc, nfkc"},
		{o.Pattern != "" && pattern.Named(o.Pattern) == "", fmt.Sprintf("--pattern cannot be %q", o.Pattern), "choose from gpt2, llama3, qwen3.5, o200k"},
		{o.VocabSize < 0 || o.VocabSize > maxVocabSize, fmt.Sprintf("--vocab-size is %d", o.VocabSize), fmt.Sprintf("give 1 to %d", maxVocabSize)},
		{o.Merges < 0 || o.Merges > maxVocabSize, fmt.Sprintf("--merges is %d", o.Merges), fmt.Sprintf("give 1 to %d", maxVocabSize)},
		{o.MinFrequency < 0, fmt.Sprintf("--min-frequency is %d", o.MinFrequency), "give 1 or more"},
		{o.AlphabetLimit < 0, fmt.Sprintf("--alphabet-limit is %d", o.AlphabetLimit), "give 1 or more"},
		{o.MemoryMB < 0 || o.MemoryMB > maxMemoryMB, fmt.Sprintf("--memory is %d", o.MemoryMB), fmt.Sprintf("give 1 to %d, in MB", maxMemoryMB)},
		{o.Merges != 0 && o.VocabSize != 0, "--merges and --vocab-size both say when to stop", "leave out one of them"},
		{o.Merges != 0 && !o.merges(), "--model " + o.Model + " has no merges", "use --vocab-size"},
		{o.AllPairs && o.Model != WordPiece, "--all-pairs is for --model wordpiece", "leave it out"},
		{o.Pattern != "" && o.Model != BPE, "--pattern is for --model bpe", "leave it out"},
		{askedForBytes && o.Model != BPE, "--byte-level is for --model bpe", "leave it out"},
		{o.ByteFallback && !o.keepsSpaces(), "--byte-fallback is for --model bpe or char", "leave it out"},
		{askedForBytes && o.ByteFallback, "--byte-level has every byte, and so needs no --byte-fallback", "leave out one of them"},
		{askedForBytes && choosesAlphabet, "the alphabet of --byte-level is always the 256 bytes", "use --byte-fallback to choose its characters"},
		{o.Model == Word && choosesAlphabet, "--model word has no alphabet", "leave out --alphabet-limit and --initial-alphabet"},
		{!utf8.ValidString(o.InitialAlphabet), "the initial alphabet is not UTF-8", "save it as UTF-8"},
	} {
		if rule.broken {
			return o, errors.New(rule.problem + "\nhint: " + rule.hint)
		}
	}
	if o.ByteLevel == nil {
		o.ByteFallback = o.ByteFallback || o.Model == BPE && choosesAlphabet
		o.ByteLevel = new(o.Model == BPE && !o.ByteFallback)
	}
	if o.Merges == 0 && o.Model != Char {
		o.VocabSize = cmp.Or(o.VocabSize, defaultVocabSize)
	}
	o.Pattern, o.MemoryMB = cmp.Or(o.Pattern, "gpt2"), cmp.Or(o.MemoryMB, defaultMemoryMB)
	return o, o.resolveSpecial()
}

func (o *Options) merges() bool { return o.Model == BPE || o.Model == WordPiece }

// keepsSpaces is whether white space is part of the tokens, so that they decode to the very text.
func (o *Options) keepsSpaces() bool { return o.Model == BPE || o.Model == Char }
