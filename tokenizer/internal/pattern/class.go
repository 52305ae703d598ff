package pattern

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tokenfeed/tokenfeed/tokenizer/internal/ucd"
)

// class reads anything that matches one character.
func (p *parser) class(m mode) ucd.Set {
	switch {
	case p.take("."):
		if m.dotAll {
			return ucd.Set{}.Not()
		}
		return ucd.Range('\n', '\n').Not()
	case p.take("["):
		return p.brackets(m)
	}
	if set, ok := p.namedClass(ucd.PatternWords); ok {
		return set // Oniguruma folds no case here
	}
	if m.ignoreCase && len(p.rest) > 1 {
		switch pair := strings.ToLower(p.rest[:2]); pair {
		case "ss", "st", "ff", "fi", "fl": // Oniguruma also matches their ligatures
			p.fail("it ignores the case of %q", pair)
		}
	}
	r := p.char()
	return p.fold(ucd.Range(r, r), m)
}

// brackets reads a class after its "[".
func (p *parser) brackets(m mode) ucd.Set {
	defer p.nest()()
	negated := p.take("^")
	var members ucd.Set
	within := ucd.Set{}.Not()
	for first := true; first || !p.take("]"); first = false {
		switch {
		case p.rest == "":
			p.fail("it has an unmatched %q", "[")
			return nil
		case strings.HasPrefix(p.rest, "[:"):
			p.fail("it uses a POSIX class")
		case p.take("["):
			members = members.Union(p.brackets(mode{}))
		case p.take("&&"):
			within, members = within.Intersect(members), nil
		default:
			members = members.Union(p.member())
		}
	}
	set := p.fold(members.Intersect(within), m)
	if negated {
		return set.Not()
	}
	return set
}

func (p *parser) member() ucd.Set {
	if set, ok := p.namedClass(ucd.BracketWords); ok {
		return set
	}
	first := p.char()
	if strings.HasPrefix(p.rest, "-]") || strings.HasPrefix(p.rest, "-&&") || !p.take("-") {
		return ucd.Range(first, first)
	}
	last := p.char()
	if last < first {
		p.fail("it has the empty range %q-%q", first, last)
		return nil
	}
	return ucd.Range(first, last)
}

// namedClass reads an escape such as \s or \p{L}. Oniguruma's \w holds a few
// more characters outside brackets than inside.
func (p *parser) namedClass(words ucd.Set) (set ucd.Set, ok bool) {
	if len(p.rest) < 2 || p.rest[0] != '\\' || !strings.ContainsAny(p.rest[1:2], "sSdDwWhHpP") {
		return nil, false
	}
	letter := p.rest[1]
	p.rest = p.rest[2:]
	negated := letter < 'a'
	switch letter | 0x20 {
	case 's':
		set = ucd.Spaces
	case 'd':
		set, _ = ucd.Property("Nd")
	case 'w':
		set = words
	case 'h':
		set = ucd.Set{'0', '9' + 1, 'A', 'F' + 1, 'a', 'f' + 1}
	case 'p':
		braced := p.take("{")
		negated = negated != p.take("^")
		name, rest, closed := strings.Cut(p.rest, "}")
		p.rest = rest
		if set, ok = ucd.Property(name); !ok || !braced || !closed {
			p.fail("it uses the property %q", name)
		}
	}
	if negated {
		set = set.Not()
	}
	return set, true
}

// char reads one character, plain or escaped.
func (p *parser) char() rune {
	escaped := p.take(`\`)
	r, size := utf8.DecodeRuneInString(p.rest)
	if p.rest = p.rest[size:]; size == 0 {
		p.fail("it ends too early")
	}
	if !escaped {
		return r
	}
	if i := strings.IndexRune("tnvfrae", r); i >= 0 {
		return rune("\t\n\v\f\r\a\x1b"[i])
	}
	switch {
	case r == 'x' && p.take("{"):
		r = p.hex(strings.IndexByte(p.rest, '}'), utf8.MaxRune)
		p.take("}")
	case r == 'x':
		r = p.hex(2, utf8.RuneSelf-1) // above that it is a raw byte
	case r == 'u':
		r = p.hex(4, utf8.MaxRune)
	case r < utf8.RuneSelf && ucd.Load().Of(r)&(ucd.Letter|ucd.Number) != 0:
		p.fail(`it uses the escape \%c`, r)
	}
	return r
}

func (p *parser) hex(digits int, limit uint64) rune {
	code := p.rest[:min(max(digits, 0), len(p.rest))]
	p.rest = p.rest[len(code):]
	n, err := strconv.ParseUint(code, 16, 32)
	if err != nil || n > limit {
		p.fail("it uses the character code %q", code)
		return 0
	}
	return rune(n)
}

// fold adds the other cases of ASCII letters. Beyond ASCII, one character can
// fold to several, which no class can express.
func (p *parser) fold(set ucd.Set, m mode) ucd.Set {
	if !m.ignoreCase {
		return set
	}
	for _, name := range []string{"Lu", "Ll", "Lt", "Lm", "M", "Nl", "So"} {
		cased, _ := ucd.Property(name)
		if found := set.Intersect(cased).Intersect(ucd.Range(utf8.RuneSelf, utf8.MaxRune)); len(found) > 0 {
			p.fail("it ignores the case of %q", found[0])
		}
	}
	for r := 'a'; r <= 'z'; r++ {
		upper := r &^ 0x20
		if !set.Has(r) && !set.Has(upper) {
			continue
		}
		set = set.Union(ucd.Set{upper, upper + 1, r, r + 1})
		switch r {
		case 'k':
			set = set.Union(ucd.Range('\u212A', '\u212A')) // the Kelvin sign
		case 's':
			set = set.Union(ucd.Range('ſ', 'ſ'))
		}
	}
	return set
}

// spell writes a set as a regexp2 class.
func spell(set ucd.Set) string {
	if len(set) == 0 {
		return `(?!)`
	}
	class := []byte{'['}
	for first, last := range set.Ranges() {
		class = fmt.Appendf(class, `\x{%X}-\x{%X}`, first, last)
	}
	return string(class) + "]"
}
