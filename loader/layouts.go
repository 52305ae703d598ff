package loader

import "github.com/tokenfeed/tokenfeed/shards"

// padLayout makes a row of each example.
type padLayout struct {
	examples *subset
	blocks   blocks
}

func (l padLayout) count(bool) int64 { return l.examples.count }

func (l padLayout) pick(p *picks, positions []int64, e epoch) error {
	l.blocks.shuffle(positions, l.examples.count, e)
	err := l.examples.resolve(p.reader, positions)
	p.examples = append(p.examples, positions...)
	return err
}

// windowLayout cuts the joined tokens into rows of length + 1, which overlap by one.
type windowLayout struct {
	first, tokens, length int64
	blocks                blocks
}

func (l *windowLayout) count(shuffled bool) int64 {
	if shuffled {
		return max(l.tokens-1, 0) / l.length
	}
	return ceilDiv(max(l.tokens-1, 0), l.length)
}

// offset makes each epoch cut elsewhere, so that the few tokens that fill no row differ too.
func (l *windowLayout) offset(e epoch) int64 {
	if !e.shuffled {
		return 0
	}
	return e.key.derive(forOffset, 0).below(l.tokens)
}

func (l *windowLayout) pick(p *picks, positions []int64, e epoch) error {
	l.blocks.shuffle(positions, l.count(true), e)
	offset := l.offset(e)
	for _, row := range positions {
		start := offset + row*l.length
		if start >= l.tokens {
			start -= l.tokens
		}
		length := min(l.length+1, l.tokens-start)
		wrap := shards.Extent{Start: l.first}
		if e.shuffled {
			wrap.Length = int(l.length + 1 - length)
		}
		p.windows = append(p.windows, [2]shards.Extent{{Start: l.first + start, Length: int(length)}, wrap})
	}
	return nil
}
