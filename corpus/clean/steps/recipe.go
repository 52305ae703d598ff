// Package steps repairs, normalises, filters and deduplicates text.
//
// A [Recipe] lists steps, and holds all that they need. It compiles to a
// [Program], of which each goroutine takes a [Cleaner]. Steps that need the
// whole corpus cut a recipe into stages: the caller keeps a stage's documents,
// and feeds them to the next once an [Index] or a [Census] has seen them all.
package steps

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on recipes.
const (
	MaxSteps = 256
	// MaxWords bounds a step's list of words.
	MaxWords = 2_000_000

	maxFileBytes = 64 << 20
)

// A Recipe is steps, in order.
type Recipe []Step

// A Step has every option spelled out, so that it means the same if a default changes.
type Step struct {
	Name    string            `json:"step"`
	Options map[string]string `json:"options,omitempty"`
	// Words has one entry a line: the stop words, or those that are not rare.
	Words *string `json:"words,omitempty"`
}

// String gives the step as it is typed, without the options that have their default.
func (s Step) String() string {
	var given []string
	if k := findKind(s.Name); k != nil {
		for _, o := range k.options {
			if value := s.Options[o.name]; value != o.usual {
				given = append(given, o.name+"="+value)
			}
		}
	}
	return strings.TrimSuffix(s.Name+":"+strings.Join(given, ","), ":")
}

// NeedsCorpus names the first step whose result depends on other documents, or returns "".
func (r Recipe) NeedsCorpus() string {
	for _, s := range r {
		if s.needsCorpus() {
			return s.Name
		}
	}
	return ""
}

// Deduplicates reports whether a step compares documents.
func (r Recipe) Deduplicates() bool {
	return slices.ContainsFunc(r, func(s Step) bool { return s.Name == exactStep || s.Name == nearStep })
}

func (s Step) needsCorpus() bool { return s.Name == exactStep || s.Name == nearStep || s.learns() }

func (s Step) learns() bool { return s.Name == rareStep && s.Words == nil }

// WithWordsOf returns the recipe as it would be if it learned what another has.
func (r Recipe) WithWordsOf(learned Recipe) Recipe {
	r = slices.Clone(r)
	for i := range min(len(r), len(learned)) {
		if r[i].learns() {
			r[i].Words = learned[i].Words
		}
	}
	return r
}

// Parse reads steps such as "html,length:min=5,unit=words". Files that they
// name are read now, from folder if their path is relative.
func Parse(text, folder string) (recipe Recipe, err error) {
	for rest := strings.TrimLeft(text, " \t"); ; rest = strings.TrimLeft(rest[1:], " \t") {
		name := leadingName(rest)
		rest = rest[len(name):]
		var steps Recipe
		if preset := findPreset(name); preset != "" {
			steps, err = Parse(preset, "")
		} else {
			steps = make(Recipe, 1)
			steps[0], rest, err = parseStep(plainName(name), rest, folder)
		}
		if err != nil {
			return nil, err
		}
		if recipe, rest = append(recipe, steps...), strings.TrimSpace(rest); rest == "" {
			return recipe, nil
		} else if rest[0] != ',' {
			return nil, fmt.Errorf("%q cannot be followed by %q\nhint: put a comma between steps; a preset takes no options, "+
				"so write out its steps, which \"tokenfeed clean --help\" lists", name, rest)
		}
	}
}

func leadingName(text string) string {
	if end := strings.IndexAny(text, ":=, \t"); end >= 0 {
		return text[:end]
	}
	return text
}

func parseStep(name, rest, folder string) (s Step, after string, err error) {
	k := findKind(name)
	if k == nil {
		return s, "", unknownStep(name)
	}
	s.Name, s.Options = name, map[string]string{}
	more := strings.HasPrefix(rest, ":") || strings.HasPrefix(rest, "=")
	for ; more; more = rest != "" && (k.startsWithOption(rest[1:]) || startsWithStranger(rest[1:])) {
		if rest = rest[1:]; len(k.options) == 0 {
			return s, "", fmt.Errorf("the step %s takes no options\nhint: leave out %q", name, rest)
		}
		key := k.options[0].name
		if k.startsWithOption(rest) {
			key, rest, _ = strings.Cut(strings.TrimLeft(rest, " "), "=")
		} else if name != replaceStep && startsWithStranger(rest) {
			return s, "", k.noSuchOption(leadingName(strings.TrimLeft(rest, " ")))
		}
		if _, repeated := s.Options[key]; repeated {
			return s, "", fmt.Errorf("the step %s has %s twice\nhint: give it once, or repeat the step", name, key)
		}
		end := k.valueEnd(rest)
		if s.Options[key], rest = rest[:end], rest[end:]; key == "with" {
			s.Options[key] = unquoteBlank(s.Options[key])
		}
	}
	for _, o := range k.options {
		if _, given := s.Options[o.name]; !given {
			s.Options[o.name] = o.usual
		}
	}
	if name == stopStep {
		if err := s.readStopWords(folder); err != nil {
			return s, "", err
		}
	}
	_, err = compileStep(s)
	return s, rest, err
}

// unquoteBlank lets with=" " be a space, which editors strip from a line's end. Other quotes are text.
func unquoteBlank(value string) string {
	if quotes := strings.ReplaceAll(value, " ", ""); (quotes == `""` || quotes == "''") && value == strings.TrimSpace(value) {
		return value[1 : len(value)-1]
	}
	return value
}

func (k *kind) startsWithOption(text string) bool {
	key, _, found := strings.Cut(strings.TrimLeft(text, " "), "=")
	return found && slices.ContainsFunc(k.options, func(o option) bool { return o.name == key })
}

// startsWithStranger reports whether text starts with "name=", where name is no step.
func startsWithStranger(text string) bool {
	text = strings.TrimLeft(text, " ")
	name := leadingName(text)
	return name != "" && strings.HasPrefix(text[len(name):], "=") && findKind(plainName(name)) == nil
}

func (k *kind) noSuchOption(name string) error {
	return fmt.Errorf("the step %s has no option %q\nhint: it has%s", k.name, name, cmp.Or(k.usage(" ", ""), " none"))
}

func plainName(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "-")) }

// valueEnd lets a value hold commas, unless an option or a step follows one that has no backslash.
// Except after a pattern, any name is taken for a step, so that a misspelt one is refused.
func (k *kind) valueEnd(text string) int {
	for i := 0; i < len(text); i++ {
		if strings.HasPrefix(text[i:], `\,`) || strings.HasPrefix(text[i:], `\\`) {
			i++
			continue
		} else if text[i] != ',' {
			continue
		}
		next := leadingName(strings.TrimLeft(text[i+1:], " "))
		if k.startsWithOption(text[i+1:]) || findKind(plainName(next)) != nil || findPreset(next) != "" || k.name != replaceStep && next != "" && i > 0 {
			return i
		}
	}
	return len(text)
}

// ReadRecipe reads a file with steps on each line, and comments that start with #.
func ReadRecipe(path string) (recipe Recipe, err error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	for i, written := range strings.Split(text, "\n") {
		line := strings.TrimSpace(written)
		if line == "" || line[0] == '#' {
			continue
		} else if strings.HasSuffix(line, "with=") { // the spaces are its value
			line = strings.TrimLeft(written, " \t")
		}
		if strings.ContainsAny(line[:1], "[{-") {
			return nil, fmt.Errorf("%s, line %d: a recipe is not JSON or YAML\nhint: write one step a line, as for --clean", path, i+1)
		}
		steps, err := Parse(line, filepath.Dir(path))
		if err != nil {
			return nil, fmt.Errorf("%s, line %d: %w", path, i+1, err)
		}
		recipe = append(recipe, steps...)
	}
	if len(recipe) == 0 {
		return nil, fmt.Errorf("%s has no steps\nhint: write one step a line, as for --clean", path)
	}
	return recipe, nil
}

func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("%w\nhint: check the path", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	switch {
	case err != nil:
		return "", fmt.Errorf("%w\nhint: name a file of text", err)
	case len(data) > maxFileBytes:
		return "", fmt.Errorf("%s is over the limit of %d MiB\nhint: check that it is the right file", path, maxFileBytes>>20)
	case !utf8.Valid(data):
		return "", fmt.Errorf("%s is not UTF-8\nhint: save it as UTF-8", path)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), nil
}

func compileStep(s Step) (start func() worker, err error) {
	k := findKind(s.Name)
	if k == nil {
		return nil, unknownStep(s.Name)
	}
	for _, key := range slices.Sorted(maps.Keys(s.Options)) {
		if !k.startsWithOption(key + "=") {
			return nil, k.noSuchOption(key)
		} else if !utf8.ValidString(s.Options[key]) {
			return nil, errors.New("the step " + s.Name + " has an option that is not UTF-8\nhint: check the terminal's encoding")
		}
	}
	o := &settings{Step: s, kind: k}
	start = k.compile(o)
	return start, o.err
}
