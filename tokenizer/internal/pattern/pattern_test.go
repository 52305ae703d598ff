package pattern

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

func Example() {
	text := []byte("It's 42!")
	matches, _, _ := GPT2().Find(make([]Span, 0, Batch), text, 0)
	for _, m := range matches {
		fmt.Printf("%q ", text[m.Start:m.End])
	}
	// Output: "It" "'s" " 42" "!"
}

func findAll(t *testing.T, p Pattern, text []byte) (all []Span) {
	t.Helper()
	for from := 0; from < len(text); {
		matches, next, err := p.Find(make([]Span, 0, Batch), text, from)
		if err != nil {
			t.Fatal(err)
		}
		all, from = append(all, matches...), next
	}
	return all
}

func TestScannersAgreeWithTheirExpressions(t *testing.T) {
	fragments := strings.Split("a|b|A|B|1|2|'|'s|'S|'ll|'lL|'re|'ſ| |  |\t|\n|\r|/|.|!|\x00|é|É|中|\u0301|²|\u00a0|€", "|")
	for _, expression := range []string{gpt2, llama3, qwen2, qwen35, o200k, tekken, deepSeek3} {
		engine, err := compileRegex(expression)
		if err != nil {
			t.Fatal(err)
		}
		scanner, rng := wellKnown(expression), rand.New(rand.NewPCG(1, 2))
		for range 20_000 {
			some := make([]string, 1+rng.IntN(8))
			for i := range some {
				some[i] = fragments[rng.IntN(len(fragments))]
			}
			var text []byte
			for range rng.IntN(2 << rng.IntN(8)) {
				text = append(text, some[rng.IntN(len(some))]...)
			}
			text = append(text, some[0]...)[:len(text)] // what lies beyond the end must not count
			if got, want := findAll(t, scanner, text), findAll(t, engine, text); !slices.Equal(got, want) {
				t.Fatalf("%q on %q finds\n%v, want\n%v", expression, text, got, want)
			}
		}
	}
}

func TestRunawayExpressionIsStopped(t *testing.T) {
	p, err := compileRegex(`(a|aa)+(?=b)`)
	if err != nil {
		t.Fatal(err)
	}
	p.(*regex).engine.MatchTimeout = time.Millisecond
	_, _, err = p.Find(nil, []byte(strings.Repeat("a", 200)), 0)
	if err == nil || !strings.Contains(err.Error(), `"(a|aa)+(?=b)" ran out of time`) {
		t.Errorf("got the error %v", err)
	}
}
