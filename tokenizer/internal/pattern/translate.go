package pattern

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tokenfeed/tokenfeed/tokenizer/internal/ucd"
)

// Expansion makes one \p{L} about 13 KB.
const (
	maxTranslation = 4 << 20
	maxNesting     = 100
)

// A term is part of an expression, in regexp2's syntax. If it only repeats one
// class of characters greedily, set, least and most say so too.
type term struct {
	expr        string
	set         ucd.Set
	least, most int
}

// A parser reads Oniguruma's syntax. Whatever the two engines might read
// differently it spells out or refuses: classes become explicit ranges.
type parser struct {
	rest  string
	depth int
	err   error
}

type mode struct{ ignoreCase, dotAll bool }

func translate(source string) (term, error) {
	p := parser{rest: source}
	t := p.alternatives(mode{})
	if p.rest != "" {
		p.fail("it has an unmatched %q", ")")
	}
	return t, p.err
}

// fail keeps the first error, and ends the input so that every loop stops.
func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf(format, args...)
	}
	p.rest = ""
}

func (p *parser) take(prefix string) (ok bool) {
	p.rest, ok = strings.CutPrefix(p.rest, prefix)
	return ok
}

func (p *parser) nest() (leave func()) {
	if p.depth++; p.depth > maxNesting {
		p.fail("it nests deeper than %d", maxNesting)
	}
	return func() { p.depth-- }
}

func (p *parser) alternatives(m mode) term {
	defer p.nest()()
	var expr strings.Builder
	var last term
	for p.rest != "" && p.rest[0] != ')' {
		if last = (term{expr: "|"}); !p.take("|") {
			last = p.repeats(p.atom(m))
		}
		if expr.WriteString(last.expr); expr.Len() > maxTranslation {
			p.fail("it is too large")
		}
	}
	if expr.Len() == len(last.expr) {
		return last
	}
	return term{expr: expr.String()}
}

func (p *parser) atom(m mode) term {
	for _, anchor := range [][2]string{
		{`^`, `(?:\A|(?<=\n)(?!\z))`}, {`$`, `(?=\n|\z)`}, {`\A`, `\A`}, {`\z`, `\z`}, {`\Z`, `(?=\n?\z)`},
	} {
		if p.take(anchor[0]) {
			return term{expr: anchor[1]}
		}
	}
	switch {
	case p.take(`\b`):
		return term{expr: fmt.Sprintf(`(?:(?<=%[1]s)(?!%[1]s)|(?<!%[1]s)(?=%[1]s))`, spell(ucd.PatternWords))}
	case p.take(`\B`):
		return term{expr: fmt.Sprintf(`(?:(?<=%[1]s)(?=%[1]s)|(?<!%[1]s)(?!%[1]s))`, spell(ucd.PatternWords))}
	case p.take("("):
		return p.group(m)
	case strings.ContainsAny(p.rest[:1], "?*+"):
		p.fail("%q repeats nothing", p.rest[:1])
		return term{}
	}
	set := p.class(m)
	return term{spell(set), set, 1, 1}
}

func (p *parser) group(m mode) term {
	open := "(?:"
	kinds := []string{"?:", "?=", "?!", "?<=", "?<!", "?>"}
	switch kind := slices.IndexFunc(kinds, p.take); {
	case kind >= 0:
		open = "(" + kinds[kind]
	case p.take("?<"):
		_, p.rest, _ = strings.Cut(p.rest, ">")
	case p.take("?"):
		m = p.options(m)
		if p.take(")") { // the options hold to the end of the enclosing group
			return term{expr: open + p.alternatives(m).expr + ")"}
		}
		if !p.take(":") {
			p.fail("it uses the group option %.1q", p.rest)
		}
	}
	inner := p.alternatives(m)
	if !p.take(")") {
		p.fail("it has an unmatched %q", "(")
	}
	return term{expr: open + inner.expr + ")"}
}

func (p *parser) options(m mode) mode {
	for on := true; ; {
		switch {
		case p.take("-"):
			on = false
		case p.take("i"):
			m.ignoreCase = on
		case p.take("m"):
			m.dotAll = on
		default:
			return m
		}
	}
}

// repeats applies the quantifiers that follow t. After braces, "+" is another
// quantifier, and so is "?" after a fixed count.
func (p *parser) repeats(t term) term {
	for count := 0; ; count++ {
		least, most, braces, fixed := 0, math.MaxInt32, false, false
		switch {
		case p.take("?"):
			most = 1
		case p.take("+"):
			least = 1
		case p.take("*"):
		default:
			if least, most, fixed, braces = p.interval(); !braces {
				return t
			}
		}
		if count > 0 {
			t = term{expr: "(?:" + t.expr + ")"}
		}
		if count == maxNesting {
			p.fail("it nests deeper than %d", maxNesting)
		}
		if t.least != 1 || t.most != 1 {
			t.set = nil
		}
		t.least, t.most = least, most
		if most == math.MaxInt32 {
			t.expr += fmt.Sprintf("{%d,}", least)
		} else {
			t.expr += fmt.Sprintf("{%d,%d}", least, most)
		}
		switch {
		case !fixed && p.take("?"):
			t = term{expr: t.expr + "?"}
		case !braces && p.take("+"):
			t.expr = "(?>" + t.expr + ")"
		}
	}
}

// interval reads {n}, {n,}, {,m} or {n,m}. Any other brace is a plain character.
func (p *parser) interval() (least, most int, fixed, ok bool) {
	if !strings.HasPrefix(p.rest, "{") {
		return 0, 0, false, false
	}
	body, rest, closed := strings.Cut(p.rest[1:], "}")
	low, high, ranged := strings.Cut(body, ",")
	if !closed || low+high == "" || strings.Trim(low+high, "0123456789") != "" {
		return 0, 0, false, false
	}
	if !ranged {
		high = low
	}
	bound := func(digits string, absent int) (int, error) {
		if digits == "" {
			return absent, nil
		}
		n, err := strconv.ParseUint(digits, 10, 16)
		return int(n), err
	}
	least, lowErr := bound(low, 0)
	most, highErr := bound(high, math.MaxInt32)
	p.rest = rest
	if errors.Join(lowErr, highErr) != nil || least > most {
		p.fail("it has the count %q", "{"+body+"}")
	}
	return least, most, !ranged, true
}
