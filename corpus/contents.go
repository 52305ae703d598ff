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
	Size         int64 // 0 for a pipe
	Covers       coverage
}

const contentBytes = 25

// A coverage says what a content's digest is of.
type coverage uint8

const (
	allBytes coverage = iota
	// objectVersion is what a store says of an object, which a copy of it does not share.
	objectVersion
	// someBytes is a sample, of a list of URLs or of a file that no part read whole.
	someBytes
)

func (end *sourceEnd) content(source records.Source) content {
	switch {
	case end.sample != "":
		return contentOf(source, end.sample, someBytes)
	case end.remote:
		return contentOf(source, end.digest, objectVersion)
	}
	return contentOf(source, end.digest, allBytes)
}

func contentOf(source records.Source, sum string, covers coverage) content {
	return content{nameHash(source), xxh3.HashString(digest(source.Split, sum)), source.Size, covers}
}

func nameHash(source records.Source) uint64 {
	return xxh3.HashString(digest(source.Split, filepath.Base(source.Path)))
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
			fresh, err = append(fresh, source), index.checkAllNew(ctx, source)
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
		if sum, err := source.Digest(ctx); err != nil || x.digests[contentOf(source, sum, allBytes).Digest] {
			return err == nil, err
		}
	}
	// A sample is trusted only for a file of the same name and size.
	namesakes := x.byName[nameHash(source)]
	if !slices.ContainsFunc(namesakes, func(c content) bool { return c.Covers == someBytes && c.Size == source.Size }) {
		return false, nil
	}
	sample, err := source.Sample(ctx)
	return slices.Contains(namesakes, contentOf(source, sample, someBytes)), err
}

// checkAllNew refuses a file that starts, or may start, with an earlier input of its name.
func (x *contentIndex) checkAllNew(ctx context.Context, source records.Source) error {
	for _, earlier := range x.byName[nameHash(source)] {
		if earlier.Size == 0 || earlier.Size > source.Size || earlier.Size == source.Size && earlier.Covers == someBytes {
			continue
		}
		verb := "may start"
		if earlier.Covers == allBytes && !store.IsURL(source.Path) {
			sum, err := source.DigestOfStart(ctx, earlier.Size)
			if err != nil {
				return err
			}
			if verb = "starts"; contentOf(source, sum, allBytes).Digest != earlier.Digest {
				continue
			}
		}
		return fmt.Errorf("%s %s with the %d bytes that the dataset already took from a file of that name\n"+
			"hint: put only the new records in a file of another name, or build the dataset anew", source, verb, earlier.Size)
	}
	return nil
}
