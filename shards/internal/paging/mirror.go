package paging

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/edsrzf/mmap-go"

	"github.com/tokenfeed/tokenfeed/internal/cache"
	"github.com/tokenfeed/tokenfeed/internal/disk"
)

// evictionCheckInterval is how often a mapped mirror is checked for eviction. Its disk space is freed only
// when it is unmapped.
const evictionCheckInterval = 2 * time.Second

// A mirror is a mapped [mirrorFile]. Once the chunks that are needed are present, it reads like a local
// shard.
type mirror struct {
	mirrorFile
	cache   *cache.Folder
	whole   mmap.MMap
	present []byte
}

// mapMirror maps the file's mirror, and makes sure of its header and checksums.
func (f *File) mapMirror(ctx context.Context, c *cache.Folder) (*Mapping, error) {
	handle, err := os.OpenFile(f.mirrorPath(c), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, cache.Unusable(err)
	}
	mr := &mirror{mirrorFile: mirrorFile{handle, f.Entry.Bytes}, cache: c}
	m := &Mapping{File: f, mirror: mr}
	m.stamp, err = disk.StampOfFile(handle)
	if err == nil && m.stamp.Size != mr.size() {
		m.stamp.Size, err = mr.size(), mr.setSize()
	}
	if err == nil {
		mr.whole, err = mmap.MapRegion(handle, int(mr.size()), mmap.RDONLY, 0, 0)
	}
	err = cache.Unusable(err)
	if err == nil {
		m.data, mr.present = mr.whole[:mr.shardBytes], mr.whole[mr.presenceOffset():]
		adviseRandom(mr.whole)
		err = Guard(func() error {
			err := download(ctx, demandLane, slices.DeleteFunc(m.headerAndChecksums(), span.isPresent))
			if err != nil {
				return err
			}
			return m.readHeader()
		})
	}
	if err != nil {
		defer m.close()
		return nil, m.discardIfDamaged(err)
	}
	time.AfterFunc(evictionCheckInterval, m.releaseIfEvicted)
	return m, nil
}

// headerAndChecksums is what any read of a shard needs: its header and its checksums.
func (m *Mapping) headerAndChecksums() []span {
	size := m.mirror.shardBytes
	return joinSpans([]span{{m, 0, 1}, spanOf(Piece{m, size / (blockSize + checksumSize) * blockSize, size})})
}

func (f *File) mirrorPath(c *cache.Folder) string {
	return c.Stem(fmt.Sprintln("mirror 1", f.Path, f.Entry.Bytes, chunkSize)) + cache.MirrorSuffix
}

// A mirrorDamageError is damage found in a mirror, which the store's own copy may not have.
type mirrorDamageError struct {
	error
	file *File
}

// discardIfDamaged removes the mirror if err blames its bytes, so that the next read starts a new one.
func (m *Mapping) discardIfDamaged(err error) error {
	_, damaged := errors.AsType[*damageError](err)
	if _, faulted := errors.AsType[*FaultError](err); faulted {
		damaged, err = true, cache.Unusable(fmt.Errorf("%s cannot be read", m.mirror.handle.Name()))
	}
	if !damaged {
		return err
	}
	if _, kept := m.mirrorState(); kept {
		_ = os.Remove(m.mirror.handle.Name())
	}
	return mirrorDamageError{err, m.File}
}

// mirrorState says whether what was read can be trusted, and whether the cache still has the mirror.
func (m *Mapping) mirrorState() (intact, kept bool) {
	now, err := disk.StampOfPath(m.mirror.handle.Name())
	if err != nil || now.Inode != m.stamp.Inode {
		return true, false
	}
	return now.Size == m.stamp.Size, true
}

// markUse keeps a mirror that is read, but no longer written, from looking idle to eviction.
func (m *Mapping) markUse() {
	now := time.Now()
	if last := m.lastMarked.Load(); now.Unix() != last && m.lastMarked.CompareAndSwap(last, now.Unix()) {
		cache.MarkRead(m.mirror.handle.Name())
	}
}

func (m *Mapping) releaseIfEvicted() {
	if !m.File.Pager.holds(m) {
		return
	}
	if _, kept := m.mirrorState(); kept {
		time.AfterFunc(evictionCheckInterval, m.releaseIfEvicted)
	} else {
		m.File.Release()
	}
}

// store writes downloaded chunks to the mirror. If eviction has replaced the mirror by a smaller one, they
// go to both: this reader still uses the old one, and the next will use the new.
func (m *Mapping) store(first int64, data []byte) error {
	mr := m.mirror
	return mr.cache.Add(int64(len(data)), func() error {
		if _, kept := m.mirrorState(); !kept {
			if successor, err := os.OpenFile(mr.handle.Name(), os.O_RDWR, 0); err == nil {
				_ = mirrorFile{successor, mr.shardBytes}.write(first, data)
				_ = successor.Close()
			}
		}
		return mr.write(first, data)
	})
}
