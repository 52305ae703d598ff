package shards

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/tokenfeed/tokenfeed/internal/disk"
	"github.com/tokenfeed/tokenfeed/remote/store"
	"github.com/tokenfeed/tokenfeed/shards/format"
	"github.com/tokenfeed/tokenfeed/shards/internal/foreign"
	"github.com/tokenfeed/tokenfeed/shards/internal/location"
	"github.com/tokenfeed/tokenfeed/shards/internal/paging"
)

// A Pager owns the memory and the background work behind open datasets: mapped files, decoded blocks and
// reading ahead. Its limits suit a whole process, so a program should have one. It is safe for concurrent use.
type Pager paging.Pager

// NewPager returns a pager for [Open]. The caller must call [Pager.Close].
func NewPager() *Pager { return (*Pager)(paging.New()) }

// NewPrivatePager is [NewPager] for a process that works for one user, whose views may take all its processors.
func NewPrivatePager() *Pager {
	p := NewPager()
	p.inner().Cache().Private = true
	return p
}

// Close stops the background work and unmaps the files of all datasets that were opened with the pager.
// Later reads from them fail. A read that is under way keeps its files until it ends.
func (p *Pager) Close() { p.inner().Close() }

func (p *Pager) inner() *paging.Pager { return (*paging.Pager)(p) }

// A Dataset is a folder of shards, or another tool's token files. It is safe for concurrent use.
type Dataset struct {
	// Path is absolute, or an address without its secrets. It is the folder, or the name or pattern of the token files.
	Path string
	// Format is "tokenfeed", or names the other tool's.
	Format string
	// Version is that of our format, and 0 for others.
	Version int
	format.Meaning
	// LargestID is exact if LargestIDKnown. Otherwise it is the largest in a sample.
	LargestID      uint32
	LargestIDKnown bool
	Splits         []*Split
	// Bytes is the size of the files that hold the examples.
	Bytes int64
	// Revision hashes the sizes and times of other tools' files, whose fingerprint is only a sample.
	Revision string

	// address is what opens a folder again. Unlike Path, it may hold a signature.
	address   string
	pager     *Pager
	folder    location.Folder
	options   Options
	files     []*paging.File
	signature *signatureCache // nil for shards
	// matches are the token files that the pattern gave. It is nil for shards.
	matches []string
	changed func(context.Context) bool
}

// Options say what other tools' files do not say themselves. A folder of shards needs none.
type Options struct {
	// DType is the NumPy name of the type of the tokens in a file with no header.
	DType string `json:"dtype"`
	// EOSID is the id that separates documents in files with no index.
	EOSID *int64 `json:"eos_id"`
}

// Open opens a folder of shards here or in a store, a token file, a Megatron prefix, or a pattern
// that matches token files. It reads no more than headers, and maps files only when they are first read.
func Open(ctx context.Context, pager *Pager, path string, options Options) (*Dataset, error) {
	if info, err := os.Stat(path); store.IsURL(path) || err == nil && info.IsDir() && !disk.IsFile(path+".idx") {
		return openFolder(ctx, pager, path)
	}
	if address, _, signed := strings.Cut(path, "?"); signed && strings.Contains(address, ":/") {
		return nil, fmt.Errorf("%q is not an address that tokenfeed reads\n"+
			"hint: start it with s3://, gs://, az:// or https://", store.Redact(address))
	}
	return openTokenFiles(pager, path, options)
}

func openFolder(ctx context.Context, pager *Pager, dir string) (*Dataset, error) {
	f, err := location.FindAbsolute(ctx, dir)
	if err != nil {
		return nil, err
	}
	// The stamp comes first, so that a manifest replaced in between counts as a change.
	seen, _ := disk.StampOfPath(f.Join(format.ManifestName))
	m, data, err := f.ReadManifest(ctx)
	if err != nil {
		return nil, err
	}
	d, err := OpenShards(pager, f, m)
	if err != nil {
		return nil, err
	}
	head := bytes.Clone(data[:min(len(data), 128)])
	d.address, d.changed = dir, func(ctx context.Context) bool { return f.ManifestReplaced(ctx, head) }
	if f.Store == nil {
		d.address, d.changed = f.Path, func(ctx context.Context) bool {
			now, err := disk.StampOfPath(f.Join(format.ManifestName))
			return err != nil || now != seen || f.CheckShards(m) != nil
		}
	}
	return d, nil
}

// OpenShards opens the shards that a manifest names. It is for package write, which has read the manifest
// itself. Unlike a dataset from [Open], the result cannot be refreshed.
func OpenShards(pager *Pager, f location.Folder, m *format.Manifest) (*Dataset, error) {
	d := &Dataset{
		Path: f.Path, Format: format.DatasetFormat, Version: m.Version, Meaning: m.Meaning,
		LargestID: m.LargestID, LargestIDKnown: true, pager: pager, folder: f,
	}
	inputs, allExamples := newFileNames(d.Path, m.Inputs), int64(0)
	for _, split := range m.Splits {
		examples, _ := split.Totals()
		allExamples += examples
	}
	for i, files := range pager.inner().ShardFiles(f, m.Splits) {
		d.Splits = append(d.Splits, d.newSplit(m, m.Splits[i], files))
		d.Splits[i].inputs, d.Splits[i].allExamples = inputs, allExamples
	}
	return d, f.CheckShards(m)
}

func (d *Dataset) newSplit(m *format.Manifest, entry format.SplitEntry, files []*paging.File) *Split {
	s := &Split{Name: entry.Name, Fields: entry.Fields, Wide: m.LargestID > math.MaxUint16, meaning: &m.Meaning}
	if m.Labels != nil {
		s.classes = m.Labels.Count
	}
	var firstToken int64
	for _, f := range files {
		shard := f.Entry
		in := index{kind: foreign.IndexOffsets, file: f, firstToken: firstToken, tokens: shard.Tokens}
		in.kept, in.origins = placeKept(len(m.Kept), shard), shard.Origins
		if shard.ClassMap != nil {
			in.classMap = m.ClassMaps[*shard.ClassMap]
		}
		p := tokenSource{tokens: f, classMap: in.classMap}
		if s.Has(format.FieldLossMask) {
			p.lossMask = f
		}
		s.sources = append(s.sources, p)
		s.indexes = append(s.indexes, in)
		firstToken += shard.Tokens
		d.files = append(d.files, f)
		d.Bytes += shard.Bytes
	}
	s.sumShards()
	return s
}

// Split finds a split by name.
func (d *Dataset) Split(name string) (*Split, error) {
	var names []string
	for _, split := range d.Splits {
		if split.Name == name {
			return split, nil
		}
		names = append(names, split.Name)
	}
	slices.Sort(names)
	return nil, fmt.Errorf("the dataset has no split %q\nhint: choose one of %q", name, names)
}

// FileCount counts the files that hold the examples, each of which [Dataset.Refresh] looks at.
func (d *Dataset) FileCount() int { return len(d.files) }

// Release unmaps the dataset's files, and lets go of the list of documents that was found in them. A later read
// maps them again.
func (d *Dataset) Release() {
	for _, s := range d.Splits {
		s.forgetExamples()
	}
	for _, f := range d.files {
		f.Release()
	}
}

// TokenizerFiles returns the checked files of the dataset's tokenizer by name, or nil.
func (d *Dataset) TokenizerFiles(ctx context.Context) (map[string][]byte, error) {
	if d.Tokenizer == nil {
		return nil, nil
	}
	return d.folder.ReadTokenizer(ctx, d.Tokenizer)
}
