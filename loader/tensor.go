package loader

import "github.com/tokenfeed/tokenfeed/internal/arrays"

// A Type is that of a tensor's elements. The numbers are those on the wire.
type Type int32

// The types.
const (
	Uint8 Type = iota + 1
	Uint16
	Int16
	Int32
	Int64
	Float32
	Bool
)

// Size is the bytes in one element.
func (t Type) Size() int { return [...]int{0, 1, 2, 2, 4, 8, 4, 1}[t] }

// A Tensor is a narrow view into a payload. Widened to Type and with its runs filled, it is what
// the model gets. Several tensors may view the same bytes.
type Tensor struct {
	Key          string
	Stored, Type Type
	// Dimensions is 2, 1 for a vector of Rows elements, or 0 for a plain number.
	Dimensions    int
	Rows, Columns int
	// Offset and RowStride are in bytes.
	Offset, RowStride int
	// Runs holds start, stop and step of each slice of the flattened tensor that is set to Fill.
	Runs []int64
	Fill int64
	// Single cells are set to Fill too. The payload lists that many from CellsOffset on, as int64.
	Cells, CellsOffset int
	// If Segments is not 0, the payload has that many lengths, and the flattened tensor counts up from 0 in each.
	Segments int

	// grid has the ids that the tensor goes with.
	grid         *grid
	cells        []int64
	joinedOffset int
	// write fills the tensor's own bytes. It is nil for a view of the ids.
	write writer
}

// A Batch is what one rank trains on in one step.
type Batch struct {
	Tensors []Tensor
	// RealRows counts the rows that are not there only to fill the last step.
	RealRows int64
	// StepRows counts those of all ranks, in an epoch's last step if that is not full.
	StepRows int64
	// StepLabels is what [Order.StepLabels] gives, if the collator counts labels.
	StepLabels int64
	// Substitutes counts the rows that stand in for one that was excluded, or that held a duplicate.
	Substitutes int64
	// Next is where the run stands after this batch.
	Next Cursor
	// Seed is for a client's own random choices. It follows from the run's seed and the place of the first row.
	Seed uint64

	plan *plan
}

// Tokens gives the columns of a row of padded ids that are no padding.
func (t *Tensor) Tokens(row int) (first, end int) {
	s := &t.grid.sequences[row]
	return int(s.column), int(s.column + s.length)
}

// Values widens the tensor as a client does, in row-major order.
func (t *Tensor) Values(payload []byte) []float64 {
	values := make([]float64, t.Rows*t.Columns)
	if t.Segments > 0 {
		countUp(values, arrays.Cast[int32](payload[t.Offset:])[:t.Segments])
		return values
	}
	for row := range t.Rows {
		to, from := values[row*t.Columns:][:t.Columns], payload[t.Offset+row*t.RowStride:]
		switch t.Stored {
		case Uint8, Bool:
			convert(to, from)
		case Uint16:
			convert(to, arrays.Cast[uint16](from))
		case Int16:
			convert(to, arrays.Cast[int16](from))
		case Int32:
			convert(to, arrays.Cast[int32](from))
		case Int64:
			convert(to, arrays.Cast[int64](from))
		case Float32:
			convert(to, arrays.Cast[float32](from))
		}
	}
	for runs := t.Runs; len(runs) > 0; runs = runs[3:] {
		for i := runs[0]; i < min(runs[1], int64(len(values))); i += runs[2] {
			values[i] = float64(t.Fill)
		}
	}
	for _, cell := range arrays.Cast[int64](payload[t.CellsOffset:])[:t.Cells] {
		if cell < int64(len(values)) { // a caller may have lowered Rows
			values[cell] = float64(t.Fill)
		}
	}
	return values
}

func countUp(values []float64, lengths []int32) {
	for _, length := range lengths {
		own := values[:min(int(length), len(values))]
		for i := range own {
			own[i] = float64(i)
		}
		values = values[len(own):]
	}
}

// ownSize is the bytes that the tensor's writer fills.
func (t *Tensor) ownSize() int {
	if t.Segments > 0 {
		return t.Segments * t.Stored.Size()
	}
	return max(t.Rows*t.RowStride, t.Columns)
}

// convert fills dst from the start of src.
func convert[To, From arrays.Number](dst []To, src []From) {
	for i, value := range src[:len(dst)] {
		dst[i] = To(value)
	}
}

// fill doubles what it has written, which is faster than a loop for all but short slices.
func fill[T arrays.Number](dst []T, value T) {
	if value == 0 {
		clear(dst)
		return
	}
	n := min(len(dst), 16)
	for i := range dst[:n] {
		dst[i] = value
	}
	for ; n < len(dst); n *= 2 {
		copy(dst[n:], dst[:n])
	}
}

// addRun adds the cells from start up to stop to runs. Evenly spaced single cells, such as each
// row's first, share one run.
func addRun(runs []int64, start, stop int64) []int64 {
	if start >= stop {
		return runs
	}
	if n := len(runs); n > 0 && stop == start+1 {
		last := runs[n-3:]
		gap := stop - last[1]
		if alone := last[1] == last[0]+1; alone || gap == last[2] {
			last[1], last[2] = stop, gap
			return runs
		}
	}
	return append(runs, start, stop, 1)
}
