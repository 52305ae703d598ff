package shards

import "os"

// A Mark is a moment in a [Build].
type Mark struct {
	splits, classes int
	largestID       uint32
}

// Mark returns the present moment, for [Build.Rewind].
func (b *Build) Mark() Mark { return Mark{len(b.splits), len(b.classNames), b.largestID} }

// Rewind discards the splits and classes that were added after the mark. Older
// splits must not have been added to since.
func (b *Build) Rewind(mark Mark) error {
	if err := b.destination.wait(); err != nil {
		return err
	}
	for _, split := range b.splits[mark.splits:] {
		if split.shard != nil {
			_ = split.shard.file.Close()
		}
		if err := os.RemoveAll(split.dir); err != nil {
			return writeError(err)
		}
	}
	for _, name := range b.classNames[mark.classes:] {
		delete(b.classes, name)
	}
	b.splits, b.largestID = b.splits[:mark.splits], mark.largestID
	b.classNames, b.classHashes = b.classNames[:mark.classes], b.classHashes[:mark.classes]
	return nil
}
