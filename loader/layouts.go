package loader

import "github.com/tokenfeed/tokenfeed/shards"

// padLayout makes a row of each example.
type padLayout struct{ examples *subset }

func (l padLayout) count(bool) int64 { return l.examples.count }

func (l padLayout) pick(p *picks, positions []int64, e epoch) error {
	e.shuffle(positions, l.examples.count)
	err := l.examples.resolve(p.reader, positions)
	p.examples = append(p.examples, positions...)
	return err
}

// windowLayout cuts the joined tokens into rows of length + 1, which overlap by one.
type windowLayout struct{ first, tokens, length int64 }

func (l *windowLayout) count(shuffled bool) int64 {
	if shuffled {
		return max(l.tokens-1, 0) / l.length
	}
	return ceilDiv(max(l.tokens-1, 0), l.length)
}

func (l *windowLayout) pick(p *picks, positions []int64, e epoch) error {
	e.shuffle(positions, l.count(true))
	// Each epoch cuts elsewhere, so the few tokens that fill no row differ too.
	var offset int64
	if e.shuffled {
		offset = e.key.derive(forOffset, 0).below(l.tokens)
	}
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
