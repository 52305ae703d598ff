package shards

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/edsrzf/mmap-go"
)

const (
	// A chunk is the least that is downloaded. It is whole pages on every processor.
	chunkShift = 16
	chunkSize  = 1 << chunkShift
	// lookInterval is how soon an idle mapping lets go of the disk space of an evicted mirror.
	lookInterval = 2 * time.Second
)

// A mirror is a sparse copy in the cache of a shard in a store, mapped like a shard on a disk:
//
//	┌───────────────────────────────────┬────────────────────────┐
//	│ the shard, padded to whole chunks │ a byte for each chunk: │
//	│ with holes for what is absent     │ 1 once it is written   │
//	└───────────────────────────────────┴────────────────────────┘
//
// Processes share it, and nothing is synced: the shard's own checksums find what a crash tore.
// Written bytes never change, and eviction only unlinks the file, so a checked block stays sound.
type mirror struct {
	cache   *cache
	handle  *os.File
	whole   mmap.MMap
	present []byte
	// presentAt is the offset of present in the file.
	presentAt int64
}

// mapMirror maps the file's mirror, and makes sure of its header and checksums.
func (f *file) mapMirror(ctx context.Context) (_ *mapping, err error) {
	c, err := openCache()
	if err != nil {
		return nil, err
	}
	size := f.entry.Bytes
	mr := &mirror{cache: c, presentAt: roundUp(size, chunkSize)}
	chunks := mr.presentAt >> chunkShift
	if mr.handle, err = os.OpenFile(f.mirrorPath(c), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return nil, cacheError(err)
	}
	m := &mapping{file: f, mirror: mr}
	defer func() {
		if err != nil {
			m.close()
		}
	}()
	if m.stamp, err = stampOfFile(mr.handle); err == nil && m.stamp.size != mr.presentAt+chunks {
		m.stamp.size = mr.presentAt + chunks
		err = change("truncate", mr.handle.Name(), func() error { return mr.handle.Truncate(m.stamp.size) })
	}
	if err == nil {
		mr.whole, err = mmap.MapRegion(mr.handle, int(m.stamp.size), mmap.RDONLY, 0, 0)
	}
	if err != nil {
		return nil, cacheError(err)
	}
	m.data, m.mirror.present = mr.whole[:size], mr.whole[mr.presentAt:]
	adviseRandom(mr.whole)
	table := size / (blockSize + checksumSize) * blockSize
	err = guard(func() error {
		spans := m.appendAbsent(m.appendAbsent(nil, 0, 1), table, size)
		if err := download(ctx, demandLane, joinSpans(spans)); err != nil {
			return err
		}
		return m.readHeader()
	})
	if err != nil {
		return nil, m.suspect(err)
	}
	time.AfterFunc(lookInterval, m.releaseIfEvicted)
	return m, nil
}

func (f *file) mirrorPath(c *cache) string {
	return c.stem(fmt.Sprintln("mirror 1", f.path, f.entry.Bytes)) + mirrorSuffix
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

// write stores whole chunks, and then marks them.
func (mr *mirror) write(first int64, data []byte) error {
	marks := make([]byte, roundUp(int64(len(data)), chunkSize)>>chunkShift)
	for i := range marks {
		marks[i] = 1
	}
	return cacheError(mr.cache.add(int64(len(data)), func() error {
		if err := writeFileAt(mr.handle, data, first<<chunkShift); err != nil {
			return err
		}
		return writeFileAt(mr.handle, marks, mr.presentAt+first)
	}))
}
