package loader

import (
	"github.com/tokenfeed/tokenfeed/internal/arrays"
	"github.com/tokenfeed/tokenfeed/shards"
	"github.com/tokenfeed/tokenfeed/shards/format"
)

// cutsTexts says that a row's texts are parts of its example.
func (r *Rows) cutsTexts() bool { return r.Dataset.Texts != nil || isHalves(r.Dataset) }

// readTexts finds all the stored texts of some examples. If they have boundaries and those are nil, it reads them.
func (r *Rows) readTexts(
	reader *shards.Reader, examples []int64, extents []shards.Extent, boundaries []uint32, out *shards.Texts,
) error {
	if r.Dataset.Texts != nil {
		return reader.Texts(r.split, examples, extents, out)
	}
	halves := isHalves(r.Dataset)
	if halves && boundaries == nil {
		boundaries = make([]uint32, len(examples))
		if err := reader.Values(r.split, format.FieldBoundary, examples, arrays.Cast[byte](boundaries)); err != nil {
			return err
		}
	}
	out.All, out.Ends = out.All[:0], out.Ends[:0]
	for i, extent := range extents {
		if halves {
			first, second := halve(extent, boundaries[i])
			out.All = append(out.All, shards.TextSpan{Extent: first}, shards.TextSpan{Extent: second, Column: 1})
		} else {
			out.All = append(out.All, shards.TextSpan{Extent: extent})
		}
		out.Ends = append(out.Ends, len(out.All))
	}
	return nil
}

func halve(extent shards.Extent, boundary uint32) (first, second shards.Extent) {
	at := min(int(boundary), extent.Length)
	first = shards.Extent{Start: extent.Start, Length: at}
	second = shards.Extent{Start: extent.Start + int64(at), Length: extent.Length - at}
	return first, second
}

// drawTexts leaves, of the stored texts of some picks, one for each of a row's texts. Saved positions mean
// nothing if its choices change.
func (r *Rows) drawTexts(stored *shards.Texts, p *picks) error {
	texts := r.Options.texts
	if !r.drawsTexts && len(stored.All) == len(p.examples)*len(texts) {
		return nil
	}
	// The result overwrites the stored texts. That is safe, since each text that is written has been read.
	drawn, start := stored.All[:0], 0
	for item, end := range stored.Ends {
		left, example := stored.All[start:end], p.examples[item]-r.sources[p.source(item)].firstExample
		for nth, t := range texts {
			for len(left) > 0 && left[0].Column < t.column {
				left = left[1:]
			}
			choices := 0
			for choices < len(left) && left[choices].Column == t.column {
				choices++
			}
			if choices == 0 || choices > 1 && !r.drawsTexts {
				return shards.BadTexts(example)
			}
			if choices > 1 {
				chosen := p.epochKeys[item].derive(forDraw, uint64(example)).at(uint64(nth)).below(int64(choices))
				left[0], left[chosen] = left[chosen], left[0]
			}
			drawn, left = append(drawn, left[0]), left[1:]
		}
		start, stored.Ends[item] = end, len(drawn)
	}
	stored.All = drawn
	return nil
}
