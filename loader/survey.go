package loader

import (
	"cmp"
	"context"

	"github.com/zeebo/xxh3"

	"github.com/tokenfeed/tokenfeed/shards/format"
)

// A surveyor looks at the rows of all ranks in an optimizer step. It is for one goroutine at a time.
type surveyor struct {
	order *Order
	run   xxh3.Uint128
	// latest is the reordering that was last asked for.
	latest reordering
	// The collator is scratch. It reads no token unless it is told to collate.
	*Collator
}

// newSurveyor takes a collator that no message is using.
func (o *Order) newSurveyor(scratch *Collator) *surveyor {
	scratch.rows, scratch.byIndex, scratch.SkipsKept = o.Rows, false, true
	scratch.mostSegments = int(o.mostSegments)
	scratch.reader.Expect(o.Rows.split, o.access())
	return &surveyor{order: o, run: o.runKey(), Collator: scratch}
}

func (s *surveyor) keyOf(first Cursor, batches int) stepKey {
	return stepKey{s.run, first, int64(batches)}
}

// A surveyDepth says how much of each row is picked.
type surveyDepth int

const (
	// outlines takes packed rows as their sizes, and ignores exclusions.
	outlines surveyDepth = iota
	// contents takes the items that a stream would give.
	contents
)

// each picks count positions from a cursor on, some at a time. For each such chunk it calls read with the number of
// positions before it. If a file is touched meanwhile, it calls read again for the same chunk.
func (s *surveyor) each(
	ctx context.Context, from Cursor, count int64, depth surveyDepth, read func(before int64) error,
) error {
	size := s.chunkSize(depth)
	for before := int64(0); before < count; before += size {
		chunk := []step{{first: Cursor{from.Epoch, from.Position + before}, units: min(size, count-before)}}
		err := s.reader.ReadContext(ctx, func() error {
			s.reset(&s.reader, s.rows.drawsTexts)
			s.outlined, s.excluder.blanks = depth == outlines, s.excluder.blanks[:0]
			err := s.deal(ctx, s.order, chunk)
			if err == nil && depth == contents {
				err = s.excluder.apply(ctx, s.order, &s.picks, chunk)
			}
			if err != nil {
				return err
			}
			return read(before)
		})
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// chunkSize keeps a chunk's items within bounds, however short they are.
func (s *surveyor) chunkSize(depth surveyDepth) int64 {
	const mostUnits, mostItems = 4096, maxPackedItems / 2
	o, items := &s.rows.Options, valueOr(s.order.Schedule.MaxTokens, 1)
	if o.layout.joinsExamples || o.layout.hasSegments && depth == contents {
		items = *o.MaxLength
	}
	return min(max(mostItems/items, 1), mostUnits)
}

// keptLength gives the tokens that a row keeps of an item's nth text. The extents must have been read.
func (s *surveyor) keptLength(item, nth int) int64 {
	return min(int64(s.textOf(item, nth).Length), valueOr(s.rows.Options.texts[nth].limit, format.MaxExampleTokens))
}
