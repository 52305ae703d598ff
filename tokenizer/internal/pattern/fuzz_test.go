package pattern

import (
	"slices"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

// FuzzTranslation wants matches in order and between characters, and the same from a run as from the engine.
func FuzzTranslation(f *testing.F) {
	for _, seed := range []string{`\p{N}{1,3}`, `[^a-c\d&&[^é]]+`, `(?i:'s|x)\s*?(?<!a)$`, `\x{e9}++|\u4e2d{,2}`, `[\]\-]{2}`, `(?<n>a)|\b`, `(?m).{0}`} {
		f.Add(seed, "aé 1234'S\n中]-")
	}
	f.Fuzz(func(t *testing.T, source, text string) {
		if !utf8.ValidString(source) || !utf8.ValidString(text) {
			return
		}
		p, err := compileRegex(source)
		if err != nil {
			return
		}
		translated, _ := translate(source)
		engine := &regex{source, regexp2.MustCompile(translated.expr)}
		engine.engine.MatchTimeout = 100 * time.Millisecond
		want, _, err := engine.Find(nil, []byte(text), 0)
		if err != nil || text == "" {
			return
		}
		var end uint32
		for _, match := range want {
			if match.Start < end || !utf8.ValidString(text[match.Start:match.End]) {
				t.Fatalf("the matches are %v", want)
			}
			end = match.End
		}
		if got := findAll(t, p, []byte(text)); !slices.Equal(got, want) {
			t.Errorf("it finds %v, and the engine %v", got, want)
		}
	})
}
