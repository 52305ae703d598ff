package convert

import (
	"sync"

	"github.com/tokenfeed/tokenfeed/corpus/internal/labels"
	"github.com/tokenfeed/tokenfeed/corpus/internal/pipeline"
	"github.com/tokenfeed/tokenfeed/shards/format"
)

// A Batch is the examples made from one chunk, stored in columns so that
// making one allocates nothing.
type Batch struct {
	Source   *pipeline.Source
	Examples []Entry
	Tokens   []uint32
	LossMask []byte // beside tokens, if the schema has one; for tags, it marks the tokens that have one
	Texts    []format.TextEntry
	Kept     []format.Cell // a row for each example
	KeptText []byte        // what their texts alias
	Labels   labels.Batch
	Rejects  []pipeline.Reject
	Tally    Tally
	Edges    Edges
}

// An Entry is one example. It starts where the one before it ends.
type Entry struct {
	Line      int64
	TokensEnd int
	LabelsEnd int // in the batch's labels
	TextsEnd  int32
	Boundary  int32
	Share     uint8 // 0 stays in its source's split; n goes to the nth of --split
	Labelled  bool
	Listed    bool // its label was a list
	Withheld  bool // the file says that it has no label
	Masked    bool // its loss mask has a 0
	Paired    bool // its stored ids are two texts
}

// Ends returns where the first n examples end, in tokens and in labels.
func (b *Batch) Ends(n int) (tokens, labels int) {
	if n == 0 {
		return 0, 0
	}
	return b.Examples[n-1].TokensEnd, b.Examples[n-1].LabelsEnd
}

// TextsEnd returns where the texts of the first n examples end.
func (b *Batch) TextsEnd(n int) int32 {
	if n == 0 {
		return 0
	}
	return b.Examples[n-1].TextsEnd
}

var batches = sync.Pool{New: func() any { return new(Batch) }}

func newBatch(source *pipeline.Source) *Batch {
	b := batches.Get().(*Batch)
	b.Labels.Reset(source)
	*b = Batch{
		Source: source, Examples: b.Examples[:0], Tokens: b.Tokens[:0], LossMask: b.LossMask[:0], Texts: b.Texts[:0],
		Kept: b.Kept[:0], KeptText: b.KeptText[:0], Labels: b.Labels,
	}
	return b
}

// Recycle lets a later chunk use the batch's memory. The batch is then invalid. It may be nil.
func (b *Batch) Recycle() {
	const mostBytes = 4 << 20 // let the memory of a huge record go
	if b != nil && 4*cap(b.Tokens)+cap(b.Labels.Text)+cap(b.KeptText)+32*cap(b.Examples)+40*cap(b.Kept) < mostBytes {
		batches.Put(b)
	}
}

// dropUnfinished removes what was added after the last example.
func (b *Batch) dropUnfinished() {
	tokensEnd, labelsEnd := b.Ends(len(b.Examples))
	b.Tokens, b.LossMask = b.Tokens[:tokensEnd], b.LossMask[:min(tokensEnd, len(b.LossMask))]
	b.Texts = b.Texts[:b.TextsEnd(len(b.Examples))]
	b.Labels.Truncate(labelsEnd)
}
