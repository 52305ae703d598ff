package shards

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/tokenfeed/tokenfeed/shards/format"
	"github.com/tokenfeed/tokenfeed/shards/internal/paging"
)

// A TextSpan is a run of an example's tokens that stands alone, such as a query.
type TextSpan struct {
	Extent
	// Column indexes [format.Meaning.Texts].
	Column int
	Hash   uint64
}

// Texts holds those of some examples, each example's in the order of their columns.
type Texts struct {
	All []TextSpan
	// Ends has, for each example, where its texts end in All.
	Ends []int
}

// Of gives the texts of the nth example. They alias All.
func (t *Texts) Of(nth int) []TextSpan {
	if nth == 0 {
		return t.All[:t.Ends[0]]
	}
	return t.All[t.Ends[nth-1]:t.Ends[nth]]
}

// Texts reads those of a split with [format.FieldTexts]. Every column has at least one in each example. If
// extents is nil, their places count from their example's start.
func (r *Reader) Texts(s *Split, examples []int64, extents []Extent, out *Texts) error {
	const entrySize = 8
	out.All, out.Ends = out.All[:0], out.Ends[:0]
	err := r.eachList(s, format.FieldTexts, examples, func(row int, list []byte, _ *paging.Mapping, _ *index) error {
		var text TextSpan
		if extents != nil {
			text.Start = extents[row].Start
		}
		start, isWhole := text.Start, false
		for stored := range slices.Chunk(list, entrySize) {
			entry := format.TextEntry(binary.LittleEndian.Uint64(stored))
			text.Length, text.Hash, isWhole = entry.Length(), entry.Hash(), entry.EndsColumn()
			out.All = append(out.All, text)
			text.Start += int64(text.Length)
			if isWhole {
				text.Column++
			}
		}
		fits := extents == nil || text.Start-start == int64(extents[row].Length)
		if row != len(out.Ends) || !isWhole || text.Column != len(s.meaning.Texts) || !fits {
			return BadTexts(examples[len(out.Ends)])
		}
		out.Ends = append(out.Ends, len(out.All))
		return nil
	})
	if err == nil && len(out.Ends) < len(examples) {
		return BadTexts(examples[len(out.Ends)])
	}
	return err
}

// BadTexts is the error for an example whose texts do not fit [format.Meaning.Texts].
func BadTexts(example int64) error {
	return fmt.Errorf("example %d does not have the texts that the manifest names\nhint: rebuild the dataset", example)
}
