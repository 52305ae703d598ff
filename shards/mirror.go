package shards

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/edsrzf/mmap-go"
)

// lookInterval is how soon an idle mapping lets go of the disk space of an evicted mirror.
const lookInterval = 2 * time.Second

// A mirror is mapped, and then read like a shard on a disk.
type mirror struct {
	mirrorFile
	cache *cache
	whole mmap.MMap
	marks []byte
}

// mapMirror maps the file's mirror, and makes sure of its header and checksums.
func (f *file) mapMirror(ctx context.Context, c *cache) (*mapping, error) {
	handle, err := os.OpenFile(f.mirrorPath(c), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, cacheError(err)
	}
	mr := &mirror{mirrorFile: mirrorFile{handle, f.entry.Bytes}, cache: c}
	m := &mapping{file: f, mirror: mr}
	if m.stamp, err = stampOfFile(handle); err == nil && m.stamp.size != mr.size() {
		m.stamp.size, err = mr.size(), mr.setSize()
	}
	if err == nil {
		mr.whole, err = mmap.MapRegion(handle, int(mr.size()), mmap.RDONLY, 0, 0)
	}
	if err = cacheError(err); err == nil {
		m.data, mr.marks = mr.whole[:mr.shardBytes], mr.whole[mr.marksAt():]
		adviseRandom(mr.whole)
		err = guard(func() error {
			if err := download(ctx, demandLane, slices.DeleteFunc(m.frontAndTable(), span.isPresent)); err != nil {
				return err
			}
			return m.readHeader()
		})
	}
	if err != nil {
		defer m.close()
		return nil, m.suspect(err)
	}
	time.AfterFunc(lookInterval, m.releaseIfEvicted)
	return m, nil
}

// frontAndTable is what any read of a shard needs: its header and its checksums.
func (m *mapping) frontAndTable() []span {
	size := m.mirror.shardBytes
	return joinSpans([]span{{m, 0, 1}, spanOf(piece{m, size / (blockSize + checksumSize) * blockSize, size})})
}

func (f *file) mirrorPath(c *cache) string {
	return c.stem(fmt.Sprintln("mirror 1", f.path, f.entry.Bytes, chunkSize)) + mirrorSuffix
}

// A suspectError is damage found in a mirror, which the store's own copy may not have.
type suspectError struct {
	error
	file *file
}

// suspect removes the mirror if err blames its bytes, so that the next read starts a new one.
func (m *mapping) suspect(err error) error {
	_, damaged := errors.AsType[*damageError](err)
	if _, faulted := errors.AsType[*faultError](err); faulted {
		damaged, err = true, cacheError(fmt.Errorf("%s cannot be read", m.mirror.handle.Name()))
	}
	if !damaged {
		return err
	}
	if _, kept := m.mirrorState(); kept {
		_ = os.Remove(m.mirror.handle.Name())
	}
	return suspectError{err, m.file}
}

// mirrorState says whether what was read can be trusted, and whether the cache still has the mirror.
func (m *mapping) mirrorState() (intact, kept bool) {
	now, err := stampOfPath(m.mirror.handle.Name())
	if err != nil || now.inode != m.stamp.inode {
		return true, false
	}
	return now.size == m.stamp.size, true
}

// markUse keeps a mirror that is read, but no longer written, from looking idle to eviction.
func (m *mapping) markUse() {
	now := time.Now()
	if last := m.lastMarked.Load(); now.Unix() != last && m.lastMarked.CompareAndSwap(last, now.Unix()) {
		_ = os.Chtimes(m.mirror.handle.Name(), now, now)
	}
}

func (m *mapping) releaseIfEvicted() {
	if !pool.holds(m) {
		return
	}
	if _, kept := m.mirrorState(); kept {
		time.AfterFunc(lookInterval, m.releaseIfEvicted)
	} else {
		pool.release(m.file)
	}
}

// store writes downloaded chunks. If the mirror has been carried over meanwhile, its reader needs them
// here, and the next one in its successor.
func (m *mapping) store(first int64, data []byte) error {
	mr := m.mirror
	return mr.cache.add(int64(len(data)), func() error {
		if _, kept := m.mirrorState(); !kept {
			if successor, err := os.OpenFile(mr.handle.Name(), os.O_RDWR, 0); err == nil {
				_ = mirrorFile{successor, mr.shardBytes}.write(first, data)
				_ = successor.Close()
			}
		}
		return mr.write(first, data)
	})
}
