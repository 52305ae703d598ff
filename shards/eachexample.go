package shards

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"

	"github.com/tokenfeed/tokenfeed/internal/arrays"
	"github.com/tokenfeed/tokenfeed/shards/format"
	"github.com/tokenfeed/tokenfeed/shards/internal/paging"
)

// EachExample visits every example in order, with all its fields and its origin. Classes and tags have
// the dataset's numbers. The example and its slices are reused after each call.
func (s *Split) EachExample(ctx context.Context, visit func(*format.Example) error) error {
	const stepTokens, stepExamples = 1 << 20, 1024
	run := exampleRun{split: s}
	for _, column := range format.ColumnsOf(s.Fields...) {
		run.fields = append(run.fields, fieldRun{Column: column, size: int(column.Type.Size)})
	}
	return s.EachExtent(ctx, nil, 0, s.Examples(), func(examples []int64, extents []Extent) error {
		for len(examples) > 0 {
			n, tokens := 0, 0
			for ; n < min(len(examples), stepExamples) && tokens < stepTokens; n++ {
				tokens += extents[n].Length
			}
			err := run.reader.ReadContext(ctx, func() error { return run.read(examples[:n], extents[:n]) })
			if err != nil {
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

	copies  []Copy
	tokens  []uint32
	fields  []fieldRun
	origins []format.Origin
	example format.Example

	// cells has a row for each example. Their texts lie in texts.
	cells   []format.Cell
	texts   []byte
	scratch Values
	usual   []byte
}

// A fieldRun holds one field of a run's examples.
type fieldRun struct {
	*format.Column
	data  []byte
	size  int      // the bytes for each token or example
	lists [][]byte // in place of data, for a list
}

func (run *exampleRun) read(examples []int64, extents []Extent) error {
	r, s, tokens := &run.reader, run.split, 0
	run.copies, tokens = AppendCopies(run.copies[:0], extents)
	run.tokens = arrays.Resize(run.tokens, tokens)
	err := r.Tokens(s, run.copies, arrays.Cast[byte](run.tokens), 4)
	for i := 0; i < len(run.fields) && err == nil; i++ {
		err = run.readField(&run.fields[i], examples)
	}
	if err != nil {
		return err
	}
	run.origins = arrays.Resize(run.origins, len(examples))
	return r.readOrigins(s, examples, run.origins)
}

func (run *exampleRun) readCells(examples []int64) (err error) {
	r, s, columns := &run.reader, run.split, len(run.split.meaning.Kept)
	run.cells, run.texts = arrays.Resize(run.cells, len(examples)*columns), run.texts[:0]
	for column := 0; column < columns && err == nil; column++ {
		err = keptColumn(column).eachCell(r, s, examples, &run.scratch, func(row int, cell format.Cell) {
			if plain := (format.Cell{Number: cell.Number}); cell.HasText && cell.HasNumber() {
				// Whether a number's usual spelling is stored depends on its shard.
				if run.usual = plain.AppendText(run.usual[:0]); bytes.Equal(run.usual, cell.Text) {
					cell = plain
				}
			}
			if cell.HasText {
				run.texts = append(run.texts, cell.Text...)
				cell.Text = run.texts[len(run.texts)-len(cell.Text):]
			}
			run.cells[row*columns+column] = cell
		})
	}
	return err
}

func (run *exampleRun) readField(f *fieldRun, examples []int64) error {
	r, s := &run.reader, run.split
	switch {
	case f.Shape == format.PerExample:
		f.data = arrays.Resize(f.data, len(examples)*f.size)
		return r.Values(s, f.Name, examples, f.data)
	case f.Shape == format.Cells:
		return run.readCells(examples)
	case f.Name == format.FieldTags:
		f.data = arrays.Resize(f.data, len(run.tokens)*f.size)
		return r.Tags(s, run.copies, arrays.Cast[uint32](f.data))
	case f.Name == format.FieldLossMask:
		f.data = arrays.Resize(f.data, len(run.tokens)*f.size)
		return r.LossMask(s, run.copies, f.data)
	case f.Shape == format.ListPerExample:
		return run.readLists(f, examples)
	}
	return fmt.Errorf("nothing reads the column %q", f.Name)
}

func (run *exampleRun) readLists(f *fieldRun, examples []int64) error {
	f.lists = arrays.Resize(f.lists, len(examples))
	for row, list := range f.lists {
		f.lists[row] = list[:0]
	}
	if f.Encoding == format.ClassNumber {
		return run.reader.Classes(run.split, examples, func(row int, class uint32) {
			f.lists[row] = binary.LittleEndian.AppendUint32(f.lists[row], class)
		})
	}
	visit := func(row int, list []byte, _ *paging.Mapping, _ *index) error {
		f.lists[row] = append(f.lists[row], list...)
		return nil
	}
	return run.reader.eachList(run.split, f.Name, examples, visit)
}

func (run *exampleRun) each(extents []Extent, visit func(*format.Example) error) error {
	example, start := &run.example, 0
	for row, extent := range extents {
		end := start + extent.Length
		example.Tokens, example.Origin = run.tokens[start:end], run.origins[row]
		example.LossMask, example.Classes, example.Tags, example.Texts = nil, nil, nil, nil // visit may have set them
		for i := range run.fields {
			f := &run.fields[i]
			switch f.Shape {
			case format.PerToken:
				example.SetBytes(f.Name, f.data[start*f.size:end*f.size])
			case format.ListPerExample:
				example.SetBytes(f.Name, f.lists[row])
			case format.Cells:
				columns := len(run.cells) / len(extents)
				example.Kept = run.cells[row*columns:][:columns]
			default:
				example.SetBytes(f.Name, f.data[row*f.size:][:f.size])
			}
		}
		if err := visit(example); err != nil {
			return err
		}
		start = end
	}
	return nil
}
