// Package arrays reuses the memory of slices: at another length, or as another type of number.
package arrays

import (
	"slices"
	"unsafe"
)

// Number is any type that a column or a tensor holds.
type Number interface {
	~uint8 | ~int8 | ~uint16 | ~int16 | ~uint32 | ~int32 | ~uint64 | ~int64 | ~float32 | ~float64
}

// Cast views the same memory as another type. The stored formats are little-endian, as is every supported
// processor.
func Cast[To, From Number](values []From) []To {
	size := len(values) * int(unsafe.Sizeof(From(0)))
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(values))), size/int(unsafe.Sizeof(To(0))))
}

// Resize returns a slice of this length, in the memory of values if that is large enough. Its
// contents are arbitrary.
func Resize[T any](values []T, length int) []T { return slices.Grow(values[:0], length)[:length] }

// CountTrue counts the values that are true.
func CountTrue(values []bool) (count int) {
	for _, flag := range Flags(values) {
		count += int(flag)
	}
	return count
}

// Flags views booleans as 0 and 1, to be added up with no branch.
func Flags(values []bool) []uint8 {
	return unsafe.Slice((*uint8)(unsafe.Pointer(unsafe.SliceData(values))), len(values))
}
