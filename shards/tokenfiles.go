package shards

import (
	"context"
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/tokenfeed/tokenfeed/internal/arrays"
	"github.com/tokenfeed/tokenfeed/internal/disk"
	"github.com/tokenfeed/tokenfeed/shards/format"
	"github.com/tokenfeed/tokenfeed/shards/internal/foreign"
	"github.com/tokenfeed/tokenfeed/shards/internal/paging"
	"github.com/tokenfeed/tokenfeed/shards/internal/shardfile"
)

func openTokenFiles(pager *Pager, pattern string, options Options) (*Dataset, error) {
	if id := options.EOSID; id != nil && (*id < 0 || *id > format.MaxID) {
		return nil, fmt.Errorf("eos_id is %d, and ids run from 0 to %d", *id, format.MaxID)
	}
	pattern, err := filepath.Abs(pattern)
	if err != nil {
		return nil, err
	}
	paths, err := foreign.Match(pattern)
	if err != nil {
		return nil, err
	}
	return openMatches(pager, pattern, paths, options)
}

func openMatches(pager *Pager, pattern string, paths []string, options Options) (*Dataset, error) {
	d := &Dataset{Path: pattern, matches: paths, pager: pager, options: options, signature: new(signatureCache)}
	d.Task = format.TaskLM
	if options.EOSID != nil {
		d.Special.EOS = new(uint32(*options.EOSID))
	}
	tokenFiles, all, err := foreign.Scan(pager.inner(), paths, options.DType)
	if err != nil {
		return nil, err
	}
	d.files = all
	for _, f := range all {
		d.Bytes += f.Stamp.Size
	}
	for _, f := range all {
		f.Rehashed = d.Bytes <= MaxHashedBytes
	}
	d.Format = tokenFiles[0].Format
	split, err := d.joinTokenFiles(tokenFiles)
	if err != nil {
		return nil, err
	}
	d.Splits = []*Split{split}
	d.changed = func(context.Context) bool {
		return slices.ContainsFunc(d.files, func(f *paging.File) bool {
			now, err := disk.StampOfPath(f.Path)
			return err != nil || !f.Unchanged(now)
		})
	}
	if err := d.sample(split); err != nil {
		d.Release()
		return nil, err
	}
	return d, nil
}

func (d *Dataset) joinTokenFiles(files []*foreign.TokenFile) (*Split, error) {
	first := files[0]
	s := &Split{Name: "train", meaning: &d.Meaning}
	var tokens, examples []int64
	var firstToken int64
	for _, t := range files {
		if t.Describe() != first.Describe() {
			return nil, fmt.Errorf("%s (%s) and %s (%s) are not alike\n"+
				"hint: narrow the pattern, or restore the missing files",
				first.Tokens.Path, first.Describe(), t.Tokens.Path, t.Describe())
		}
		stored := t.Tokens.Columns[format.TokensColumn]
		if t.Index != nil {
			in := index{kind: t.Index.Kind, file: t.Index.File, unit: t.Index.Unit}
			in.firstToken, in.tokens = firstToken, stored.Count
			s.indexes = append(s.indexes, in)
			examples = append(examples, t.Examples)
		}
		s.sources = append(s.sources, tokenSource{tokens: t.Tokens, lossMask: t.LossMask, signed: t.Signed})
		tokens = append(tokens, stored.Count)
		s.Wide = s.Wide || stored.Width > 2
		firstToken += stored.Count
	}
	if firstToken == 0 {
		return nil, fmt.Errorf("%s holds no tokens", d.Path)
	}
	if first.LossMask != nil {
		s.Fields = []format.Field{format.FieldLossMask}
	}
	s.byToken, s.byExample = arrays.NewLocator(tokens), arrays.NewLocator(examples)
	listed := !slices.ContainsFunc(files, func(t *foreign.TokenFile) bool { return t.Spans == nil })
	switch {
	case first.Index != nil:
	case listed || d.options.EOSID != nil:
		s.find = func(ctx context.Context) (*Split, error) { return d.findExamples(ctx, s, files, listed) }
	default:
		s.unmarked = fmt.Errorf("%s does not mark its documents\n"+
			"hint: give eos_id (--eos-id), the id that separates them; only plain windows of the whole file need none", d.Path)
	}
	return s, nil
}

// sample fingerprints the files by their sizes and a few blocks, and checks some of their ids.
func (d *Dataset) sample(s *Split) error {
	const samples = 64
	hash, revision := xxh3.New(), xxh3.New()
	sizes := make([]int64, len(d.files))
	for i, f := range d.files {
		sizes[i] = f.Stamp.Size
		fmt.Fprintf(hash, "%d %d,", f.Stamp.Size, f.Columns[format.TokensColumn].Width)
		fmt.Fprintln(revision, f.Stamp.Size, f.Stamp.Modified)
	}
	d.Revision = fmt.Sprintf("%016x", revision.Sum64())
	if s.find != nil && d.options.EOSID != nil {
		fmt.Fprintf(hash, "eos %d,", *d.options.EOSID)
	}
	// The first sample starts the data, and the last ends it.
	spread := func(i, total, size int64) int64 {
		return int64(math.Round(float64(max(total-size, 0)) * float64(i) / (samples - 1)))
	}
	byByte := arrays.NewLocator(sizes)
	const idsInSample = 512
	var copies []Copy
	for i := range int64(samples) {
		at, offset := byByte.Find(spread(i, byByte.Total(), shardfile.BlockSize))
		block, err := d.files[at].ReadAt(offset, min(shardfile.BlockSize, sizes[at]-offset))
		if err != nil {
			return err
		}
		_, _ = hash.Write(block)
		extent := Extent{spread(i, s.Tokens(), idsInSample), int(min(idsInSample, s.Tokens()))}
		copies = append(copies, Copy{extent, int(i) * idsInSample})
	}
	s.Fingerprint = fmt.Sprintf("%016x", hash.Sum64())

	var reader Reader
	ids := make([]uint32, samples*idsInSample)
	err := reader.Read(func() error { return reader.Tokens(s, copies, arrays.Cast[byte](ids), 4) })
	d.LargestID = slices.Max(ids)
	return err
}
