package pattern

import (
	"bytes"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"

	"github.com/tokenfeed/tokenfeed/tokenizer/internal/spec"
)

// An expression can take exponential time. It gets matchTime to find each
// match, and matchTime plus timePerByte for all the matches of one text.
const (
	matchTime   = 10 * time.Second
	timePerByte = 2 * time.Microsecond
)

type regex struct {
	source string
	engine *regexp2.Regexp
}

func compileRegex(source string) (Pattern, error) {
	refuse := func(err error) error {
		return fmt.Errorf("the pattern %q is not supported: %w\n%s", source, err, spec.TokenizeElsewhere)
	}
	translated, err := translate(source)
	if err != nil {
		return nil, refuse(err)
	}
	if translated.set != nil && translated.least > 0 {
		return Run(translated.set, translated.least, translated.most), nil
	}
	engine, err := regexp2.Compile(translated.expr)
	if err != nil {
		return nil, refuse(errors.New("it is malformed")) // the error would quote the translation
	}
	engine.MatchTimeout = matchTime
	return &regex{source, engine}, nil
}

// Find returns all matches at once, since the engine needs the text as runes.
func (p *regex) Find(dst []Span, text []byte, _ int) ([]Span, int, error) {
	chars := bytes.Runes(text)
	char, offset := 0, 0
	byteOffset := func(to int) int {
		for ; char < to; char++ {
			offset += utf8.RuneLen(chars[char])
		}
		return offset
	}
	limit := p.engine.MatchTimeout + time.Duration(len(text))*timePerByte
	began, late, lastEnd := time.Now(), false, -1
	err := p.engine.FindRunesMatches(chars, 0, func(m regexp2.MatchView) bool {
		start, length, _ := m.GroupRange(0)
		if length > 0 || start != lastEnd { // Oniguruma skips an empty match right after another
			dst = append(dst, span(byteOffset(start), byteOffset(start+length)))
		}
		lastEnd = start + length
		late = time.Since(began) > limit
		return !late
	})
	if err != nil || late { // the engine's error would quote the whole text
		return nil, 0, fmt.Errorf("the tokenizer's pattern %q ran out of time or memory on a text of %d bytes\n"+
			"hint: leave this text out, or use a pattern that backtracks less", p.source, len(text))
	}
	return dst, len(text), nil
}
