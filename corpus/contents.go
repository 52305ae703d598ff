package corpus

import (
	"context"
	"encoding/binary"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/tokenfeed/tokenfeed/corpus/records"
	"github.com/tokenfeed/tokenfeed/remote/store"
)

// contents has a record of each input that went into a dataset, so that none is appended twice.
// It is packed, since a manifest is read at every start and may stand for a million files.
type contents []byte

// A content is one record. Both hashes cover the split.
type content struct {
	Name, Digest uint64
	// Size is negated where Digest is of a sample, since no part read the whole file. It is 0 for a pipe.
	Size int64
}

const contentBytes = 24

func contentOf(source records.Source, sum string, sampled bool) content {
	c := content{Name: xxh3.HashString(digest(source.Split, filepath.Base(source.Path))), Digest: xxh3.HashString(digest(source.Split, sum)), Size: source.Size}
	if sampled {
		c.Size = -c.Size
	}
	return c
}

func (all contents) with(c content) contents {
	all, _ = binary.Append(all, binary.LittleEndian, c)
	return all
}

func (all contents) list() []content {
	list := make([]content, len(all)/contentBytes)
	_, _ = binary.Decode(all, binary.LittleEndian, list)
	return list
}

// countIn counts the records whose content is also among the others.
func (all contents) countIn(others contents) (count int) {
	known := map[uint64]bool{}
	for _, other := range others.list() {
		known[other.Digest] = true
	}
	for _, c := range all.list() {
		if known[c.Digest] {
			count++
		}
	}
	return count
}

// A contentIndex finds the earlier inputs that a file may repeat.
type contentIndex struct {
	sizes   map[int64]bool
	digests map[uint64]bool
	byName  map[uint64][]content
}

// leaveOutRepeats drops the files that are already in the base. It reads only those that may be.
func (p *plan) leaveOutRepeats(ctx context.Context) error {
	index := contentIndex{map[int64]bool{}, map[uint64]bool{}, map[uint64][]content{}}
	for _, c := range p.base.recipe.Inputs.Contents.list() {
		index.sizes[c.Size], index.digests[c.Digest], index.byName[c.Name] = true, true, append(index.byName[c.Name], c)
	}
	var fresh []records.Source
	for _, source := range p.sources {
		repeated, err := index.has(ctx, source)
		if err == nil && !repeated {
			fresh, err = append(fresh, source), index.checkNotGrown(ctx, source)
		}
		if err != nil {
			return err
		}
	}
	p.notes = append(p.notes, counted(int64(len(p.sources)-len(fresh)), "input(s) already in the dataset were passed over")...)
	p.sources = fresh
	return nil
}

func (x *contentIndex) has(ctx context.Context, source records.Source) (bool, error) {
	if !source.Repeatable() {
		return false, nil
	}
	if x.sizes[source.Size] || x.sizes[0] {
		if sum, err := source.Digest(ctx); err != nil || x.digests[contentOf(source, sum, false).Digest] {
			return err == nil, err
		}
	}
	// A sample is trusted only for a file of the same name and size.
	namesakes := x.byName[contentOf(source, "", false).Name]
	if !slices.ContainsFunc(namesakes, func(c content) bool { return c.Size == -source.Size }) {
		return false, nil
	}
	sample, err := source.Sample(ctx)
	return slices.Contains(namesakes, contentOf(source, sample, true)), err
}

// checkNotGrown refuses a file whose start is, or may be, an earlier input.
func (x *contentIndex) checkNotGrown(ctx context.Context, source records.Source) error {
	for _, earlier := range x.byName[contentOf(source, "", false).Name] {
		size := max(earlier.Size, -earlier.Size)
		if size == 0 || size >= source.Size {
			continue
		}
		grown, verb := true, "may have grown"
		if earlier.Size > 0 && !store.IsURL(source.Path) {
			sum, err := source.DigestOfStart(ctx, size)
			if err != nil {
				return err
			}
			grown, verb = contentOf(source, sum, false).Digest == earlier.Digest, "has grown"
		}
		if grown {
			return fmt.Errorf("%s %s since its first %d bytes went into the dataset, so appending it would repeat them\n"+
				"hint: put the new records in a file of another name, or build the dataset anew", source, verb, size)
		}
	}
	return nil
}
