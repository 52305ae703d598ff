package convert

import (
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/tokenfeed/tokenfeed/internal/arrays"
)

// An input's bytes do not show that it repeats an earlier one once it has been edited, compressed
// or saved in another format. Its first and last examples do.

// EdgeExamples is how many examples an edge has.
const EdgeExamples = 3

// The Edges of an input are the hashes of its first and last examples.
type Edges struct {
	First    []uint64 `json:"first,omitempty"`
	Last     []uint64 `json:"last,omitempty"`
	Examples int64    `json:"examples"`
}

// edgesOf gives those of a batch's first examples.
func edgesOf(b *Batch, examples int) Edges {
	e := Edges{Examples: int64(examples)}
	count := min(EdgeExamples, examples)
	for i := range count {
		e.First, e.Last = append(e.First, b.hash(i)), append(e.Last, b.hash(examples-count+i))
	}
	return e
}

// Extend takes in the edges of the examples that follow.
func (e *Edges) Extend(next Edges) {
	e.First = append(e.First, next.First...)
	e.Last = append(e.Last, next.Last...)
	e.First = e.First[:min(len(e.First), EdgeExamples)]
	e.Last = e.Last[max(len(e.Last)-EdgeExamples, 0):]
	e.Examples += next.Examples
}

// Within gives the edges as they are after the first count examples of the batch that follows.
func (e Edges) Within(b *Batch, count int) Edges {
	e.First, e.Last = slices.Clone(e.First), slices.Clone(e.Last)
	e.Extend(edgesOf(b, count))
	return e
}

func (b *Batch) hash(example int) uint64 {
	start, firstLabel := b.Ends(example)
	end, endLabel := b.Ends(example + 1)
	labels := b.Labels.Text[b.Labels.Start(firstLabel):b.Labels.Start(endLabel)]
	return xxh3.HashSeed(arrays.Cast[byte](b.Tokens[start:end]), xxh3.Hash(labels))
}
