package shards

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
)

// partFormat keeps a part from being opened as a dataset.
const partFormat = formatName + "-part"

// A Part is what one process of a distributed build wrote. It is laid out as a dataset is, but it
// may have no splits, and its labels only name the class numbers that its shards store.
type Part struct {
	// Path is its folder, or the URL of one.
	Path string
	*Manifest
	folder folder
}

// IsPart tells the manifest of a [Part] from that of a dataset.
func (m *Manifest) IsPart() bool { return m.Format == partFormat }

// CommitPart publishes what has been written as a [Part]. Splits with no examples are left out.
func (b *Build) CommitPart(meaning Meaning, tokenizerFiles map[string][]byte) (*Manifest, error) {
	meaning.Labels = &Labels{Type: LabelName, Count: max(len(b.classNames), 1), Names: b.classNames}
	return b.commit(&Manifest{Format: partFormat, Meaning: meaning}, nil, tokenizerFiles)
}

// ReadPart reads and checks the manifest of the part in a folder.
func ReadPart(ctx context.Context, path string) (*Part, error) {
	f, err := findFolder(ctx, path)
	if err != nil {
		return nil, err
	}
	m, err := f.readAnyManifest(ctx)
	if err != nil {
		return nil, err
	}
	if !m.IsPart() {
		return nil, fmt.Errorf("%s is a whole dataset, not a part\nhint: merge joins what \"build --part\" wrote; \"build --append\" adds files to a dataset", f.path)
	}
	return &Part{path, m, f}, nil
}

// readAnyManifest reads the manifest of a dataset or of a part.
func (f folder) readAnyManifest(ctx context.Context) (*Manifest, error) {
	data, err := f.readFile(ctx, ManifestName, maxManifestBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is neither a dataset nor a finished part: %w\nhint: check the path, and that its build has ended", f.path, err)
	} else if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", f.path, err)
	}
	m, err := decodeAnyManifest(data)
	if err != nil {
		return nil, fmt.Errorf("%s %w", f.join(ManifestName), err)
	}
	return m, nil
}

func decodeAnyManifest(data []byte) (*Manifest, error) {
	const remedy = "\nhint: build the part again"
	var m Manifest
	err := json.Unmarshal(data, &m)
	switch {
	case !m.IsPart():
		return decodeManifest(data)
	case m.Version != Version:
		return nil, fmt.Errorf("has format version %d, not %d\nhint: build and merge with one version of tokenfeed", m.Version, Version)
	case err != nil || m.Checksum != manifestChecksum(data, m.Checksum):
		return nil, errors.New("was edited or damaged: its checksum does not match" + remedy)
	}
	if err := m.validateAny(); err != nil {
		return nil, fmt.Errorf("is not valid: %w"+remedy, err)
	}
	return &m, nil
}

func (m *Manifest) validateAny() error {
	switch {
	case !m.IsPart():
	case m.Labels == nil:
		return errors.New("it does not name its classes")
	case len(m.Splits) == 0:
		return nil
	}
	return m.validate()
}

// Open gives access to the part's examples.
func (p *Part) Open(ctx context.Context) (*Dataset, error) {
	return openManifest(ctx, p.Path, p.Manifest)
}

// Borrow appends the shards that the part has in this split, without rewriting them. classes gives
// the number from [Build.Class] for each of the part's, and largestID is the largest in the shards.
func (w *SplitWriter) Borrow(part *Part, classes []uint32, largestID uint32) error {
	b := w.build
	i := slices.IndexFunc(part.Splits, func(split SplitEntry) bool { return split.Name == w.entry.Name })
	if i < 0 || !slices.Equal(part.Splits[i].Fields, w.entry.Fields) {
		return fmt.Errorf("%s lacks the split %q with the fields %q\nhint: build the part again", part.folder.path, w.entry.Name, w.entry.Fields)
	}
	if err := w.finishShard(); err != nil {
		return err
	}
	b.largestID, b.borrowedMaps = max(b.largestID, largestID), append(b.borrowedMaps, slices.Clone(classes))
	for _, shard := range part.Splits[i].Shards {
		if err := b.destination.borrow(part.folder, shardPath(w.entry.Name, shard.Hash), shard.Bytes); err != nil {
			return err
		}
		shard.ClassMap = new(len(b.borrowedMaps) - 1)
		w.entry.Shards = append(w.entry.Shards, shard)
	}
	return nil
}

// LargestID returns the largest id among the examples that were added.
func (w *SplitWriter) LargestID() uint32 { return w.largestID }
