package format

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
)

// DecodeManifest reads and checks the manifest of a dataset or of a part. Its errors follow a file's name.
func DecodeManifest(data []byte) (*Manifest, error) {
	remedy := "\nhint: copy the dataset again, or rebuild it"
	var m Manifest
	// A newer version may give a member another type, so its number is judged before that error.
	err := json.Unmarshal(data, &m)
	if m.IsPart() {
		remedy = "\nhint: build the part again"
	}
	ours := m.Format == DatasetFormat || m.IsPart()
	switch {
	case !ours && err != nil:
		return nil, fmt.Errorf("%w, or is damaged: %w%s", ErrNotManifest, err, remedy)
	case !ours:
		return nil, ErrNotManifest
	case m.IsPart() && m.Version != Version:
		return nil, fmt.Errorf("has format version %d, not %d\n"+
			"hint: build and merge with one version of tokenfeed", m.Version, Version)
	case m.Version > Version:
		return nil, fmt.Errorf("has format version %d, and this tokenfeed reads up to version %d\n"+
			"hint: upgrade tokenfeed", m.Version, Version)
	case err != nil:
		return nil, fmt.Errorf("is damaged: %w%s", err, remedy)
	}
	for _, feature := range m.Features {
		if ColumnsOf(Field(feature)) == nil && !slices.Contains([]string{Zstd, KeptCells, BitPacking}, feature) {
			return nil, fmt.Errorf("needs the feature %q, which this tokenfeed lacks\n"+
				"hint: upgrade tokenfeed", feature)
		}
	}
	if m.Checksum != manifestChecksum(data, m.Checksum) {
		return nil, errors.New("was edited or damaged: its checksum does not match" + remedy)
	}
	if err := m.validate(); err != nil {
		return nil, fmt.Errorf("is not valid: %w%s", err, remedy)
	}
	return &m, nil
}

// manifestChecksum ignores white space, so that a change of line ends does no harm.
func manifestChecksum(data []byte, stored string) string {
	var compact bytes.Buffer
	_ = json.Compact(&compact, data) // every caller has valid JSON
	blanked := bytes.Replace(compact.Bytes(), checksumMember(stored), checksumMember(blankChecksum), 1)
	return fmt.Sprintf("%08x", crc32.Checksum(blanked, crc32.MakeTable(crc32.Castagnoli)))
}

func checksumMember(value string) []byte { return []byte(`"checksum":"` + value + `"`) }

// Encode sets the manifest's features and checksum, and returns its file. It refuses a manifest that
// could not be read back.
func (m *Manifest) Encode() ([]byte, error) {
	if err := m.validate(); err != nil {
		return nil, err
	}
	m.setFeatures()
	m.Checksum = blankChecksum
	blank, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	m.Checksum = manifestChecksum(blank, blankChecksum)
	data, err := json.MarshalIndent(m, "", " ")
	data = append(data, '\n')
	if len(data) > MaxManifestBytes {
		return nil, fmt.Errorf("its manifest would have %d bytes, over the limit of %d\n"+
			"hint: use fewer parts or fewer classes", len(data), MaxManifestBytes)
	}
	return data, err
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
			if shard.PackedBits() != 0 {
				add(BitPacking)
			}
			if slices.ContainsFunc(shard.Kept, func(l KeptLayout) bool { return l.Inexact }) {
				add(KeptCells)
			}
		}
	}
}

// validate makes sure that no number in the manifest can send a reader out of bounds.
func (m *Manifest) validate() error {
	if m.IsPart() && m.Labels == nil {
		return errors.New("it does not name its classes")
	}
	if m.IsPart() && len(m.Splits) == 0 {
		return nil // it had no input
	}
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
	if !slices.Contains(Tasks, m.Task) {
		return fmt.Errorf("this tokenfeed does not know the task %q", m.Task)
	}
	if count := len(m.Texts); (m.Task == TaskEmbed) != (count > 0) || count > MaxTextColumns {
		return fmt.Errorf("it names %d texts for the task %s", count, m.Task)
	}
	for _, kept := range m.Kept {
		if kept.Type != "" && kept.Type != KeptBoolean && !kept.IsText() {
			return fmt.Errorf("this tokenfeed does not know the type %q of a kept column", kept.Type)
		}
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
	for _, column := range ColumnsOf(split.Fields...) {
		if column.Label && m.Labels == nil {
			return errors.New("has labels that the manifest does not describe")
		}
	}
	lacks := func(field Field) bool { return !slices.Contains(split.Fields, field) }
	if slices.ContainsFunc(taskFields[m.Task], lacks) {
		return fmt.Errorf("lacks a field that the task %s needs", m.Task)
	}
	if m.Task != TaskEmbed && !lacks(FieldTexts) {
		return fmt.Errorf("has texts, for which the task %s has no use", m.Task)
	}
	for _, shard := range split.Shards {
		badMap := shard.ClassMap != nil && (*shard.ClassMap < 0 || *shard.ClassMap >= len(m.ClassMaps))
		badCounts := shard.Examples < 1 || shard.Tokens < 0 || max(shard.Examples, shard.Tokens) >= 1<<32
		badKept := shard.Kept != nil && len(shard.Kept) != len(m.Kept) ||
			slices.ContainsFunc(shard.Kept, func(l KeptLayout) bool { return l.Texts < 0 || l.Texts > shard.Examples })
		if badMap || badCounts || badKept || shard.Bytes < 1 || !hashName().MatchString(shard.Hash) {
			return fmt.Errorf("has an impossible entry for shard %q", shard.Hash)
		}
	}
	return nil
}
