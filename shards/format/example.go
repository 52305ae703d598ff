package format

import (
	"encoding/binary"
	"math"
	"slices"
	"unsafe"

	"github.com/tokenfeed/tokenfeed/internal/arrays"
)

// MaxExampleTokens bounds one example.
const MaxExampleTokens = 1 << 30

// NoTag marks a token that has no class.
const NoTag = math.MaxUint32

// An Example is one stored record. Only the fields of its split are stored. Classes are numbers that the
// build gave out when an example is written, and the dataset's numbers when it is read.
//
// Any [PerExample] field is written with [Set] and read with [Get], so a new one needs no member. The
// fields that nearly every record of a task has are members too, which spares a search by name.
type Example struct {
	// Tokens is the whole example, with the template's fixed tokens.
	Tokens   []uint32
	Boundary int
	LossMask []byte
	Class    uint32
	Classes  []uint32
	Value    float32
	Tags     []uint32
	Kept     []Cell
	Texts    []TextEntry
	// Origin is stored if the first example of a shard has one.
	Origin Origin

	others []fieldValues
}

type fieldValues struct {
	field Field
	data  []byte
}

// Set copies the values of a [PerExample] field into the example. T must be the column's type. An
// example that is used again keeps its values and its memory, so only the first call allocates.
func Set[T arrays.Number](e *Example, field Field, values ...T) {
	e.setValues(field, arrays.Cast[byte](values))
}

// Get returns the values of a field, which alias the example. T must be the column's type.
func Get[T arrays.Number](e *Example, field Field) []T { return arrays.Cast[T](e.Bytes(field)) }

// Bytes returns the values of any field but [FieldKept]. They alias the example.
func (e *Example) Bytes(field Field) []byte {
	switch field {
	case FieldBoundary:
		return (*[4]byte)(unsafe.Pointer(&e.Boundary))[:] // its low half
	case FieldLossMask:
		return e.LossMask
	case FieldClass:
		return (*[4]byte)(unsafe.Pointer(&e.Class))[:]
	case FieldClasses:
		return arrays.Cast[byte](e.Classes)
	case FieldValue:
		return (*[4]byte)(unsafe.Pointer(&e.Value))[:]
	case FieldTags:
		return arrays.Cast[byte](e.Tags)
	case FieldTexts:
		return arrays.Cast[byte](e.Texts)
	}
	for _, v := range e.others {
		if v.field == field {
			return v.data
		}
	}
	return nil
}

// SetBytes is the reverse of [Example.Bytes]. The example may alias data afterwards.
func (e *Example) SetBytes(field Field, data []byte) {
	switch field {
	case FieldLossMask:
		e.LossMask = data
	case FieldClasses:
		e.Classes = arrays.Cast[uint32](data)
	case FieldTags:
		e.Tags = arrays.Cast[uint32](data)
	case FieldTexts:
		e.Texts = arrays.Cast[TextEntry](data)
	default:
		e.setValues(field, data)
	}
}

func (e *Example) setValues(field Field, data []byte) {
	switch field {
	case FieldBoundary:
		e.Boundary = int(binary.LittleEndian.Uint32(data))
	case FieldClass:
		e.Class = binary.LittleEndian.Uint32(data)
	case FieldValue:
		e.Value = math.Float32frombits(binary.LittleEndian.Uint32(data))
	default:
		i := slices.IndexFunc(e.others, func(v fieldValues) bool { return v.field == field })
		if i < 0 {
			i = len(e.others)
			e.others = append(e.others, fieldValues{field: field})
		}
		e.others[i].data = append(e.others[i].data[:0], data...)
	}
}
