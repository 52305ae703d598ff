package loader

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/tokenfeed/tokenfeed/shards"
)

// findMostSegments gives the room that fixed_edges leaves for each row: the most segments that any can have,
// whatever the seed and the epoch. It is 0 if no key needs it.
func (o *Order) findMostSegments(ctx context.Context) (int64, error) {
	options := &o.Rows.Options
	if !options.FixedEdges || findKey(options.keys, keyQueryEdges) < 0 && findKey(options.keys, keyKeyEdges) < 0 {
		return 0, nil
	}
	find := func(rows *Rows, arranged picker) (int64, error) {
		return rows.segmentBounds.get(mustJSON(o.Schedule.OrderOptions), func() (int64, error) {
			return mostSegments(ctx, arranged, rows.picker) // substitutes come from rows.picker
		})
	}
	most, err := find(o.Rows, o.picker)
	if err != nil || o.earlierRows == nil {
		return most, err
	}
	earlier, err := find(o.earlierRows, o.earlier)
	return max(most, earlier), err
}

// mostSegments counts the segments of the fullest row of some pickers. Padding is one more.
func mostSegments(ctx context.Context, pickers ...picker) (most int64, err error) {
	for _, l := range pickers {
		var own int64
		switch l := l.(type) {
		case *windowPicker:
			own, err = l.mostSegments(ctx)
		case *packPicker:
			own = l.mostSegments()
		case *cachedPacker:
			var whole *packPicker
			if whole, err = l.copied(); err == nil {
				own = whole.mostSegments()
			}
		case *groupedPicker:
			own, err = l.mostSegments(ctx)
		case oneGroup:
			own, err = mostSegments(ctx, l.picker)
		case *balancedPicker:
			own, err = mostSegments(ctx, l.pickers...)
		case *mixturePicker:
			own, err = mostSegments(ctx, l.pickers...)
		default:
			err = fmt.Errorf("the rows of a %T have no segments", l)
		}
		if err != nil {
			return 0, err
		}
		most = max(most, own)
	}
	return most, nil
}

func (l *packPicker) mostSegments() (most int64) {
	for _, size := range l.plan.sizes {
		padding := min(l.items.length-int64(size.tokens), 1)
		most = max(most, int64(size.items)+padding)
	}
	return most
}

func (l *sortedGroups) mostSegments(ctx context.Context) (int64, error) {
	return l.examples.cachedNumber(ctx, l.key+" segments 1", func() (most int64, _ error) {
		for group := range l.blocks.groups {
			own, err := l.planOf(group)
			if err != nil {
				return 0, err
			}
			segments, err := mostSegments(ctx, *own)
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return 0, err
			}
			most = max(most, segments)
		}
		return most, nil
	})
}

var errScanned = errors.New("the scan has seen enough")

// mostSegments slides a window over the documents. It goes on from their end into their start, as a shuffled epoch
// does, which also leaves room for the padding of an unshuffled epoch's last row.
func (l *windowPicker) mostSegments(ctx context.Context) (int64, error) {
	key := fmt.Sprint(l.examples.key, " segments 1 ", l.places, l.length)
	return l.examples.cachedNumber(ctx, key, func() (int64, error) {
		// starts has the latest documents' starts, as many as can lie in one window after its first token.
		var starts []int64
		var start int64
		most := 1
		err := l.examples.each(ctx, []run{l.places, l.places}, func(_ []int64, extents []shards.Extent) error {
			for _, extent := range extents {
				if extent.Length == 0 {
					continue
				}
				starts = append(starts, start)
				for len(starts) > 0 && start-starts[0]+2 > l.length {
					starts = starts[1:]
				}
				most, start = max(most, len(starts)+1), start+int64(extent.Length)
			}
			if start > l.tokens+l.length {
				return errScanned
			}
			return nil
		})
		if errors.Is(err, errScanned) {
			err = nil
		}
		return int64(most), err
	})
}
