package corpus

import (
	"strings"
	"testing"
)

func FuzzTextTemplate(f *testing.F) {
	for _, seed := range []string{"text", `{a}\n{{{b.0}}}`, "{", "{a{b}}", `\`, "}}{a}\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, spec string) {
		fields := 0
		template, err := parseTemplate(spec, func(string) int { fields++; return fields - 1 })
		if err == nil && (fields == 0 || len(template.parts) != fields) {
			t.Errorf("%d parts have %d fields", len(template.parts), fields)
		}
	})
}

func FuzzShares(f *testing.F) {
	for _, seed := range []string{"test=0.02", "b=50%,a=49.9999%", "train=.9,test=.1", "a=NaN", "a=1e-400", "=0.5"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, entries string) {
		shares, _ := parseShares(strings.Split(entries, ","))
		for i := 1; i < len(shares); i++ {
			if shares[i].limit < shares[i-1].limit {
				t.Errorf("the limits wrap around: %v", shares)
			}
		}
	})
}

func FuzzPartName(f *testing.F) {
	for _, seed := range []string{"0/8", "8/8", "-1/2", "1/100001", "/"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if name, err := parsePart(text); err == nil && (name.Index < 0 || name.Index >= name.Count || name.Count > maxParts) {
			t.Errorf("%q is the part %v", text, name)
		}
	})
}
