package shards

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

func lookUp(l *List, indexes ...int64) []int64 {
	var reader Reader
	var out []int64
	must(0, reader.Read(func() error {
		out = slices.Clone(indexes)
		return reader.Lookup(l, out)
	}))
	return out
}

func TestAListIsMadeOnceAndAgainIfDamaged(t *testing.T) {
	t.Setenv("TOKENFEED_CACHE", t.TempDir())
	var made atomic.Int32
	derive := func() *List {
		return must(Derive(t.Context(), "squares", 8, func(w *ListWriter) error {
			made.Add(1)
			for i := range uint64(3000) {
				w.Append(i * i << 20)
			}
			return nil
		}))
	}
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() { derive() })
	}
	group.Wait()
	path := derive().file.path
	if made.Load() != 1 || must(os.Stat(filepath.Dir(path))).Mode().Perm() != 0o700 {
		t.Fatalf("made %d times, or in a folder that others can read", made.Load())
	}
	data := must(os.ReadFile(path))
	data[9000]++
	ok(t, os.WriteFile(path, data, 0o600))
	if got := lookUp(derive(), 2999, 1); made.Load() != 2 || !slices.Equal(got, []int64{2999 * 2999 << 20, 1 << 20}) {
		t.Fatalf("made %d times, got %v", made.Load(), got)
	}
}

func TestAnEvictedListStillReads(t *testing.T) {
	t.Setenv("TOKENFEED_CACHE", t.TempDir())
	t.Setenv("TOKENFEED_CACHE_BYTES", "10000")
	derive := func(key string, value uint64) *List {
		return must(Derive(t.Context(), key, 4, func(w *ListWriter) error { w.Append(value); return nil }))
	}
	first, second := derive("a", 7), derive("b", 8)
	if files := listFiles(filepath.Dir(first.file.path)); len(files) != 1 {
		t.Fatalf("the cache holds %v", files)
	}
	if lookUp(first, 0)[0] != 7 || lookUp(second, 0)[0] != 8 {
		t.Fatal("a list changed")
	}
}

func TestTheCacheMayBeDeletedWhileAListIsMade(t *testing.T) {
	dir, deleted := t.TempDir(), false
	t.Setenv("TOKENFEED_CACHE", dir)
	list := must(Derive(t.Context(), "seven", 4, func(w *ListWriter) error {
		w.Append(7)
		if deleted {
			return nil
		}
		deleted = true
		return os.RemoveAll(dir)
	}))
	if got := lookUp(list, 0); got[0] != 7 || list.Len() != 1 {
		t.Fatalf("got %v", got)
	}
}
