package provenance

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/tokenfeed/tokenfeed/corpus/internal/convert"
	"github.com/tokenfeed/tokenfeed/corpus/records"
	"github.com/tokenfeed/tokenfeed/internal/arrays"
)

// An outline is what a manifest keeps of an input's edges. Each hash covers the split.
type outline struct {
	First, Last uint64
	Examples    int64
}

const outlineBytes = 24

func hashEdge(source records.Source, examples []uint64) uint64 {
	return xxh3.HashSeed(arrays.Cast[byte](examples), xxh3.HashString(source.Split))
}

func outlineOf(source records.Source, e *convert.Edges) outline {
	return outline{hashEdge(source, e.First), hashEdge(source, e.Last), e.Examples}
}

func appendOutline(packed []byte, o outline) []byte {
	packed, _ = binary.Append(packed, binary.LittleEndian, o)
	return packed
}

// An outlineIndex finds the earlier inputs that a new one has examples of.
type outlineIndex struct {
	whole map[outline]bool
	// These give the hashes of the inputs' names.
	byFirst, byLast map[uint64][]uint64
	// sizes has the numbers of examples of the inputs that are longer than their edges, in order.
	sizes []int64
	// incomplete says that some earlier input has neither an outline nor a hash of all its bytes.
	incomplete bool
}

func newOutlineIndex(inputs *Inputs) *outlineIndex {
	x := &outlineIndex{whole: map[outline]bool{}, byFirst: map[uint64][]uint64{}, byLast: map[uint64][]uint64{}}
	all := inputs.Contents.list()
	outlines := make([]outline, min(len(inputs.Outlines)/outlineBytes, len(all)))
	_, _ = binary.Decode(inputs.Outlines, binary.LittleEndian, outlines)
	without := len(all) - len(outlines)
	x.incomplete = slices.ContainsFunc(all[:without], func(c content) bool { return c.Sampled })
	for i, o := range outlines {
		if name := all[without+i].Name; o.Examples > 0 {
			x.whole[o] = true
			x.byFirst[o.First] = append(x.byFirst[o.First], name)
			x.byLast[o.Last] = append(x.byLast[o.Last], name)
		}
		if o.Examples > 2*convert.EdgeExamples {
			x.sizes = append(x.sizes, o.Examples)
		}
	}
	slices.Sort(x.sizes)
	x.sizes = slices.Compact(x.sizes)
	return x
}

// endsWithin reports whether an input's start is the whole of an earlier one, which ends in this batch.
func (x *outlineIndex) endsWithin(before convert.Edges, b *convert.Batch) bool {
	source, all := b.Source.Source, before.Within(b, len(b.Examples))
	if x.byFirst[hashEdge(source, all.First)] == nil {
		return false
	}
	first, _ := slices.BinarySearch(x.sizes, before.Examples+1)
	end, _ := slices.BinarySearch(x.sizes, all.Examples+1)
	return slices.ContainsFunc(x.sizes[first:end], func(size int64) bool {
		start := before.Within(b, int(size-before.Examples))
		return x.whole[outlineOf(source, &start)]
	})
}

// check refuses an input that has the outline of an earlier one. One shared edge is enough for an
// earlier input of its name, or where either has no name. Other files may share a header or a licence.
func (x *outlineIndex) check(source records.Source, e *convert.Edges) error {
	const hint = "\nhint: append only the new records, or build the dataset anew; " +
		"if all are new, append them from a file with a name of its own"
	if x.incomplete && !source.Repeatable() {
		return fmt.Errorf("%s may repeat an input that the dataset knows only by a sample\n"+
			"hint: save it as a file, and append that", source)
	}
	if x.whole[outlineOf(source, e)] {
		return fmt.Errorf("%s has as many examples as an input that the dataset has, "+
			"and starts and ends as that does\n"+
			"hint: leave it out; if it is an edited one, build the dataset anew", source)
	}
	ownName, noName := nameHash(source), nameHash(records.Source{Split: source.Split})
	alike := func(name uint64) bool { return name == ownName || name == noName || !source.Repeatable() }
	for count := 1; count <= len(e.First); count++ { // the earlier input may have had fewer
		if slices.ContainsFunc(x.byFirst[hashEdge(source, e.First[:count])], alike) {
			return fmt.Errorf("%s starts with the examples of an input that the dataset has"+hint, source)
		}
		if slices.ContainsFunc(x.byLast[hashEdge(source, e.Last[len(e.Last)-count:])], alike) {
			return fmt.Errorf("%s ends with the examples of an input that the dataset has"+hint, source)
		}
	}
	return nil
}
