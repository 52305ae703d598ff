package ucd

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"
)

func Example() {
	text := []byte("naïve idea")
	fmt.Printf("%s\n", text[:Load().While(text, 0, Letter)])
	// Output: naïve
}

func TestDecodeEveryCharacter(t *testing.T) {
	for want := range rune(utf8.MaxRune + 1) {
		text := []byte(string(want))
		if r, end := Decode(text, 0); utf8.ValidRune(want) && (r != want || end != len(text) || !Load().Valid(text)) {
			t.Fatalf("%U is read as %U, or is not valid", want, r)
		}
	}
}

func TestValidAgreesWithTheStandardLibrary(t *testing.T) {
	const edges = "\x00\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc1\xc2\xdf\xe0\xe1\xec\xed\xee\xef\xf0\xf1\xf3\xf4\xf5\xff"
	rng := rand.New(rand.NewPCG(1, 2))
	for range 500_000 {
		text := []byte(strings.Repeat("a", rng.IntN(20)))
		for range rng.IntN(5) {
			text = append(text, edges[rng.IntN(len(edges))])
		}
		text = append(text, strings.Repeat("a", rng.IntN(40))...)
		if Load().Valid(text) != utf8.Valid(text) {
			t.Fatalf("they differ on %q", text)
		}
	}
}
