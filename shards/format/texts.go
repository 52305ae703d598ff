package format

import (
	"github.com/zeebo/xxh3"

	"github.com/tokenfeed/tokenfeed/internal/arrays"
)

const (
	// MaxTextColumns bounds [Meaning.Texts].
	MaxTextColumns = 64
	// MaxTextTokens bounds one text of an example that has several.
	MaxTextTokens = 1<<textLengthBits - 1

	textLengthBits = 24
	endsColumnBit  = 1 << textLengthBits
	textHashShift  = textLengthBits + 1
)

// A TextColumn is one of the texts that each example of [TaskEmbed] has.
type TextColumn struct {
	Name string `json:"name"`
	// List says that an example may have several texts here.
	List bool `json:"list,omitempty"`
}

// TextColumnNames has the name of each of [Meaning.Texts].
func (m *Meaning) TextColumnNames() (names []string) {
	for _, column := range m.Texts {
		names = append(names, column.Name)
	}
	return names
}

// A TextEntry describes one text of an example, in [FieldTexts]. From the lowest bit on it has the text's
// length in 24 bits, a bit that is set for the last text of a column, and 39 bits of a hash.
type TextEntry uint64

// NewTextEntry takes a hash from [HashText].
func NewTextEntry(length int, hash uint64, endsColumn bool) TextEntry {
	entry := TextEntry(hash<<textHashShift | uint64(length))
	if endsColumn {
		entry |= endsColumnBit
	}
	return entry
}

// HashText names a text by its ids. Two texts that share a hash by chance are only kept apart for no reason.
func HashText(ids []uint32) uint64 { return xxh3.Hash(arrays.Cast[byte](ids)) >> textHashShift }

// Length counts the text's tokens, with those of the template.
func (e TextEntry) Length() int { return int(e & MaxTextTokens) }

// EndsColumn says that the next text belongs to the next column.
func (e TextEntry) EndsColumn() bool { return e&endsColumnBit != 0 }

// Hash is equal for equal texts.
func (e TextEntry) Hash() uint64 { return uint64(e >> textHashShift) }
