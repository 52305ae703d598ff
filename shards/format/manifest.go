package format

import (
	"encoding/json"
	"errors"
	"math"
	"regexp"
	"strconv"
	"sync"
)

const (
	// ManifestName is the file that makes a folder a dataset.
	ManifestName = "manifest.json"
	// Version is the format version that this release writes, and the newest that it reads.
	Version = 1
	// MaxID is the largest token id.
	MaxID = 1<<31 - 1
	// MaxClasses bounds the classes of one dataset.
	MaxClasses = 1 << 22
	// Zstd names the compression of shards, and the feature that a reader needs for it.
	Zstd = "zstd"
	// BitPacking is the feature that a reader needs for a shard that has [ShardEntry.PackedBits].
	BitPacking = "bit_packing"

	// DatasetFormat marks the manifest of a dataset, and partFormat that of a part of a distributed build.
	DatasetFormat, PartFormat = "tokenfeed", "tokenfeed-part"
	// MaxManifestBytes bounds a manifest, and each of a tokenizer's files.
	MaxManifestBytes = 512 << 20
	blankChecksum    = "00000000"
)

// Tasks say what a dataset's examples are for.
const (
	TaskLM       = "lm"
	TaskClassify = "classify"
	TaskMLM      = "mlm"
	// TaskTags has a class for each token, in [FieldTags].
	TaskTags = "tags"
	// TaskSeq2Seq has a source, then from [FieldBoundary] on a target. Each has the whole template.
	TaskSeq2Seq = "seq2seq"
	// TaskPreference has a prompt and its chosen reply, then from [FieldBoundary] on the prompt and
	// its rejected reply. [FieldLossMask] marks the replies.
	TaskPreference = "preference"
	// TaskUnpaired has a prompt, and from [FieldBoundary] on a reply, which [FieldLossMask] marks too. Its
	// [FieldClass] is 1 if the reply is a good one, and otherwise 0.
	TaskUnpaired = "unpaired"
	// TaskEmbed has several texts, each with the whole template. [FieldTexts] cuts them apart.
	TaskEmbed = "embed"
)

// Tasks lists them all.
var Tasks = []string{TaskLM, TaskClassify, TaskMLM, TaskSeq2Seq, TaskTags, TaskPreference, TaskUnpaired, TaskEmbed}

// taskFields are those that each split of a task has.
var taskFields = map[string][]Field{
	TaskSeq2Seq:    {FieldBoundary},
	TaskPreference: {FieldBoundary, FieldLossMask},
	TaskUnpaired:   {FieldBoundary, FieldLossMask},
	TaskEmbed:      {FieldTexts},
}

// Label types say what a dataset's labels mean.
const (
	LabelName  = "name"  // one class, known by its name
	LabelIndex = "index" // one class, known by its number
	LabelMulti = "multi" // any number of classes
	LabelFloat = "float" // a real number
)

// Manifest is a dataset's table of contents.
type Manifest struct {
	Format   string `json:"format"`
	Version  int    `json:"version"`
	Checksum string `json:"checksum"`
	// Features are what a reader must understand: it refuses a dataset with one it does not know.
	Features []string `json:"features"`
	Meaning
	LargestID uint32 `json:"largest_id"`
	// ClassMaps turn the class numbers stored in shards into the dataset's.
	ClassMaps [][]uint32   `json:"class_maps,omitempty"`
	Splits    []SplitEntry `json:"splits"`
}

// Meaning is the part of the manifest that the builder supplies.
type Meaning struct {
	Task      string     `json:"task"`
	Special   SpecialIDs `json:"special_ids"`
	Template  Template   `json:"template"`
	Labels    *Labels    `json:"labels,omitempty"`
	Tokenizer *Tokenizer `json:"tokenizer,omitempty"`
	// Texts describes the columns in each example's [FieldTexts].
	Texts []TextColumn `json:"texts,omitempty"`
	// Kept describes the cells in each example's [FieldKept].
	Kept []KeptColumn `json:"kept,omitempty"`
	// Inputs names what the examples' origins point at.
	Inputs FileNames `json:"files,omitzero"`
	// Continuations has a bit for each id, lowest first, that is set if the token continues a word.
	// Whole-word masks need it.
	Continuations []byte `json:"continuations,omitempty"`
	// Recipe is how the dataset was built. Only the builder interprets it.
	Recipe json.RawMessage `json:"recipe,omitempty"`
}

// SpecialIDs are the ids with a role. Each is nil where the tokenizer has none.
type SpecialIDs struct {
	Pad     *uint32 `json:"pad,omitempty"`
	BOS     *uint32 `json:"bos,omitempty"`
	EOS     *uint32 `json:"eos,omitempty"`
	Unknown *uint32 `json:"unknown,omitempty"`
	Mask    *uint32 `json:"mask,omitempty"`
	// All lists every special id, these included.
	All []uint32 `json:"all,omitempty"`
}

// Template counts the fixed tokens stored before, between and after each example's segments.
// A cut keeps them.
type Template struct {
	Before  int `json:"before"`
	Between int `json:"between"`
	After   int `json:"after"`
	// TypeIDs has one entry for each fixed token and each segment of a pair, in order. It is
	// empty unless the examples are pairs and the model takes token_type_ids.
	TypeIDs []int `json:"type_ids,omitempty"`
	// CutLeft says that the tokenizer cuts a long segment's start, not its end.
	CutLeft bool `json:"cut_left,omitempty"`
}

// Labels describes the labels of all splits.
type Labels struct {
	Type string `json:"type"`
	// Count is the number of classes, or 1 for [LabelFloat].
	Count int `json:"count"`
	// Names is empty, or names each class.
	Names []string `json:"names,omitempty"`
}

// AllNames names each class. One with no name goes by its number.
func (l *Labels) AllNames() []string {
	if len(l.Names) > 0 || l.Type == LabelFloat {
		return l.Names
	}
	names := make([]string, l.Count)
	for class := range names {
		names[class] = strconv.Itoa(class)
	}
	return names
}

// Tokenizer describes the tokenizer that made the ids.
type Tokenizer struct {
	Name      string `json:"name"`
	VocabSize int    `json:"vocab_size"`
	// Hash covers all the files, which lie in the folder tokenizer/<Hash>. A build sets it and Files.
	Hash  string   `json:"hash"`
	Files []string `json:"files"`
}

// SplitEntry lists a split's shards, in order.
type SplitEntry struct {
	Name   string       `json:"name"`
	Fields []Field      `json:"fields,omitempty"`
	Shards []ShardEntry `json:"shards"`
}

// ShardEntry describes the file <split>/<Hash>.shard.
type ShardEntry struct {
	Hash        string      `json:"hash"`
	Bytes       int64       `json:"bytes"`
	Examples    int64       `json:"examples"`
	Tokens      int64       `json:"tokens"`
	Longest     int         `json:"longest"`
	Fingerprint Fingerprint `json:"fingerprint"`
	// TokenBits is the bits in which each id is stored. Where it is 0, the shard's header says 16 or 32.
	TokenBits int `json:"token_bits,omitempty"`
	// Compression is empty, or [Zstd].
	Compression string `json:"compression,omitempty"`
	// ClassMap indexes [Manifest.ClassMaps]. Without it, stored class numbers stand as they are.
	ClassMap *int `json:"class_map,omitempty"`
	// Kept has a layout for each kept column. It is nil if they all have only numbers.
	Kept []KeptLayout `json:"kept,omitempty"`
	// Origins is nil if the shard stores none.
	Origins *ShardOrigins `json:"origins,omitempty"`
}

// PackedBits is TokenBits, or 0 if the shard's ids are plain values of 2 or 4 bytes.
func (s *ShardEntry) PackedBits() int64 {
	if s.TokenBits == 16 || s.TokenBits == 32 {
		return 0
	}
	return int64(s.TokenBits)
}

// Totals counts the split's examples and tokens.
func (s *SplitEntry) Totals() (examples, tokens int64) {
	for _, shard := range s.Shards {
		examples += shard.Examples
		tokens += shard.Tokens
	}
	return examples, tokens
}

var (
	splitName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pN][\pL\pN_.-]{0,63}$`) })
	hashName  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[0-9a-f]{32}$`) })

	ErrNotManifest = errors.New("is not a tokenfeed manifest")
)

// IsPart tells the manifest of one part of a distributed build from that of a dataset.
func (m *Manifest) IsPart() bool { return m.Format == PartFormat }

// MayShrink reports whether a copy may store the ids in fewer bits. Shards with no TokenBits are from a
// release that gave 4 bytes to any id over 65,535.
func (m *Manifest) MayShrink() bool {
	for _, split := range m.Splits {
		for _, shard := range split.Shards {
			if m.LargestID > math.MaxUint16 && shard.TokenBits == 0 && shard.Compression == "" {
				return true
			}
		}
	}
	return false
}

// Compression reports whether some of the shards are compressed, and whether some are not.
func (m *Manifest) Compression() (compressed, plain bool) {
	for _, split := range m.Splits {
		for _, shard := range split.Shards {
			compressed, plain = compressed || shard.Compression != "", plain || shard.Compression == ""
		}
	}
	return compressed, plain
}
