package clean

import (
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/aaaton/golem/v4/dicts/en"
	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/dutch"
	"github.com/blevesearch/snowballstem/english"
	"github.com/blevesearch/snowballstem/french"
	"github.com/blevesearch/snowballstem/german"
	"github.com/blevesearch/snowballstem/italian"
	"github.com/blevesearch/snowballstem/portuguese"
	"github.com/blevesearch/snowballstem/russian"
	"github.com/blevesearch/snowballstem/spanish"
)

func compileStems(s *settings) func() worker {
	stem := map[string]func(*snowballstem.Env) bool{
		"de": german.Stem, "en": english.Stem, "es": spanish.Stem, "fr": french.Stem,
		"it": italian.Stem, "nl": dutch.Stem, "pt": portuguese.Stem, "ru": russian.Stem,
	}[languageCode(s.Options["language"])]
	if stem == nil {
		s.refuse("language", "one of de, en, es, fr, it, nl, pt, ru")
	}
	return startWordEditor(func(word string) string {
		env := snowballstem.NewEnv(string(fold([]byte(word), new([]byte))))
		stem(env)
		return env.Current()
	})
}

// lemmas maps inflected forms to their lemma. Each line of the dictionary is a lemma and its forms.
var lemmas = sync.OnceValue(func() map[string]string {
	dictionary, _ := en.New().GetResource() // a constant, which the tests decode
	found := make(map[string]string, 50_000)
	var headwords []string
	for line := range strings.Lines(string(dictionary)) {
		words := strings.Split(strings.TrimSpace(line), "\t")
		// It has "1" as the lemma of "first".
		if !isASCIILetter(line[0]) {
			continue
		}
		headwords = append(headwords, words[0])
		for _, form := range words[1:] {
			if found[form] == "" {
				found[form] = words[0]
			}
		}
	}
	// With no part of speech to go by, "ground" and "wedding" are safer as they are.
	for _, word := range headwords {
		delete(found, word)
	}
	return found
})

func compileLemmas(*settings) func() worker {
	return startWordEditor(func(word string) string {
		lemma := lemmas()[string(fold([]byte(word), new([]byte)))]
		first, size := utf8.DecodeRuneInString(word)
		switch {
		case lemma == "", strings.ContainsFunc(word[size:], unicode.IsUpper): // AIDS is no form of aid
			return word
		case unicode.IsUpper(first):
			first, size = utf8.DecodeRuneInString(lemma)
			return string(unicode.ToUpper(first)) + lemma[size:]
		}
		return lemma
	})
}
