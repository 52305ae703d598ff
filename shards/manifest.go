package shards

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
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

	formatName       = "tokenfeed"
	maxManifestBytes = 512 << 20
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
)

// Label types say what a dataset's labels mean.
const (
	LabelName  = "name"  // one class, known by its name
	LabelIndex = "index" // one class, known by its number
	LabelMulti = "multi" // any number of classes
	LabelFloat = "float" // a real number
)

// A Field is something that a split's examples carry beside their tokens.
type Field string

// Each field is stored in the column of the same name, and comes from the [Example] member of
// that name.
const (
	FieldBoundary Field = "boundary"
	FieldLossMask Field = "loss_mask"
	FieldClass    Field = "class"
	FieldClasses  Field = "classes"
	FieldValue    Field = "value"
	FieldTags     Field = "tags"
	FieldKept     Field = "kept"
)

// knownFields is in the order in which fields enter the fingerprint.
var knownFields = []Field{FieldBoundary, FieldLossMask, FieldClass, FieldClasses, FieldValue, FieldTags, FieldKept}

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
	// Kept names the numbers in each example's [FieldKept].
	Kept []KeptColumn `json:"kept,omitempty"`
	// Continuations has a bit for each id, lowest first, that is set if the token continues a word.
	// Whole-word masks need it.
	Continuations []byte `json:"continuations,omitempty"`
	// Recipe is how the dataset was built. Only the builder interprets it.
	Recipe json.RawMessage `json:"recipe,omitempty"`
}

// A KeptColumn is a column of numbers that passes through to batches.
type KeptColumn struct {
	Name string `json:"name"`
	// Whole says that all its numbers are whole.
	Whole bool `json:"whole"`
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
	// Hash covers all the files, which lie in the folder tokenizer/<Hash>. [Build.Commit] sets
	// it and Files.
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
	// Compression is empty, or [Zstd].
	Compression string `json:"compression,omitempty"`
	// ClassMap indexes [Manifest.ClassMaps]. Without it, stored class numbers stand as they are.
	ClassMap *int `json:"class_map,omitempty"`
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

	errNotManifest = errors.New("is not a tokenfeed manifest")
)

// ReadManifest reads and checks the manifest of the dataset in dir.
func ReadManifest(ctx context.Context, dir string) (*Manifest, error) {
	f, err := findFolder(ctx, dir)
	if err != nil {
		return nil, err
	}
	m, _, err := f.readManifest(ctx)
	return m, err
}

func decodeManifest(data []byte) (*Manifest, error) {
	const remedy = "\nhint: copy the dataset again, or rebuild it"
	var m Manifest
	// A newer version may give a member another type, so its number is judged before that error.
	err := json.Unmarshal(data, &m)
	switch {
	case m.Format == formatName+"-part":
		return nil, errors.New("is one part of a distributed build, not a dataset\nhint: join all parts with \"tokenfeed merge\"")
	case m.Format != formatName && err != nil:
		return nil, fmt.Errorf("%w, or is damaged: %w"+remedy, errNotManifest, err)
	case m.Format != formatName:
		return nil, errNotManifest
	case m.Version > Version:
		return nil, fmt.Errorf("has format version %d, and this tokenfeed reads up to version %d\nhint: upgrade tokenfeed", m.Version, Version)
	case err != nil:
		return nil, fmt.Errorf("is damaged: %w"+remedy, err)
	}
	for _, feature := range m.Features {
		if !slices.Contains(knownFields, Field(feature)) && feature != Zstd {
			return nil, fmt.Errorf("needs the feature %q, which this tokenfeed lacks\nhint: upgrade tokenfeed", feature)
		}
	}
	if m.Checksum != manifestChecksum(data, m.Checksum) {
		return nil, errors.New("was edited or damaged: its checksum does not match" + remedy)
	}
	if err := m.validate(); err != nil {
		return nil, fmt.Errorf("is not valid: %w"+remedy, err)
	}
	return &m, nil
}

// manifestChecksum ignores white space, so that a change of line ends does no harm.
func manifestChecksum(data []byte, stored string) string {
	var compact bytes.Buffer
	_ = json.Compact(&compact, data) // every caller has valid JSON
	blanked := bytes.Replace(compact.Bytes(), checksumMember(stored), checksumMember(blankChecksum), 1)
	return fmt.Sprintf("%08x", crc32.Checksum(blanked, castagnoli()))
}

func checksumMember(value string) []byte { return []byte(`"checksum":"` + value + `"`) }

func (m *Manifest) encode() ([]byte, error) {
	m.setFeatures()
	m.Checksum = blankChecksum
	blank, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	m.Checksum = manifestChecksum(blank, blankChecksum)
	data, err := json.MarshalIndent(m, "", " ")
	return append(data, '\n'), err
}

// setFeatures lists what the splits and their shards use.
func (m *Manifest) setFeatures() {
	m.Features = []string{}
	add := func(feature string) {
		if feature != "" && !slices.Contains(m.Features, feature) {
			m.Features = append(m.Features, feature)
		}
	}
	for _, split := range m.Splits {
		for _, field := range split.Fields {
			add(string(field))
		}
		for _, shard := range split.Shards {
			add(shard.Compression)
		}
	}
}

// validate makes sure that no number in the manifest can send a reader out of bounds.
func (m *Manifest) validate() error {
	t := m.Template
	if min(t.Before, t.Between, t.After) < 0 || len(t.TypeIDs) > 0 && len(t.TypeIDs) != t.Before+t.Between+t.After+2 {
		return errors.New("the template's counts and type ids disagree")
	}
	if l := m.Labels; l != nil && (l.Count < 1 || l.Count > MaxClasses || len(l.Names) > 0 && len(l.Names) != l.Count) {
		return fmt.Errorf("it has %d classes and %d names for them", l.Count, len(l.Names))
	}
	if m.Tokenizer != nil && !hashName().MatchString(m.Tokenizer.Hash) {
		return fmt.Errorf("the tokenizer's hash is %q", m.Tokenizer.Hash)
	}
	if !slices.Contains([]string{TaskLM, TaskClassify, TaskMLM, TaskTags, TaskSeq2Seq, TaskPreference}, m.Task) {
		return fmt.Errorf("this tokenfeed does not know the task %q", m.Task)
	}
	if len(m.Splits) == 0 {
		return errors.New("it has no splits")
	}
	for _, split := range m.Splits {
		if err := m.validateSplit(split); err != nil {
			return fmt.Errorf("split %q %w", split.Name, err)
		}
	}
	return nil
}

func (m *Manifest) validateSplit(split SplitEntry) error {
	if !splitName().MatchString(split.Name) {
		return errors.New("has a name that is not allowed")
	}
	if len(split.Shards) == 0 {
		return errors.New("has no examples")
	}
	for _, field := range split.Fields {
		if m.Labels == nil && (field == FieldClass || field == FieldClasses || field == FieldValue || field == FieldTags) {
			return errors.New("has labels that the manifest does not describe")
		}
	}
	has := func(field Field) bool { return slices.Contains(split.Fields, field) }
	if m.Task == TaskSeq2Seq && !has(FieldBoundary) || m.Task == TaskPreference && (!has(FieldBoundary) || !has(FieldLossMask)) {
		return fmt.Errorf("lacks a field that the task %s needs", m.Task)
	}
	for _, shard := range split.Shards {
		badMap := shard.ClassMap != nil && (*shard.ClassMap < 0 || *shard.ClassMap >= len(m.ClassMaps))
		badCounts := shard.Examples < 1 || shard.Tokens < 0 || max(shard.Examples, shard.Tokens) >= 1<<32
		if badMap || badCounts || shard.Bytes < 1 || !hashName().MatchString(shard.Hash) {
			return fmt.Errorf("has an impossible entry for shard %q", shard.Hash)
		}
	}
	return nil
}
