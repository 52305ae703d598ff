package shards_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tokenfeed/tokenfeed/internal/disk"
	"github.com/tokenfeed/tokenfeed/shards"
	. "github.com/tokenfeed/tokenfeed/shards/internal/shardtest"
)

func lookUp(l *shards.List, indexes ...int64) []int64 {
	var reader shards.Reader
	var out []int64
	Must(0, reader.Read(func() error {
		out = slices.Clone(indexes)
		return reader.Lookup(l, out)
	}))
	return out
}

func TestAListIsMadeOnceAndAgainIfDamaged(t *testing.T) {
	t.Setenv("TOKENFEED_CACHE", t.TempDir())
	split := anySplit(t)
	var made atomic.Int32
	derive := func() *shards.List {
		return Must(split.Derive(t.Context(), "squares", 8, func(w *shards.ListWriter) error {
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
	derive()
	path := Must(filepath.Glob(filepath.Join(CacheFolder(), "*.list")))[0]
	if made.Load() != 1 || Must(os.Stat(filepath.Dir(path))).Mode().Perm() != 0o700 {
		t.Fatalf("made %d times, or in a folder that others can read", made.Load())
	}
	data := Must(os.ReadFile(path))
	data[9000]++
	Ok(t, os.WriteFile(path, data, 0o600))
	if got := lookUp(derive(), 2999, 1); made.Load() != 2 || !slices.Equal(got, []int64{2999 * 2999 << 20, 1 << 20}) {
		t.Fatalf("made %d times, got %v", made.Load(), got)
	}
}

func TestDamageToALargeListIsFoundWhenItIsRead(t *testing.T) {
	t.Setenv("TOKENFEED_CACHE", t.TempDir())
	split, numbers := anySplit(t), Numbers(2<<20+1)
	derive := func() *shards.List {
		return Must(split.Derive(t.Context(), "large", 8, func(w *shards.ListWriter) error {
			w.AppendAll(numbers)
			return nil
		}))
	}
	derive()
	path := Must(filepath.Glob(filepath.Join(CacheFolder(), "*.list")))[0]
	file := Must(os.OpenFile(path, os.O_WRONLY, 0))
	Must(file.WriteAt([]byte{7}, 1<<20))
	Ok(t, file.Close())

	damaged := derive()
	var reader shards.Reader
	err := reader.Read(func() error { return reader.CopyRange(damaged, 0, make([]int64, 1<<18)) })
	WantError(t, err, path, "dropped from the cache")
	if got := lookUp(derive(), numbers[:1<<18]...); !slices.Equal(got, numbers[:1<<18]) {
		t.Fatal("the list was not made again")
	}
}

func TestADeletedListStillReads(t *testing.T) {
	t.Setenv("TOKENFEED_CACHE", t.TempDir())
	split := anySplit(t)
	derive := func(key string, value uint64) *shards.List {
		return Must(split.Derive(t.Context(), key, 4, func(w *shards.ListWriter) error { w.Append(value); return nil }))
	}
	first, second := derive("a", 7), derive("b", 8)
	Ok(t, os.RemoveAll(CacheFolder()))
	if lookUp(first, 0)[0] != 7 || lookUp(second, 0)[0] != 8 {
		t.Fatal("a list changed")
	}
}

func TestSentListsKeepToTheViewsShareInAnyOrderOfChunks(t *testing.T) {
	t.Setenv("TOKENFEED_CACHE", t.TempDir())
	t.Setenv("TOKENFEED_CACHE_BYTES", "400000")
	d := anyDataset(t)
	for _, name := range []string{"a", "b", "c", "d"} {
		Ok(t, d.StoreSent(name, 40_000, 20_000, make([]byte, 20_000)))
		Ok(t, d.StoreSent(name, 40_000, 10_000, make([]byte, 10_000)))
	}
	if files := ListFiles(CacheFolder()); len(files) != 2 {
		t.Fatalf("the cache holds %v", files)
	}
}

func TestTheCacheMayBeDeletedWhileAListIsMade(t *testing.T) {
	dir, deleted := t.TempDir(), false
	t.Setenv("TOKENFEED_CACHE", dir)
	split := anySplit(t)
	list := Must(split.Derive(t.Context(), "seven", 4, func(w *shards.ListWriter) error {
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

func anyDataset(t *testing.T) *shards.Dataset {
	dir := t.TempDir()
	BuildTokens(t, dir, 99, Counting(0, 3))
	return Must(shards.Open(t.Context(), TempPager(t), dir, shards.Options{}))
}

func anySplit(t *testing.T) *shards.Split { return anyDataset(t).Splits[0] }

func TestListsInUseAreSharedPastTheLimitAndGoAfterwards(t *testing.T) {
	const limit = 1 << 20
	t.Setenv("TOKENFEED_CACHE", t.TempDir())
	t.Setenv("TOKENFEED_CACHE_BYTES", fmt.Sprint(limit))
	dir := t.TempDir()
	BuildTokens(t, dir, 100, Counting(0, 3))
	var ranks []*shards.Pager
	var lists []*shards.List
	fills := 0
	for range 3 {
		ranks = append(ranks, TempPager(t))
		split := Must(shards.Open(t.Context(), ranks[len(ranks)-1], dir, shards.Options{})).Splits[0]
		for _, key := range []string{"one", "other"} {
			lists = append(lists, Must(split.Derive(t.Context(), key, 8, func(w *shards.ListWriter) error {
				fills++
				w.AppendAll(make([]int64, limit/8))
				return nil
			})))
		}
		if _, _, passes := split.ListExcess(); !passes {
			t.Error("the lists seem to fit")
		}
	}
	if fills != 2 && runtime.GOOS == "linux" { // on macOS a lock ends with its descriptor
		t.Errorf("two lists were made %d times", fills)
	}
	for _, rank := range ranks {
		rank.Close()
	}
	if left := Must(filepath.Glob(filepath.Join(CacheFolder(), "*.list"))); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
	runtime.KeepAlive(lists)
}

func TestAListThatIsThereNeedsNoLock(t *testing.T) {
	t.Setenv("TOKENFEED_CACHE", t.TempDir())
	split, fill := anySplit(t), func(w *shards.ListWriter) error { w.Append(7); return nil }
	Must(split.Derive(t.Context(), "seven", 4, fill))
	name := strings.TrimSuffix(Must(filepath.Glob(filepath.Join(CacheFolder(), "*.list")))[0], ".list") + ".lock"
	held := Must(os.Create(name))
	defer held.Close()
	Ok(t, disk.Flock(held, syscall.LOCK_EX))
	brief, cancel := context.WithTimeout(t.Context(), 5*time.Second)
	defer cancel()
	_, err := split.Derive(brief, "seven", 4, fill)
	Ok(t, err)
}

func TestRanksShareViewsInUsePastTheirPartOfTheCache(t *testing.T) {
	const limit = 1 << 20
	t.Setenv("TOKENFEED_CACHE", t.TempDir())
	t.Setenv("TOKENFEED_CACHE_BYTES", fmt.Sprint(limit))
	dir := t.TempDir()
	BuildTokens(t, dir, 100, Counting(0, 3))
	var lists []*shards.List
	fills := 0
	for range 3 {
		rank := shards.NewPrivatePager()
		defer rank.Close()
		split := Must(shards.Open(t.Context(), rank, dir, shards.Options{})).Splits[0]
		for _, key := range []string{"one", "other"} {
			lists = append(lists, Must(split.DeriveView(t.Context(), key, 8, func(w *shards.ListWriter) error {
				fills++
				w.AppendAll(make([]int64, limit/5/8))
				return nil
			})))
		}
	}
	if fills != 2 && runtime.GOOS == "linux" {
		t.Errorf("two lists were made %d times", fills)
	}
	runtime.KeepAlive(lists)
}
