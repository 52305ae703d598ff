package shards

import (
	"context"
	"math"
	"slices"
)

// EachExample visits every example in order, with all its fields. Classes and tags have the
// dataset's numbers. The example and its slices are reused after each call.
func (s *Split) EachExample(ctx context.Context, visit func(*Example) error) error {
	const stepTokens = 1 << 20
	run := exampleRun{split: s}
	return s.EachExtent(ctx, nil, 0, s.Examples(), func(examples []int64, extents []Extent) error {
		for len(examples) > 0 {
			n, tokens := 0, 0
			for ; n < len(examples) && tokens < stepTokens; n++ {
				tokens += extents[n].Length
			}
			if err := run.reader.ReadContext(ctx, func() error { return run.read(examples[:n], extents[:n]) }); err != nil {
				return err
			}
			if err := run.each(extents[:n], visit); err != nil {
				return err
			}
			examples, extents = examples[n:], extents[n:]
		}
		return ctx.Err()
	})
}

// An exampleRun holds all columns of some consecutive examples.
type exampleRun struct {
	split  *Split
	reader Reader

	copies                      []Copy
	tokens, tags                []uint32
	lossMask                    []byte
	boundaries, classes, values []uint32
	classLists                  [][]uint32
	kept                        []float64
}

func sized[T any](values *[]T, length int) []T {
	*values = slices.Grow((*values)[:0], length)[:length]
	return *values
}

func (run *exampleRun) read(examples []int64, extents []Extent) error {
	r, s, tokens := &run.reader, run.split, 0
	run.copies = run.copies[:0]
	for _, extent := range extents {
		if last := len(run.copies) - 1; last >= 0 && run.copies[last].Start+int64(run.copies[last].Length) == extent.Start {
			run.copies[last].Length += extent.Length
		} else {
			run.copies = append(run.copies, Copy{extent, tokens})
		}
		tokens += extent.Length
	}
	err := r.Tokens(s, run.copies, Cast[byte](sized(&run.tokens, tokens)), 4)
	for _, field := range s.Fields {
		if err != nil {
			break
		}
		switch n := len(examples); field {
		case FieldBoundary:
			err = r.Values(s, field, examples, sized(&run.boundaries, n))
		case FieldLossMask:
			err = r.LossMask(s, run.copies, sized(&run.lossMask, tokens))
		case FieldClass:
			err = r.Values(s, field, examples, sized(&run.classes, n))
		case FieldClasses:
			for row, list := range sized(&run.classLists, n) {
				run.classLists[row] = list[:0]
			}
			err = r.Classes(s, examples, func(row int, class uint32) { run.classLists[row] = append(run.classLists[row], class) })
		case FieldValue:
			err = r.Values(s, field, examples, sized(&run.values, n))
		case FieldTags:
			err = r.Tags(s, run.copies, sized(&run.tags, tokens))
		case FieldKept:
			err = r.Kept(s, examples, sized(&run.kept, n*int(s.keptCount)))
		}
	}
	return err
}

func (run *exampleRun) each(extents []Extent, visit func(*Example) error) error {
	var example Example
	start, kept := 0, int(run.split.keptCount)
	for i, extent := range extents {
		end := start + extent.Length
		example = Example{Tokens: run.tokens[start:end]}
		for _, field := range run.split.Fields {
			switch field {
			case FieldBoundary:
				example.Boundary = int(run.boundaries[i])
			case FieldLossMask:
				example.LossMask = run.lossMask[start:end]
			case FieldClass:
				example.Class = run.classes[i]
			case FieldClasses:
				example.Classes = run.classLists[i]
			case FieldValue:
				example.Value = math.Float32frombits(run.values[i])
			case FieldTags:
				example.Tags = run.tags[start:end]
			case FieldKept:
				example.Kept = run.kept[i*kept:][:kept]
			}
		}
		if err := visit(&example); err != nil {
			return err
		}
		start = end
	}
	return nil
}
