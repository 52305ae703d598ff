package provenance

import (
	"context"
	"fmt"

	"github.com/tokenfeed/tokenfeed/corpus/internal/convert"
	"github.com/tokenfeed/tokenfeed/corpus/internal/pipeline"
	"github.com/tokenfeed/tokenfeed/corpus/records"
)

// A History finds the earlier inputs of a dataset that a new one repeats.
type History struct {
	contents *contentIndex
	outlines *outlineIndex
}

// NewHistory indexes a dataset's inputs.
func NewHistory(inputs *Inputs) *History {
	return &History{inputs.Contents.index(), newOutlineIndex(inputs)}
}

// Separate tells new files from those that the dataset has. It reads only those that may be repeats.
func (h *History) Separate(ctx context.Context, sources []records.Source) (fresh, repeats []records.Source, err error) {
	for _, source := range sources {
		repeated, err := h.contents.has(ctx, source)
		if repeated {
			repeats = append(repeats, source)
		} else if err == nil {
			fresh = append(fresh, source)
			err = h.contents.checkAllNew(ctx, source)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return fresh, repeats, nil
}

// EndsWithin reports whether a source starts with all of an earlier input, whose last example is in this batch.
// before has the edges of the source's batches so far.
func (h *History) EndsWithin(before convert.Edges, b *convert.Batch) bool {
	return h.outlines.endsWithin(before, b)
}

// CheckIsNew refuses a source that has been read, if its examples show that it repeats an earlier input.
// One with exactly the bytes of an earlier input passes, and the caller finds it with CountIn. hasGrown says that
// [History.EndsWithin] was true of one of its batches.
func (h *History) CheckIsNew(source records.Source, sum pipeline.Checksum, e *convert.Edges, hasGrown bool) error {
	if h.contents.digests[contentOf(source, sum).Digest] {
		return nil
	}
	err := h.outlines.check(source, e)
	if err == nil && hasGrown {
		return fmt.Errorf("%s starts with all the examples of an input that the dataset has\n"+
			"hint: append only the new records, or build the dataset anew with --overwrite", source)
	}
	return err
}
