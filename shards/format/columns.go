package format

import "slices"

// A Field is the name of a column that a split's examples may carry beside their tokens.
type Field string

// The fields. [Columns] describes each.
const (
	FieldBoundary Field = "boundary"  // the index of the token at which a pair's second segment starts
	FieldLossMask Field = "loss_mask" // 1 for each token that is to be predicted, and 0 for each other
	FieldClass    Field = "class"     // one class
	FieldClasses  Field = "classes"   // any number of classes
	FieldValue    Field = "value"     // a label that is a real number
	FieldTags     Field = "tags"      // a class, or NoTag, for each token
	FieldKept     Field = "kept"      // a Cell for each of Meaning.Kept
	FieldTexts    Field = "texts"     // a TextEntry for each of the texts that the tokens are
)

// These columns are no fields. A shard's entry says whether it has them, and a reader may ignore them.
const (
	KeptCodes Field = "kept.codes" // for each example, which text a kept cell has
	KeptTexts Field = "kept.texts" // those texts
	Origins   Field = "origins"    // each example's file and line
)

// Columns describes every column that a shard can hold. Writing, reading, checking, compressing and
// the fingerprint all follow it. Fields are stored and hashed in this order, so a new one goes last.
var Columns = []Column{
	TokensColumn:  {Name: "tokens", Shape: PerToken, Type: ID},
	OffsetsColumn: {Name: "offsets", Shape: Offsets, Type: Uint32, Encoding: Differences},

	{Name: FieldBoundary, Type: Uint32, Encoding: TokenIndex},
	{Name: FieldLossMask, Shape: PerToken, Type: Uint8},
	{Name: FieldClass, Type: ID, Encoding: ClassNumber, Hash: HashClassNames, Label: true},
	{Name: FieldClasses, Shape: ListPerExample, Type: ID, Encoding: ClassNumber, Hash: HashClassSet, Label: true},
	{Name: FieldClasses + offsetsSuffix, Shape: Offsets, Type: Uint32, Encoding: Differences},
	{Name: FieldValue, Type: Float32, Label: true},
	{Name: FieldTags, Shape: PerToken, Type: ID, Encoding: ClassPlusOne, Hash: HashClassNames, Label: true},
	{Name: FieldKept, Shape: Cells, Type: Float64},
	{Name: KeptCodes, Shape: Auxiliary, Type: ID},
	{Name: KeptTexts, Shape: Auxiliary, Type: Uint8},
	{Name: KeptTexts + offsetsSuffix, Shape: Auxiliary, Type: Uint32, Encoding: Differences},
	{Name: Origins, Shape: Auxiliary, Type: Uint8},
	{Name: FieldTexts, Shape: ListPerExample, Type: Uint64},
	{Name: FieldTexts + offsetsSuffix, Shape: Offsets, Type: Uint32, Encoding: Differences},
}

const (
	// TokensColumn and OffsetsColumn are the indexes in [Columns] of the two that every shard has.
	TokensColumn, OffsetsColumn = 0, 1
	// MaxColumns bounds the length of [Columns]. A shard's header has room for 21 compressed columns.
	MaxColumns = 18

	offsetsSuffix = ".offsets"
)

// A Column describes one array of a shard. By default it has one plain value for each example, and
// that value enters the fingerprint.
type Column struct {
	Name     Field
	Shape    Shape
	Type     Type
	Encoding Encoding
	Hash     Hashing
	// Label says that the column needs [Meaning.Labels].
	Label bool
}

// A Shape says how a column's values belong to examples.
type Shape int

// The shapes.
const (
	PerExample     Shape = iota // one for each example
	PerToken                    // one for each token
	ListPerExample              // any number for each example, cut by the column <name>.offsets
	Offsets                     // where each example starts in another column, then where the last ends
	Cells                       // a row for each example, laid out by the shard's [KeptLayout]s
	Auxiliary                   // in a way of its own
)

// A Type is the kind of number that a column holds.
type Type struct {
	// Kind is 'u' for unsigned or 'f' for floating-point, as in a shard's header.
	Kind uint8
	// Size is the bytes of one value in memory, and on disk unless it is narrowed.
	Size uint8
	// Narrows says that a shard stores 2 bytes a value if all values fit.
	Narrows bool
}

// The types. An ID is a uint32 that stands for a token, a class or a text.
var (
	Uint8   = Type{Kind: 'u', Size: 1}
	Uint32  = Type{Kind: 'u', Size: 4}
	Uint64  = Type{Kind: 'u', Size: 8}
	ID      = Type{Kind: 'u', Size: 4, Narrows: true}
	Float32 = Type{Kind: 'f', Size: 4}
	Float64 = Type{Kind: 'f', Size: 8}
)

// Allows reports whether a shard may store values of this type in width bytes.
func (t Type) Allows(width int64) bool { return width == int64(t.Size) || t.Narrows && width == 2 }

// An Encoding says how a stored number relates to the value that callers see.
type Encoding int

// The encodings.
const (
	Plain        Encoding = iota
	TokenIndex            // plain, and at most the example's length
	Differences           // plain, but a compressed block holds what each value adds to the one before
	ClassNumber           // the build's number of a class, which the shard's class map turns into the dataset's
	ClassPlusOne          // one more than a ClassNumber, and 0 for NoTag
)

// A Hashing says what a field adds to its example's hash, and so to the fingerprint.
type Hashing int

// The hashings. Classes count by name, since their numbers depend on the order of the input.
const (
	HashValues     Hashing = iota // its bytes
	HashClassNames                // the hash of each class's name, and 0 for NoTag
	HashClassSet                  // those hashes, sorted and without repeats
	HashNothing                   // the field is outside the fingerprint
)

// Index returns the index in [Columns] of the column with this name, or -1.
func (f Field) Index() int {
	for i := range Columns {
		if Columns[i].Name == f {
			return i
		}
	}
	return -1
}

// Column returns the entry in [Columns] with this name, which must be there.
func (f Field) Column() *Column { return &Columns[f.Index()] }

// OffsetsIndex returns the index in [Columns] of the offsets that cut a column into lists or texts.
func (c *Column) OffsetsIndex() int { return (c.Name + offsetsSuffix).Index() }

// ColumnsOf returns the columns of these fields, in stored order. It skips names that are not fields.
func ColumnsOf(fields ...Field) []*Column {
	var columns []*Column
	for i := range Columns {
		c := &Columns[i]
		if i != TokensColumn && c.Shape != Offsets && c.Shape != Auxiliary && slices.Contains(fields, c.Name) {
			columns = append(columns, c)
		}
	}
	return columns
}
