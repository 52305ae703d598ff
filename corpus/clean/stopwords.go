package clean

import (
	"cmp"
	"embed"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

//go:embed stopwords/*.txt
var stopWordLists embed.FS

// languageCode takes a code such as pt or pt-BR, or a language's English name.
func languageCode(name string) string {
	const names = "chinese zh dutch nl english en french fr german de italian it japanese ja korean ko portuguese pt russian ru spanish es"
	name, _, _ = strings.Cut(strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "_", "-"), "-")
	pairs := strings.Fields(names)
	if i := slices.Index(pairs, name); i >= 0 {
		return pairs[i|1]
	}
	return name
}

// readStopWords puts the lists in the step, so that neither a moved file nor a new release changes it.
func (s *Step) readStopWords(folder string) error {
	var lists string
	language, path := s.Options["language"], s.Options["file"]
	if language != "" || path == "" {
		s.Options["language"] = languageCode(cmp.Or(language, "en"))
		list, err := stopWordLists.ReadFile("stopwords/" + s.Options["language"] + ".txt")
		if err != nil {
			return fmt.Errorf("there are no stop words for %q\nhint: choose from de, en, es, fr, it, ja, ko, nl, pt, ru and zh, or give stopwords:file=FILE", language)
		}
		lists = string(list)
	}
	if path != "" {
		if !filepath.IsAbs(path) {
			path = filepath.Join(folder, path)
		}
		list, err := readText(path)
		if err != nil {
			return err
		} else if len(listedWords(list)) == 0 {
			return fmt.Errorf("%s has no words\nhint: write one a line", path)
		}
		lists, s.Options["file"] = lists+"\n"+list, filepath.Base(path)
	}
	words := listedWords(lists)
	if len(words) > MaxWords {
		return fmt.Errorf("%s has over %d words\nhint: check that it is the right file", path, MaxWords)
	}
	s.Words = new(strings.Join(words, "\n"))
	return nil
}

// listedWords reads words or phrases between line ends, commas, semicolons or tabs.
func listedWords(list string) (words []string) {
	for line := range strings.Lines(list) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		for entry := range strings.FieldsFuncSeq(line, func(r rune) bool { return strings.ContainsRune(",;\t，、", r) }) {
			if entry = strings.TrimFunc(entry, func(r rune) bool { return classes().of(r)&wordPart == 0 }); entry != "" {
				words = append(words, string(fold([]byte(entry), new([]byte))))
			}
		}
	}
	slices.Sort(words)
	return slices.Compact(words)
}

// What a list holds of some words.
const (
	listed = 1 << iota
	startsPhrase
)

func compileStopWords(s *settings) func() worker {
	if s.Words == nil {
		s.refuse("file", "a language or a file")
		return nil
	}
	list := sync.OnceValue(func() *wordList {
		t, entries := classes(), newWordList()
		for entry := range strings.SplitSeq(*s.Words, "\n") {
			text := []byte(entry)
			*entries.entryOf(text) |= listed
			for _, end := t.nextWord(text, 0, 0); end < len(text); _, end = t.nextWord(text, end, 0) {
				*entries.entryOf(text[:end]) |= startsPhrase
			}
		}
		return entries
	})
	return func() worker {
		t, entries := classes(), list()
		var scratch []byte
		return worker{edit: func(r *rewriter) {
			text, first := r.text, len(r.out)
			for start, end := t.nextWord(text, 0, 0); start < end; start, end = t.nextWord(text, end, 0) {
				found := false
				for from, to := start, end; from < to; from, to = t.nextWord(text, to, 0) {
					entry := entries.get(foldedKey(text, start, to, &scratch))
					if entry&listed != 0 {
						found, end = true, to
					}
					if entry&startsPhrase == 0 {
						break
					}
				}
				if found && !isPlaceholder(text, start, end) {
					r.removeWord(start, end, first)
				}
			}
		}}
	}
}
