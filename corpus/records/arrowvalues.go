package records

import (
	"math/big"
	"strconv"
	"time"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// An arrowGetter reads one row of an array. Choosing it once for a chunk keeps
// type switches out of the loop over rows.
type arrowGetter func(row int, record *Record) Value

func newArrowGetter(column arrow.Array, steps []int) arrowGetter {
	get := newPresentGetter(column, steps)
	if column.NullN() == 0 {
		return get
	}
	return func(row int, record *Record) Value {
		if column.IsNull(row) {
			return Value{Kind: Null}
		}
		return get(row, record)
	}
}

// newFieldGetter also reads Arrow's own extension types. In that for JSON, datasets stores values of mixed kinds.
func newFieldGetter(field arrow.Field, column arrow.Array, steps []int) arrowGetter {
	get := newArrowGetter(column, steps)
	name, _ := field.Metadata.GetValue("ARROW:extension:name")
	if extension, ok := field.Type.(arrow.ExtensionType); ok {
		name = extension.ExtensionName()
	}
	switch name {
	case "arrow.json":
		return func(row int, record *Record) Value { return storedJSON(get(row, record)) }
	case "arrow.uuid":
		return func(row int, record *Record) Value {
			id := get(row, record)
			if id.Kind == Null {
				return id
			}
			return record.spell(Text, appendUUID(record.bytes, id.Bytes))
		}
	}
	return get
}

// newObjectGetter may leave out nulls, which is how a table stores the members that a row lacks.
func newObjectGetter(column *array.Struct, nulls bool) arrowGetter {
	fields := column.DataType().(*arrow.StructType).Fields()
	getters := make([]arrowGetter, len(fields))
	for i, field := range fields {
		getters[i] = newFieldGetter(field, column.Field(i), nil)
	}
	var scratch Record
	return spelled(Object, func(dst []byte, row int) []byte {
		dst = append(dst, '{')
		for i, get := range getters {
			scratch.reset(0, 0)
			if member := get(row, &scratch); nulls || member.Kind != Null {
				dst = appendJSONItem(appendJSONKey(dst, fields[i].Name), member, true)
			}
		}
		return append(dst, '}')
	})
}

func newWholeGetter(batch arrow.RecordBatch) arrowGetter {
	get := newObjectGetter(array.RecordToStructArray(batch), true)
	return func(row int, record *Record) Value {
		return Value{Kind: Object, Bytes: withBase64(get(row, record).Bytes)}
	}
}

func newPresentGetter(column arrow.Array, steps []int) arrowGetter {
	switch column := column.(type) {
	case *array.Null:
		return func(int, *Record) Value { return Value{Kind: Null} }
	case array.ExtensionArray:
		return newArrowGetter(column.Storage(), steps)
	case *array.RunEndEncoded:
		get := newArrowGetter(column.Values(), steps)
		return func(row int, record *Record) Value { return get(column.GetPhysicalIndex(row), record) }
	case array.Union:
		return newUnionGetter(column)
	case *array.Decimal32:
		return decimalGetter(column, func(row int) *big.Int { return big.NewInt(int64(column.Value(row))) })
	case *array.Decimal64:
		return decimalGetter(column, func(row int) *big.Int { return big.NewInt(int64(column.Value(row))) })
	case *array.Decimal128:
		return decimalGetter(column, func(row int) *big.Int { return column.Value(row).BigInt() })
	case *array.Decimal256:
		return decimalGetter(column, func(row int) *big.Int { return column.Value(row).BigInt() })
	case *array.Time32:
		return timeGetter(column, column.Values())
	case *array.Time64:
		return timeGetter(column, column.Values())
	case *array.Dictionary:
		// Not column.Dictionary, which writes to an array that other goroutines share.
		get := newArrowGetter(array.MakeFromData(column.Data().Dictionary()), steps)
		return func(row int, record *Record) Value { return get(column.GetValueIndex(row), record) }
	case *array.Struct:
		if len(steps) == 0 {
			return newObjectGetter(column, false)
		}
		return newFieldGetter(column.DataType().(*arrow.StructType).Field(steps[0]), column.Field(steps[0]), steps[1:])
	case array.ListLike:
		return newListGetter(column, steps)
	case interface{ Value(int) string }:
		return func(row int, _ *Record) Value {
			text := column.Value(row)
			return Value{Kind: Text, Bytes: unsafe.Slice(unsafe.StringData(text), len(text))}
		}
	case interface{ Value(int) []byte }:
		return func(row int, _ *Record) Value { return Value{Kind: Text, Bytes: column.Value(row)} }
	case *array.Boolean:
		return spelled(Bool, func(dst []byte, row int) []byte { return strconv.AppendBool(dst, column.Value(row)) })
	case *array.Float16:
		return spelled(Number, func(dst []byte, row int) []byte { return appendFloat(dst, float64(column.Value(row).Float32()), 32) })
	case *array.Float32:
		return spelled(Number, func(dst []byte, row int) []byte { return appendFloat(dst, float64(column.Value(row)), 32) })
	case *array.Float64:
		return spelled(Number, func(dst []byte, row int) []byte { return appendFloat(dst, column.Value(row), 64) })
	case *array.Int64:
		return spelled(Number, func(dst []byte, row int) []byte { return strconv.AppendInt(dst, column.Value(row), 10) })
	}
	kind := Text // dates and times
	if arrow.IsInteger(column.DataType().ID()) {
		kind = Number
	}
	if widen := newWidener(column); widen != nil {
		return func(row int, record *Record) Value {
			record.ints = widen(record.ints, row, row+1)
			return record.spell(Number, strconv.AppendInt(record.bytes, record.ints[len(record.ints)-1], 10))
		}
	}
	return spelled(kind, func(dst []byte, row int) []byte { return append(dst, column.ValueStr(row)...) })
}

func newUnionGetter(column array.Union) arrowGetter {
	getters := make([]arrowGetter, column.NumFields())
	for i := range getters {
		getters[i] = newArrowGetter(column.Field(i), nil)
	}
	if dense, ok := column.(*array.DenseUnion); ok {
		return func(row int, record *Record) Value {
			return getters[dense.ChildID(row)](int(dense.ValueOffset(row)), record)
		}
	}
	return func(row int, record *Record) Value { return getters[column.ChildID(row)](row, record) }
}

func decimalGetter(column arrow.Array, digits func(row int) *big.Int) arrowGetter {
	scale := int(column.DataType().(arrow.DecimalType).GetScale())
	return spelled(Number, func(dst []byte, row int) []byte { return appendDecimal(dst, digits(row), scale) })
}

func timeGetter[T arrow.Time32 | arrow.Time64](column arrow.Array, values []T) arrowGetter {
	unit := column.DataType().(arrow.TemporalWithUnit).TimeUnit().Multiplier()
	return spelled(Text, func(dst []byte, row int) []byte { return appendTimeOfDay(dst, time.Duration(values[row])*unit) })
}

func spelled(kind Kind, write func(dst []byte, row int) []byte) arrowGetter {
	return func(row int, record *Record) Value { return record.spell(kind, write(record.bytes, row)) }
}

// spell makes a value of what was appended to the record's bytes.
func (r *Record) spell(kind Kind, grown []byte) Value {
	value := Value{Kind: kind, Bytes: grown[len(r.bytes):]}
	r.bytes = grown
	return value
}

func newListGetter(list array.ListLike, steps []int) arrowGetter {
	items, field := list.ListValues(), list.DataType().(arrow.ListLikeType).ElemField()
	if len(steps) > 0 {
		get := newFieldGetter(field, items, steps[1:])
		return func(row int, record *Record) Value {
			if start, end := list.ValueOffsets(row); int64(steps[0]) < end-start {
				return get(int(start)+steps[0], record)
			}
			return Value{}
		}
	}
	if widen := newWidener(items); widen != nil && items.NullN() == 0 {
		return func(row int, record *Record) Value {
			start, end := list.ValueOffsets(row)
			used := len(record.ints)
			record.ints = widen(record.ints, int(start), int(end))
			return Value{Kind: Ints, Ints: record.ints[used:]}
		}
	}
	get := newFieldGetter(field, items, nil)
	var scratch Record
	return spelled(List, func(dst []byte, row int) []byte {
		start, end := list.ValueOffsets(row)
		dst = append(dst, '[')
		for i := start; i < end; i++ {
			scratch.reset(0, 0)
			dst = appendJSONItem(dst, get(int(i), &scratch), i == start)
		}
		return append(dst, ']')
	})
}

// newWidener returns a function that appends a range of an integer array, or nil for other types.
func newWidener(column arrow.Array) func(dst []int64, start, end int) []int64 {
	switch column := column.(type) {
	case *array.Int8:
		return widener(column.Values())
	case *array.Int16:
		return widener(column.Values())
	case *array.Int32:
		return widener(column.Values())
	case *array.Int64:
		return widener(column.Values())
	case *array.Uint8:
		return widener(column.Values())
	case *array.Uint16:
		return widener(column.Values())
	case *array.Uint32:
		return widener(column.Values())
	default: // uint64 too, which may not fit
		return nil
	}
}

func widener[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32](values []T) func([]int64, int, int) []int64 {
	return func(dst []int64, start, end int) []int64 {
		for _, value := range values[start:end:len(values)] {
			dst = append(dst, int64(value))
		}
		return dst
	}
}
