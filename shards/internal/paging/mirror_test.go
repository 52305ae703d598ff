package paging_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tokenfeed/tokenfeed/internal/cache"
	"github.com/tokenfeed/tokenfeed/internal/disk"
	"github.com/tokenfeed/tokenfeed/shards"
	"github.com/tokenfeed/tokenfeed/shards/format"
	"github.com/tokenfeed/tokenfeed/shards/internal/paging"
	"github.com/tokenfeed/tokenfeed/shards/internal/shardfile"
	. "github.com/tokenfeed/tokenfeed/shards/internal/shardtest"
)

// A site serves a dataset's folder on loopback, and counts what it sends of shards.
type site struct {
	url             string
	pager           *shards.Pager // of the last opening
	requests, bytes atomic.Int64
	fault           atomic.Pointer[http.HandlerFunc]
}

func serveFolder(t *testing.T, dir string) *site {
	t.Setenv("TOKENFEED_CACHE", t.TempDir())
	s, files := &site{}, http.FileServer(http.Dir(dir))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fault := s.fault.Load(); fault != nil {
			(*fault)(w, r)
			return
		}
		var first, last int64
		if n, _ := fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-%d", &first, &last); n == 2 && strings.HasSuffix(r.URL.Path, format.ShardSuffix) {
			s.requests.Add(1)
			s.bytes.Add(last - first + 1)
		}
		files.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s *site) open(t *testing.T) *shards.Dataset {
	s.pager = TempPager(t)
	d := Must(shards.Open(t.Context(), s.pager, s.url+"?signature=secret", shards.Options{}))
	return d
}

func mirrors() []string {
	return Must(filepath.Glob(filepath.Join(CacheFolder(), "*"+cache.MirrorSuffix)))
}

func cacheBytes() (used int64) {
	for _, path := range mirrors() {
		if info, err := os.Stat(path); err == nil {
			used += info.Sys().(*syscall.Stat_t).Blocks * 512
		}
	}
	return used
}

func TestRemoteShardsReadAsLocalOnesAndAreDownloadedOnce(t *testing.T) {
	examples := Varied(1, 6000, 200, 50000)
	for _, compression := range []string{"", format.Zstd} {
		dir, _ := BuildExamples(t, compression, 200000, examples, format.FieldLossMask, format.FieldClass, format.FieldTags)
		site := serveFolder(t, dir)
		// Each opening has mappings of its own, as another process would.
		var group sync.WaitGroup
		for seed := range uint64(4) {
			d := site.open(t)
			group.Go(func() { WantShuffled(t, &shards.Reader{}, d.Splits[0], examples, seed, 500) })
		}
		group.Wait()
		d, local := site.open(t), Must(shards.Open(t.Context(), TempPager(t), dir, shards.Options{}))
		if !reflect.DeepEqual(Must(AllExamples(t, d.Splits[0])), Must(AllExamples(t, local.Splits[0]))) {
			t.Fatal("the examples differ")
		}
		if strings.Contains(d.Path, "secret") || site.bytes.Load() > d.Bytes*21/20 {
			t.Fatalf("%s has %d bytes, and %d were downloaded", d.Path, d.Bytes, site.bytes.Load())
		}
	}
}

func TestTheCacheKeepsToItsLimit(t *testing.T) {
	examples := Varied(2, 4000, 2000, 50000)
	for _, limit := range []int64{0, 3 << 20} {
		dir, _ := BuildExamples(t, "", 500000, examples)
		site := serveFolder(t, dir)
		t.Setenv("TOKENFEED_CACHE_BYTES", fmt.Sprint(limit))
		s := site.open(t).Splits[0]
		if needs, has := s.CacheShortfall(); needs <= has || s.Holds(1) {
			t.Fatalf("%d bytes seem to fit in %d", needs, has)
		}
		for seed := range uint64(12) {
			WantShuffled(t, scatteredReader(s), s, examples, seed, 20)
			if used := cacheBytes(); used > max(limit, 1<<20) {
				t.Fatalf("the cache holds %d bytes of %d", used, limit)
			}
		}
	}
}

func TestAMirrorThatACrashToreIsDownloadedAgain(t *testing.T) {
	examples := Varied(3, 500, 1000, 50000)
	dir, m := BuildExamples(t, "", 100000, examples)
	size := m.Splits[0].Shards[0].Bytes
	for name, tear := range map[string]func(*os.File){
		"header":    func(f *os.File) { Must(f.WriteAt(make([]byte, shardfile.BlockSize), 0)) },
		"tokens":    func(f *os.File) { Must(f.WriteAt(make([]byte, shardfile.BlockSize), 2*shardfile.BlockSize)) },
		"checksums": func(f *os.File) { Must(f.WriteAt(make([]byte, 100), size-150)) },
		"cut":       func(f *os.File) { Ok(t, f.Truncate(5000)) },
		"empty":     func(f *os.File) { Ok(t, f.Truncate(0)) },
	} {
		t.Run(name, func(t *testing.T) {
			site := serveFolder(t, dir)
			inUse := site.open(t).Splits[0]
			want := Must(AllExamples(t, inUse))
			for _, path := range mirrors() {
				f := Must(os.OpenFile(path, os.O_RDWR, 0))
				tear(f)
				Ok(t, f.Close())
			}
			if name != "cut" && name != "empty" {
				inUse = site.open(t).Splits[0]
			}
			if !reflect.DeepEqual(Must(AllExamples(t, inUse)), want) {
				t.Fatal("the examples differ")
			}
		})
	}
}

func TestDamageToAMirrorIsFoundInBlocksThatWereChecked(t *testing.T) {
	dir, _ := BuildExamples(t, "", 100000, Varied(3, 500, 1000, 50000))
	s := serveFolder(t, dir).open(t).Splits[0]
	Must(AllExamples(t, s))
	for _, path := range mirrors() { // or the damage could fall in the same tick of the file system's clock
		Ok(t, os.Chtimes(path, time.Time{}, time.Now().Add(-time.Hour)))
	}
	want := Must(AllExamples(t, s))
	for _, path := range mirrors() {
		f := Must(os.OpenFile(path, os.O_RDWR, 0))
		Must(f.WriteAt(make([]byte, shardfile.BlockSize), 2*shardfile.BlockSize))
		Ok(t, f.Close())
	}
	if !reflect.DeepEqual(Must(AllExamples(t, s)), want) {
		t.Fatal("the examples differ")
	}
}

func TestEachWriteToTheCacheMayFail(t *testing.T) {
	examples := Varied(4, 300, 1000, 50000)
	dir, _ := BuildExamples(t, "", 80000, examples)
	defer func() { disk.InjectFault = nil }()
	for n, failed := int64(1), true; failed; n++ {
		site := serveFolder(t, dir)
		var count atomic.Int64
		disk.InjectFault = func(string, string) error {
			if count.Add(1) == n {
				return syscall.ENOSPC
			}
			return nil
		}
		s := site.open(t).Splits[0]
		_, err := AllExamples(t, s)
		if failed = count.Load() >= n; failed {
			WantError(t, err, "no space left", "TOKENFEED_CACHE")
		}
		disk.InjectFault = nil
		WantShuffled(t, &shards.Reader{}, s, examples, 0, 600)
	}
}

func TestDamageInTheStoreIsNamed(t *testing.T) {
	dir, m := BuildExamples(t, "", 1<<30, Varied(5, 300, 1000, 50000))
	site, path := serveFolder(t, dir), FirstShard(dir, m)
	sound := Must(os.ReadFile(path))
	cached := site.open(t)
	Must(AllExamples(t, cached.Splits[0]))
	damaged := append([]byte{}, sound...)
	damaged[100000]++
	Ok(t, os.WriteFile(path, damaged, 0o666))
	WantError(t, cached.Verify(t.Context(), func(int64) {}), site.url, filepath.Base(path), "byte 98304")

	otherDir, other := BuildExamples(t, "", 1<<30, Varied(5, 300, 1000, 49999))
	Ok(t, os.Rename(FirstShard(otherDir, other), path))
	WantError(t, cached.Verify(t.Context(), func(int64) {}), site.url, filepath.Base(path))
	Ok(t, os.WriteFile(path, damaged, 0o666))

	t.Setenv("TOKENFEED_CACHE", t.TempDir())
	d := site.open(t)
	_, err := AllExamples(t, d.Splits[0])
	WantError(t, err, site.url, filepath.Base(path), "byte 98304")
	Ok(t, os.Remove(path))
	if _, err = AllExamples(t, d.Splits[0]); !errors.Is(err, fs.ErrNotExist) || strings.Contains(err.Error(), "secret") {
		t.Fatalf("got %v for a missing shard", err)
	}
	Ok(t, os.WriteFile(path, sound, 0o666))
	Must(AllExamples(t, d.Splits[0]))
	Ok(t, d.Verify(t.Context(), func(int64) {}))
}

func TestAStalledStoreEndsWithTheCall(t *testing.T) {
	dir, _ := BuildExamples(t, "", 1<<30, Varied(6, 300, 1000, 50000))
	site := serveFolder(t, dir)
	s := site.open(t).Splits[0]
	ctx, cancel := context.WithCancel(t.Context())
	site.fault.Store(new(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})))
	if err := s.EachExample(ctx, func(*format.Example) error { return nil }); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}

func TestARebuiltRemoteDatasetIsNoticed(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	BuildTokens(t, dir, 100, Counting(0, 5, 6))
	d := serveFolder(t, dir).open(t)
	if Must(d.Refresh(t.Context())) != d {
		t.Fatal("an unchanged dataset was opened again")
	}
	BuildTokens(t, dir, 100, Counting(7, 5, 6))
	if got := Must(ReadAll(Must(d.Refresh(t.Context())).Splits[0])); !reflect.DeepEqual(got, Counting(7, 5, 6)) {
		t.Fatalf("got %v", got)
	}
}

func TestPreloadedStretchesNeedNoMoreRequests(t *testing.T) {
	examples := Varied(7, 40000, 100, 50000)
	for _, compression := range []string{"", format.Zstd} {
		dir, _ := BuildExamples(t, compression, 900000, examples, format.FieldLossMask, format.FieldClass)
		site := serveFolder(t, dir)
		d := site.open(t)
		s := d.Splits[0]
		Ok(t, s.Preload(t.Context(), []shards.Stretch{{First: 15000, End: 21000}}))
		requests := site.requests.Load()
		var r shards.Reader
		Ok(t, s.EachExtent(t.Context(), nil, 15000, 21000, func(examples []int64, extents []shards.Extent) error {
			last := extents[len(extents)-1]
			tokens := int(last.Start-extents[0].Start) + last.Length
			copies, dst := []shards.Copy{{Extent: shards.Extent{Start: extents[0].Start, Length: tokens}}}, make([]byte, 4*tokens)
			return r.Read(func() error {
				return errors.Join(r.Tokens(s, copies, dst, 4), r.LossMask(s, copies, dst), r.Values(s, format.FieldClass, examples, dst))
			})
		}))
		if more := site.requests.Load() - requests; more > 0 || requests > 32 || site.bytes.Load() > d.Bytes/2 {
			t.Fatalf("%d requests, then %d more, for %d bytes of %d", requests, more, site.bytes.Load(), d.Bytes)
		}
	}
}

func TestScatteredReadsBringInTheRest(t *testing.T) {
	examples := Varied(8, 4000, 2000, 50000)
	dir, _ := BuildExamples(t, "", 1<<30, examples)
	site := serveFolder(t, dir)
	d := site.open(t)
	var reader shards.Reader
	reader.Expect(d.Splits[0], shards.Scattered)
	WantShuffled(t, &reader, d.Splits[0], examples, 0, 8)
	for deadline := time.Now().Add(time.Minute); site.bytes.Load() < d.Bytes; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%d of %d bytes came", site.bytes.Load(), d.Bytes)
		}
	}
	for (*paging.Pager)(site.pager).Sweeping() {
		time.Sleep(time.Millisecond)
	}
	if !reader.Waited() || site.requests.Load() > 30 || site.bytes.Load() > d.Bytes+16*paging.BridgeBytes {
		t.Fatalf("%d bytes of %d came in %d requests", site.bytes.Load(), d.Bytes, site.requests.Load())
	}
}

func TestAStalledStoreHoldsUpNoOther(t *testing.T) {
	examples := Varied(9, 4000, 2000, 50000)
	dir, _ := BuildExamples(t, "", 1<<30, examples)
	stalled, healthy := serveFolder(t, dir), serveFolder(t, dir)
	s := stalled.open(t).Splits[0]
	WantShuffled(t, &shards.Reader{}, s, examples, 0, 1)
	var waiting atomic.Int64
	stalled.fault.Store(new(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		waiting.Add(1)
		<-r.Context().Done()
	})))
	for rank := range int64(8) {
		var copies []shards.Copy
		for row := range int64(50) {
			copies = append(copies, shards.Copy{Extent: shards.Extent{Start: (row*8 + rank) * 8192, Length: 1}})
		}
		reader := scatteredReader(s)
		go func() {
			_ = reader.ReadContext(t.Context(), func() error { return reader.Tokens(s, copies, make([]byte, 2), 2) })
		}()
	}
	for waiting.Load() < 2*paging.CallBytes/paging.LeastRequest {
		time.Sleep(time.Millisecond)
	}
	WantShuffled(t, &shards.Reader{}, healthy.open(t).Splits[0], examples, 0, 100)
}

// scatteredReader downloads no neighbours, and reads nothing in the background.
func scatteredReader(s *shards.Split) *shards.Reader {
	var reader shards.Reader
	reader.Expect(s, shards.Preloaded)
	return &reader
}
