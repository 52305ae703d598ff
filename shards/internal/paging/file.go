package paging

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/tokenfeed/tokenfeed/internal/disk"
	"github.com/tokenfeed/tokenfeed/shards/format"
	"github.com/tokenfeed/tokenfeed/shards/internal/location"
	"github.com/tokenfeed/tokenfeed/shards/internal/shardfile"
)

// A File is a shard, a derived list or another tool's token file. It is mapped when a [Reader] needs it.
type File struct {
	Pager *Pager
	id    uint32
	Path  string // absolute, or an address
	// A shard is opened as name within its folder. Its header gives its columns.
	Folder location.Folder
	name   string
	Entry  *format.ShardEntry
	lanes  *lanes
	// A Derived file is checksummed like a shard. It stays mapped, since the cache may delete it.
	Derived bool
	// Another tool's file has no checksums, so it must stay just as it was when first seen.
	Stamp disk.Stamp
	// Rehashed says that the file is hashed whole whenever it is opened. Its change time then counts too.
	Rehashed bool
	Layout

	current *Mapping // guarded by the pager's lock
}

// A Layout says where a file's arrays lie. One that the file lacks is empty.
type Layout struct {
	// Columns is indexed like the table of columns.
	Columns [format.MaxColumns]shardfile.Array
	// A Megatron index has these three in place of offsets.
	Documents, Pointers, Lengths shardfile.Array
}

var lastFileID atomic.Uint32

// NewFile names a file on this machine. Nothing is opened until it is read.
func (p *Pager) NewFile(path string) *File { return &File{Pager: p, id: lastFileID.Add(1), Path: path} }

// ShardFiles names the shards of a dataset, split by split.
func (p *Pager) ShardFiles(in location.Folder, splits []format.SplitEntry) [][]*File {
	files, lanes := make([][]*File, len(splits)), newLanes()
	for i, split := range splits {
		for n := range split.Shards {
			name := format.ShardPath(split.Name, split.Shards[n].Hash)
			f := p.NewFile(in.Join(name))
			f.Folder, f.name, f.Entry, f.lanes = in, name, &split.Shards[n], lanes
			files[i] = append(files[i], f)
		}
	}
	return files
}

// Checksummed is false for other tools' files.
func (f *File) Checksummed() bool { return f.Entry != nil || f.Derived }

// Size is the bytes that the file should have.
func (f *File) Size() int64 {
	if f.Entry != nil {
		return f.Entry.Bytes
	}
	return f.Stamp.Size
}

// Open opens a file on this machine.
func (f *File) Open() (*os.File, error) {
	if f.Entry != nil {
		return os.OpenInRoot(f.Folder.Path, f.name)
	}
	return os.Open(f.Path)
}

// checkStamp fails if a file with this stamp cannot be the one that was opened.
func (f *File) checkStamp(now disk.Stamp) error {
	switch {
	case f.Entry != nil:
		return location.CheckShardSize(f.Path, now.Size, f.Entry)
	case f.Derived:
		return nil
	case now.Size != f.Stamp.Size:
		return fmt.Errorf("%s changed from %d to %d bytes while in use\n"+
			"hint: restore it, or open it again", f.Path, f.Stamp.Size, now.Size)
	case !f.Unchanged(now):
		return fmt.Errorf("%s was modified or replaced while in use\nhint: open it again", f.Path)
	}
	return nil
}

// Unchanged reports whether another tool's file, which now has this stamp, is as it was when first seen. An edit
// may put the modification time back. The change time shows that, but so it does a new mode or link, and only a
// new hash can tell them apart.
func (f *File) Unchanged(now disk.Stamp) bool {
	return now == f.Stamp || !f.Rehashed && now.SameContent(f.Stamp)
}

// A damageError is bytes of a file that cannot be right.
type damageError struct {
	file *File
	what string
}

func (e *damageError) Error() string { return e.file.Path + " " + e.what + e.file.remedy() }

// remedy is the hint for a file that cannot be read.
func (f *File) remedy() string {
	if f.Derived {
		return "\nhint: it has been dropped from the cache, and is made again when next needed"
	}
	return location.CopyAgain
}

// dropIfDerived has the next process make a damaged list anew.
func (f *File) dropIfDerived() {
	if f.Derived {
		_ = os.Remove(f.Path)
	}
}

// Damaged returns an error that blames the file's bytes.
func (f *File) Damaged(message string, args ...any) error {
	return &damageError{f, "is damaged: " + fmt.Sprintf(message, args...)}
}

// checkBlock fails unless the block at an offset has the checksum at the start of checksums.
func (f *File) checkBlock(block, checksums []byte, offset int64) error {
	if crc32.Checksum(block[:blockSize], shardfile.Castagnoli()) != binary.LittleEndian.Uint32(checksums) {
		return f.Damaged("the block at byte %d fails its checksum", offset)
	}
	return nil
}

// decodeColumns decodes the file's header, which must be that of the shard that the manifest names.
func (f *File) decodeColumns(header []byte, size int64) (map[string]shardfile.Array, error) {
	hash, named, err := shardfile.DecodeHeader(header, size)
	switch {
	case err != nil:
		return nil, f.Damaged("it %s", err)
	case f.Entry != nil && hash != f.Entry.Hash:
		return nil, &damageError{f, "was overwritten by another shard, " + format.ShardPath("", hash)}
	}
	return named, nil
}

// ReadAt reads a few bytes of a local file without mapping it.
func (f *File) ReadAt(offset, size int64) ([]byte, error) {
	data := make([]byte, size)
	if size == 0 {
		return data, nil
	}
	handle, err := f.Open()
	if err != nil {
		return nil, err
	}
	defer handle.Close()
	if _, err := handle.ReadAt(data, offset); errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s ends before byte %d\nhint: copy it again", f.Path, offset+size)
	} else if err != nil {
		return nil, err
	}
	return data, nil
}

// ReadUint64 reads one little-endian number as [File.ReadAt] does.
func (f *File) ReadUint64(offset int64) (uint64, error) {
	data, err := f.ReadAt(offset, 8)
	if err != nil {
		return 0, err
	}
	return binary.LittleEndian.Uint64(data), nil
}

// HashInto adds all of a local file to hash, and fails if the file has changed since it was opened.
func (f *File) HashInto(ctx context.Context, hash *xxh3.Hasher, buffer []byte) error {
	handle, err := f.Open()
	if err != nil {
		return location.MissingError(f.Path, err)
	}
	defer handle.Close()
	for n := 0; err == nil; {
		if err = ctx.Err(); err == nil {
			n, err = handle.Read(buffer)
			_, _ = hash.Write(buffer[:n])
		}
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	now, err := disk.StampOfFile(handle)
	if err != nil {
		return err
	}
	return f.checkStamp(now)
}
