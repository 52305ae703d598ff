package shards

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"

	"github.com/edsrzf/mmap-go"
)

// A List is a checksummed file of numbers in the cache. It stays mapped while it is reachable.
type List struct {
	file   *file
	length int64
}

// Len counts the list's numbers.
func (l *List) Len() int64 { return l.length }

// A ListWriter fills a new list.
type ListWriter struct {
	shard *shardWriter
	width uint8
}

// Append adds a number.
func (w *ListWriter) Append(number uint64) {
	halves := [2]uint32{uint32(number), uint32(number >> 32)}
	w.shard.write(halves[:w.width/4])
}

// Scatter adds count numbers that fill puts in any order. They wait in a mapped file, so that
// they take no private memory.
func (w *ListWriter) Scatter(count int64, fill func(put func(index int64, number uint64)) error) error {
	scratch, err := createFile(filepath.Join(filepath.Dir(w.shard.file.Name()), "scatter"))
	if err != nil {
		return cacheError(err)
	}
	defer scratch.Close()
	if err := scratch.Truncate(max(count, 1) * int64(w.width)); err != nil {
		return cacheError(err)
	}
	data, err := mmap.Map(scratch, mmap.RDWR, 0)
	if err != nil {
		return cacheError(err)
	}
	defer data.Unmap() //nolint:errcheck // the file is thrown away
	narrow, wide := Cast[uint32]([]byte(data)), Cast[uint64]([]byte(data))
	put := func(index int64, number uint64) { narrow[index] = uint32(number) }
	if w.width == 8 {
		put = func(index int64, number uint64) { wide[index] = number }
	}
	err = guard(func() error {
		err := fill(put)
		w.shard.write(narrow[:count*int64(w.width/4)])
		return err
	})
	if _, faulted := errors.AsType[*faultError](err); faulted {
		return cacheError(errors.New("its disk is full"))
	}
	return err
}

// writeList stores a list as a shard whose one column is its offsets.
func writeList(stem string, width uint8, fill func(*ListWriter) error) error {
	work := stem + workSuffix
	if err := errors.Join(os.RemoveAll(work), os.Mkdir(work, 0o700)); err != nil {
		return cacheError(err)
	}
	defer os.RemoveAll(work)
	shard, err := newShardWriter(filepath.Join(work, "partial"))
	if err != nil {
		return cacheError(err)
	}
	defer shard.file.Close()
	shard.startColumn(columnOffsets, kindUnsigned, width)
	if err := fill(&ListWriter{shard, width}); err != nil {
		return err
	}
	hash, _, err := shard.finish()
	if err != nil {
		return cacheError(err)
	}
	return cacheError(renameFile(filepath.Join(work, hash+shardSuffix), stem+derivedSuffix))
}

// openList checks every block at once, while a damaged list can still be made again unnoticed.
func openList(path string) (*List, error) {
	list := &List{file: newFile(path)}
	list.file.derived = true
	var reader Reader
	err := reader.checkAll(list.file)
	if err == nil {
		err = reader.Read(func() error {
			m, err := reader.mapping(list.file)
			if err == nil {
				list.length = m.offsets.count
			}
			return err
		})
	}
	if err != nil {
		pool.release(list.file)
		return nil, err
	}
	runtime.AddCleanup(list, pool.release, list.file)
	return list, nil
}

// Lookup replaces each index by the number that the list has there.
func (r *Reader) Lookup(l *List, indexes []int64) error {
	for len(indexes) > 0 {
		n := min(len(indexes), passSize)
		r.startPass()
		m, err := r.mapping(l.file)
		if err != nil {
			return err
		}
		for _, index := range indexes[:n] {
			if !r.want(m, &m.offsets, index, 1) {
				return m.damaged("it has no entry %d", index)
			}
		}
		if err := r.load(); err != nil {
			return err
		}
		for i, p := range r.pieces {
			indexes[i] = int64(unsigned(r.bytes(p)))
		}
		indexes = indexes[n:]
	}
	return nil
}
