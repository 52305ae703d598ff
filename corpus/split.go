package corpus

import (
	"bytes"
	"maps"
	"slices"

	"github.com/tokenfeed/tokenfeed/shards"
)

// shownTokens is how much of the first example the summary decodes.
const shownTokens = 64

// A split counts what is written to one split.
type split struct {
	name   string
	writer *shards.SplitWriter
	label  shards.Field // "" if it has no labels

	examples, tokens int64
	labelled         int64         // tokens, where a loss mask says which
	shortLengths     [4096]int64   // how many examples have each length
	longLengths      map[int]int64 // the same, rounded up to 4 digits to stay small
	longest          int
	present          []bool // for each of the build's classes
	first            shards.Example
	firstLength      int
	firstReply       []uint32
}

func (s *split) add(example *shards.Example) error {
	length := len(example.Tokens)
	if s.examples == 0 {
		s.first, s.firstLength, s.longLengths = *example, length, map[int]int64{}
		s.first.Tokens, s.first.Classes = slices.Clone(example.Tokens[:min(length, shownTokens)]), slices.Clone(example.Classes)
		if start := bytes.IndexByte(example.LossMask, 1); start >= 0 {
			reply, _, _ := bytes.Cut(example.LossMask[start:], []byte{0})
			s.firstReply = slices.Clone(example.Tokens[start:][:min(len(reply), shownTokens)])
		} else if example.Boundary > 0 && s.label == "" {
			s.firstReply = slices.Clone(example.Tokens[example.Boundary:min(length, example.Boundary+shownTokens)])
		}
	}
	if example.LossMask != nil {
		s.labelled += int64(bytes.Count(example.LossMask, []byte{1}))
	}
	s.examples, s.tokens, s.longest = s.examples+1, s.tokens+int64(length), max(s.longest, length)
	if length < len(s.shortLengths) {
		s.shortLengths[length]++
	} else {
		step := 1
		for length/step >= 10_000 {
			step *= 10
		}
		s.longLengths[(length+step-1)/step*step]++
	}
	switch s.label {
	case shards.FieldClass:
		s.see(example.Class)
	case shards.FieldClasses:
		for _, class := range example.Classes {
			s.see(class)
		}
	case shards.FieldTags:
		for _, class := range example.Tags {
			if class != shards.NoTag {
				s.see(class)
			}
		}
	}
	return s.writer.Add(example)
}

func (s *split) see(class uint32) {
	for int(class) >= len(s.present) {
		s.present = append(s.present, false)
	}
	s.present[class] = true
}

// percentile returns the least length that this many in a hundred examples do not exceed.
func (s *split) percentile(percent int64) int {
	left := (s.examples*percent + 99) / 100
	for length, count := range s.shortLengths {
		if left -= count; left <= 0 {
			return length
		}
	}
	for _, length := range slices.Sorted(maps.Keys(s.longLengths)) {
		if left -= s.longLengths[length]; left <= 0 {
			return min(length, s.longest)
		}
	}
	return s.longest
}
