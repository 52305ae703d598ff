package write

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/tokenfeed/tokenfeed/internal/arrays"
	"github.com/tokenfeed/tokenfeed/internal/disk"
	"github.com/tokenfeed/tokenfeed/shards"
	"github.com/tokenfeed/tokenfeed/shards/format"
	"github.com/tokenfeed/tokenfeed/shards/internal/location"
)

const (
	defaultShardTokens = 128 << 20
	// maxBufferedBytes ends a shard once its columns that wait in memory are this large.
	maxBufferedBytes = 32 << 20
	maxSplits        = 64
)

// A destination is a folder or a place in a bucket. What it held stays whole until publish.
type destination interface {
	// workFolder is the local folder in which new files are written.
	workFolder() string
	// checkLock fails if the work folder is no longer this build's.
	checkLock() error
	// occupied reports whether a dataset or a part is already there.
	occupied() bool
	// add takes a file of the work folder that is complete.
	add(name string) error
	// wait returns once the files that were added are no longer needed in the work folder.
	wait() error
	// borrow takes a shard of the part at from, and leaves the part whole.
	borrow(from location.Folder, name string, size int64) error
	// publish puts the encoded manifest in place once its files are durable. The sorted names in
	// present are there from before.
	publish(manifest []byte, files, present []string) error
	close() error
}

// A Build writes one dataset. Nothing appears in its folder before [Build.Commit], and a dataset
// that is already there stays whole until then. It is for one goroutine.
type Build struct {
	// ShardTokens is the size at which a shard ends. It never changes a batch.
	ShardTokens int64
	// Compression is "" or [format.Zstd]. It never changes a batch or a fingerprint.
	Compression string

	out         location.Folder
	destination destination
	overwrite   bool
	base        *format.Manifest // the dataset that this build extends
	earlier     []earlierBuild   // the base, and the parts whose shards are borrowed
	ctx         context.Context  // of Begin
	splits      []*SplitWriter
	largestID   uint32
	classes     map[string]uint32
	classNames  []string
	classHashes []uint64
	// borrowedMaps turn the class numbers of borrowed shards into this build's. Until Commit, the ClassMap
	// of such a shard indexes this list.
	borrowedMaps [][]uint32
}

// Begin starts a build into out, a folder or the URL of one, and waits while another process
// builds in that folder. It refuses one that is neither empty nor a dataset. The caller must call
// [Build.Close].
func Begin(ctx context.Context, out string, overwrite bool) (_ *Build, err error) {
	b := &Build{ShardTokens: defaultShardTokens, ctx: ctx, overwrite: overwrite, classes: map[string]uint32{}}
	if b.out, err = location.Find(ctx, out); err != nil {
		return nil, err
	}
	if b.out.Store != nil {
		b.destination, err = newBucketStage(ctx, b.out.Store)
	} else {
		b.destination, err = newStage(ctx, out)
	}
	if err != nil {
		return nil, err
	}
	return b, nil
}

// Existing returns the manifest of the dataset or part that is already in the folder, if it can be
// read. A caller that finds its own recipe in it, and all files sound, has nothing to do.
func (b *Build) Existing() *format.Manifest {
	if !b.destination.occupied() {
		return nil
	}
	manifest, _ := b.out.ReadAnyManifest(context.Background())
	return manifest
}

// Extend makes the build add to the dataset that is in the folder, and returns that dataset's
// manifest, or nil if there is none. Its shards will come first in their splits, with the class
// numbers that they have.
func (b *Build) Extend(ctx context.Context) (*format.Manifest, error) {
	if !b.destination.occupied() {
		return nil, nil
	}
	base, _, err := b.out.ReadManifest(ctx)
	if err == nil {
		err = b.out.CheckPresent(ctx, base)
	}
	if err != nil {
		return nil, err
	}
	b.base, b.overwrite, b.largestID = base, true, base.LargestID
	b.earlier = append(b.earlier, earlierBuild{b.out, base})
	return base, nil
}

// CheckOverwrite fails if committing would replace a dataset, and overwriting was not allowed.
func (b *Build) CheckOverwrite() error {
	if b.destination.occupied() && !b.overwrite {
		return fmt.Errorf("%s already holds a dataset\n"+
			"hint: pass --overwrite to replace it, or choose another --out", b.out.Path)
	}
	return nil
}

// Split adds a split whose examples carry these fields. Splits keep the order of these calls.
func (b *Build) Split(name string, fields ...format.Field) (*SplitWriter, error) {
	if err := b.CheckOverwrite(); err != nil {
		return nil, err
	}
	if !format.IsSplitName(name) || strings.EqualFold(name, format.ManifestName) {
		return nil, fmt.Errorf("%q cannot name a split\n"+
			"hint: use up to 64 letters, digits, '_', '.' and '-', starting with a letter or digit", name)
	}
	dir := filepath.Join(b.destination.workFolder(), name)
	writer := &SplitWriter{build: b, dir: dir, entry: format.SplitEntry{Name: name}}
	for _, column := range format.ColumnsOf(fields...) {
		writer.entry.Fields = append(writer.entry.Fields, column.Name)
		writer.fields = append(writer.fields, fieldBuffer{Column: column})
	}
	if err := b.checkRoomFor(name); err != nil {
		return nil, err
	}
	b.splits = append(b.splits, writer)
	return writer, b.writeError(disk.MakeFolder(writer.dir))
}

func (b *Build) checkRoomFor(name string) error {
	var others []string
	for _, split := range b.splits {
		others = append(others, split.entry.Name)
	}
	if b.base != nil {
		for _, split := range b.base.Splits {
			if split.Name != name && !slices.Contains(others, split.Name) {
				others = append(others, split.Name)
			}
		}
	}
	if len(others) == maxSplits {
		return fmt.Errorf("a dataset holds at most %d splits\nhint: build several datasets", maxSplits)
	}
	// Some file systems ignore case.
	if i := slices.IndexFunc(others, func(other string) bool { return strings.EqualFold(other, name) }); i >= 0 {
		return fmt.Errorf("the splits %q and %q would share a folder\nhint: rename one", others[i], name)
	}
	return nil
}

// shardDone is told of each shard that has become durable under its final name.
func (b *Build) shardDone(split string, shard format.ShardEntry) error {
	return b.destination.add(format.ShardPath(split, shard.Hash))
}

// Class returns the number that stands for a label in this build's examples. Numbers count up
// from 0 in order of first appearance. The name is what enters the fingerprint.
func (b *Build) Class(name []byte) (uint32, error) {
	if class, ok := b.classes[string(name)]; ok {
		return class, nil
	}
	if len(b.classNames) == format.MaxClasses {
		return 0, fmt.Errorf("the labels have more than %d different values\n"+
			"hint: check that --label names the right column", format.MaxClasses)
	}
	class, owned := uint32(len(b.classNames)), string(name)
	b.classes[owned] = class
	b.classNames = append(b.classNames, owned)
	b.classHashes = append(b.classHashes, xxh3.Hash(name))
	return class, nil
}

// ClassNames lists the names given to [Build.Class], by number. The caller must not change it.
func (b *Build) ClassNames() []string { return b.classNames }

// Commit publishes the dataset. classMap gives the dataset's class for each number from
// [Build.Class]. tokenizerFiles are stored if meaning has a tokenizer.
func (b *Build) Commit(
	meaning format.Meaning, classMap []uint32, tokenizerFiles map[string][]byte,
) (*format.Manifest, error) {
	if len(classMap) != len(b.classNames) {
		return nil, fmt.Errorf("the class map has %d entries for %d classes", len(classMap), len(b.classNames))
	}
	return b.commit(&format.Manifest{Format: format.DatasetFormat, Meaning: meaning}, classMap, tokenizerFiles)
}

func (b *Build) commit(
	m *format.Manifest, classMap []uint32, tokenizerFiles map[string][]byte,
) (*format.Manifest, error) {
	m.Version, m.LargestID = format.Version, b.largestID
	var present []string
	if b.base != nil {
		m.Splits, m.ClassMaps, present = slices.Clone(b.base.Splits), slices.Clone(b.base.ClassMaps), b.base.Files()
	}
	for _, split := range b.splits {
		if err := split.finishShard(); err != nil {
			return nil, err
		}
	}
	m.Kept = slices.Clone(m.Kept)
	if err := b.findCategories(b.ctx, m.Kept); err != nil {
		return nil, err
	}
	b.mapClasses(m, classMap)
	for _, split := range b.splits {
		if err := addSplit(m, split.entry); err != nil {
			return nil, fmt.Errorf("cannot write %s: %w", b.out.Path, err)
		}
	}
	if m.Tokenizer != nil {
		if err := b.addTokenizer(m.Tokenizer, tokenizerFiles); err != nil {
			return nil, err
		}
	}
	data, err := m.Encode()
	if err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", b.out.Path, err)
	}
	return m, b.destination.publish(data, m.Files(), present)
}

// mapClasses gives each new shard its place in the manifest's class maps, which hold each map once.
func (b *Build) mapClasses(m *format.Manifest, classMap []uint32) {
	places := map[string]int{}
	for i, known := range m.ClassMaps {
		places[string(arrays.Cast[byte](known))] = i
	}
	place := func(classMap []uint32) *int {
		if len(classMap) == 0 {
			return nil
		}
		key := string(arrays.Cast[byte](classMap))
		if _, known := places[key]; !known {
			places[key], m.ClassMaps = len(m.ClassMaps), append(m.ClassMaps, classMap)
		}
		return new(places[key])
	}
	for _, borrowed := range b.borrowedMaps {
		for stored, class := range borrowed {
			borrowed[stored] = classMap[class]
		}
	}
	for _, split := range b.splits {
		for i := range split.entry.Shards {
			if shard := &split.entry.Shards[i]; shard.ClassMap != nil {
				shard.ClassMap = place(b.borrowedMaps[*shard.ClassMap])
			} else {
				shard.ClassMap = place(classMap)
			}
		}
	}
}

// addSplit puts the shards after those that the manifest has in a split of that name.
func addSplit(m *format.Manifest, split format.SplitEntry) error {
	i := slices.IndexFunc(m.Splits, func(old format.SplitEntry) bool { return old.Name == split.Name })
	switch {
	case i < 0 && len(split.Shards) == 0 && m.IsPart():
	case i < 0:
		m.Splits = append(m.Splits, split)
	case !slices.Equal(m.Splits[i].Fields, split.Fields):
		return fmt.Errorf("the split %q has the fields %q, and the new examples have %q",
			split.Name, m.Splits[i].Fields, split.Fields)
	default:
		m.Splits[i].Shards = slices.Concat(m.Splits[i].Shards, split.Shards)
	}
	return nil
}

func (b *Build) addTokenizer(t *format.Tokenizer, files map[string][]byte) error {
	t.Hash, t.Files = format.HashTokenizer(files), slices.Sorted(maps.Keys(files))
	if err := disk.WriteFolder(filepath.Join(b.destination.workFolder(), t.Folder()), files); err != nil {
		return b.writeError(err)
	}
	for _, name := range t.Files {
		if err := b.destination.add(path.Join(t.Folder(), name)); err != nil {
			return err
		}
	}
	return nil
}

// Close discards whatever was not committed, and lets the next build of the folder start.
func (b *Build) Close() error {
	for _, split := range b.splits {
		if split.shard != nil {
			_ = split.shard.File.Close()
		}
	}
	return b.destination.close()
}

// A Mark records how far a [Build] has come.
type Mark struct {
	splits, classes int
	largestID       uint32
}

// Mark records the present state, for [Build.Rewind].
func (b *Build) Mark() Mark { return Mark{len(b.splits), len(b.classNames), b.largestID} }

// Rewind discards the splits and classes that were added after the mark. Older
// splits must not have been added to since.
func (b *Build) Rewind(mark Mark) error {
	if err := b.destination.wait(); err != nil {
		return err
	}
	for _, split := range b.splits[mark.splits:] {
		if split.shard != nil {
			_ = split.shard.File.Close()
		}
		if err := os.RemoveAll(split.dir); err != nil {
			return b.writeError(err)
		}
	}
	for _, name := range b.classNames[mark.classes:] {
		delete(b.classes, name)
	}
	b.splits, b.largestID = b.splits[:mark.splits], mark.largestID
	b.classNames, b.classHashes = b.classNames[:mark.classes], b.classHashes[:mark.classes]
	return nil
}

// CheckStored fails unless all files of the dataset or part at out, whose manifest this is, are
// sound. In a bucket, which keeps checksums of its own, they need only be there.
func CheckStored(ctx context.Context, out string, m *format.Manifest) error {
	f, err := location.FindAbsolute(ctx, out)
	if err != nil {
		return err
	}
	if f.Store != nil {
		return f.CheckPresent(ctx, m)
	}
	pager := shards.NewPager()
	defer pager.Close()
	dataset, err := shards.OpenShards(pager, f, m)
	if err != nil {
		return err
	}
	return dataset.Verify(ctx, func(int64) {})
}
