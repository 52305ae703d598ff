package normalize

import (
	"unicode/utf8"

	"github.com/tokenfeed/tokenfeed/tokenizer/internal/pattern"
	"github.com/tokenfeed/tokenfeed/tokenizer/internal/ucd"
)

// Lead follows a document's first character through n. If lead bytes of text
// came from that character, it returns how many bytes of the result do.
// Metaspace asks, since its "first" scheme means the words that start there.
func Lead(n Normalizer, s *Scratch, text []byte, lead int) (int, error) {
	for lead = min(lead, len(text)); lead < len(text) && !utf8.RuneStart(text[lead]); {
		lead++
	}
	switch n := n.(type) {
	case strip:
		if n.left {
			lead -= n.chars.While(text[:lead], 0, ucd.Space)
		}
		return lead, nil
	case Replace:
		return n.lead(s, text, lead)
	}
	out, err := n.Apply(s, text[:lead])
	if _, isCharsmap := n.(*charsmap); isCharsmap {
		// tokenizers loses count of what this removes from the very start.
		return max(len(out), 1), err
	}
	return len(out), err
}

// A replacement comes from the last character that it replaces.
func (r Replace) lead(s *Scratch, text []byte, lead int) (int, error) {
	if s.matches == nil {
		s.matches = make([]pattern.Span, 0, pattern.Batch)
	}
	matches, _, err := r.Pattern.Find(s.matches[:0], text, 0)
	result := lead
	for _, m := range matches {
		switch start, end := int(m.Start), int(m.End); {
		case end <= lead:
			result += len(r.Content) - (end - start)
		case start < lead:
			result -= lead - start
		}
	}
	return result, err
}
