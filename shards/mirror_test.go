package shards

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
)

// A site serves a dataset's folder on loopback, and counts what it sends of shards.
type site struct {
	url             string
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
		if n, _ := fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-%d", &first, &last); n == 2 && strings.HasSuffix(r.URL.Path, shardSuffix) {
			s.requests.Add(1)
			s.bytes.Add(last - first + 1)
		}
		files.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s *site) open(t *testing.T) *Dataset {
	d := must(Open(t.Context(), s.url+"?signature=secret", Options{}))
	t.Cleanup(d.Release)
	return d
}

func mirrors() []string {
	return must(filepath.Glob(filepath.Join(must(openCache()).dir, "*"+mirrorSuffix)))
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
	examples := varied(1, 6000, 200, 50000)
	for _, compression := range []string{"", Zstd} {
		dir, _ := buildExamples(t, compression, 200000, examples, FieldLossMask, FieldClass, FieldTags)
		site := serveFolder(t, dir)
		// Each opening has mappings of its own, as another process would.
		var group sync.WaitGroup
		for seed := range uint64(4) {
			d := site.open(t)
			group.Go(func() { wantShuffled(t, &Reader{}, d.Splits[0], examples, seed, 500) })
		}
		group.Wait()
		d, local := site.open(t), must(Open(t.Context(), dir, Options{}))
		if !reflect.DeepEqual(must(allExamples(t, d.Splits[0])), must(allExamples(t, local.Splits[0]))) {
			t.Fatal("the examples differ")
		}
		if strings.Contains(d.Path, "secret") || site.bytes.Load() > d.Bytes*21/20 {
			t.Fatalf("%s has %d bytes, and %d were downloaded", d.Path, d.Bytes, site.bytes.Load())
		}
	}
}

func TestTheCacheKeepsToItsLimit(t *testing.T) {
	examples := varied(2, 4000, 2000, 50000)
	for _, limit := range []int64{0, 3 << 20} {
		dir, _ := buildExamples(t, "", 500000, examples)
		site := serveFolder(t, dir)
		t.Setenv("TOKENFEED_CACHE_BYTES", fmt.Sprint(limit))
		s := site.open(t).Splits[0]
		if needs, has := s.CacheShortfall(); needs <= has || s.Holds(1) {
			t.Fatalf("%d bytes seem to fit in %d", needs, has)
		}
		for seed := range uint64(12) {
			wantShuffled(t, &Reader{access: Scattered}, s, examples, seed, 20)
			if used := cacheBytes(); used > max(limit, 1<<20) {
				t.Fatalf("the cache holds %d bytes of %d", used, limit)
			}
		}
	}
}

func TestAMirrorThatACrashToreIsDownloadedAgain(t *testing.T) {
	examples := varied(3, 500, 1000, 50000)
	dir, m := buildExamples(t, "", 100000, examples)
	size := m.Splits[0].Shards[0].Bytes
	for name, tear := range map[string]func(*os.File){
		"header":    func(f *os.File) { must(f.WriteAt(make([]byte, blockSize), 0)) },
		"tokens":    func(f *os.File) { must(f.WriteAt(make([]byte, blockSize), 2*blockSize)) },
		"checksums": func(f *os.File) { must(f.WriteAt(make([]byte, 100), size-150)) },
		"cut":       func(f *os.File) { ok(t, f.Truncate(5000)) },
		"empty":     func(f *os.File) { ok(t, f.Truncate(0)) },
	} {
		t.Run(name, func(t *testing.T) {
			site := serveFolder(t, dir)
			inUse := site.open(t).Splits[0]
			want := must(allExamples(t, inUse))
			for _, path := range mirrors() {
				f := must(os.OpenFile(path, os.O_RDWR, 0))
				tear(f)
				ok(t, f.Close())
			}
			if name != "cut" && name != "empty" {
				inUse = site.open(t).Splits[0]
			}
			if !reflect.DeepEqual(must(allExamples(t, inUse)), want) {
				t.Fatal("the examples differ")
			}
		})
	}
}

func TestEachWriteToTheCacheMayFail(t *testing.T) {
	examples := varied(4, 300, 1000, 50000)
	dir, _ := buildExamples(t, "", 80000, examples)
	defer func() { injectFault = nil }()
	for n, failed := int64(1), true; failed; n++ {
		site := serveFolder(t, dir)
		var count atomic.Int64
		injectFault = func(string, string) error {
			if count.Add(1) == n {
				return syscall.ENOSPC
			}
			return nil
		}
		s := site.open(t).Splits[0]
		_, err := allExamples(t, s)
		if failed = count.Load() >= n; failed {
			wantError(t, err, "no space left", "TOKENFEED_CACHE")
		}
		injectFault = nil
		wantShuffled(t, &Reader{}, s, examples, 0, 600)
	}
}

func TestDamageInTheStoreIsNamed(t *testing.T) {
	dir, m := buildExamples(t, "", 1<<30, varied(5, 300, 1000, 50000))
	site, path := serveFolder(t, dir), firstShard(dir, m)
	sound := must(os.ReadFile(path))
	cached := site.open(t)
	must(allExamples(t, cached.Splits[0]))
	damaged := append([]byte{}, sound...)
	damaged[100000]++
	ok(t, os.WriteFile(path, damaged, 0o666))
	wantError(t, cached.Verify(t.Context(), func(int64) {}), site.url, filepath.Base(path), "byte 98304")

	otherDir, other := buildExamples(t, "", 1<<30, varied(5, 300, 1000, 49999))
	ok(t, os.Rename(firstShard(otherDir, other), path))
	wantError(t, cached.Verify(t.Context(), func(int64) {}), site.url, filepath.Base(path))
	ok(t, os.WriteFile(path, damaged, 0o666))

	t.Setenv("TOKENFEED_CACHE", t.TempDir())
	d := site.open(t)
	_, err := allExamples(t, d.Splits[0])
	wantError(t, err, site.url, filepath.Base(path), "byte 98304")
	ok(t, os.Remove(path))
	if _, err = allExamples(t, d.Splits[0]); !errors.Is(err, fs.ErrNotExist) || strings.Contains(err.Error(), "secret") {
		t.Fatalf("got %v for a missing shard", err)
	}
	ok(t, os.WriteFile(path, sound, 0o666))
	must(allExamples(t, d.Splits[0]))
	ok(t, d.Verify(t.Context(), func(int64) {}))
}

func TestAStalledStoreEndsWithTheCall(t *testing.T) {
	dir, _ := buildExamples(t, "", 1<<30, varied(6, 300, 1000, 50000))
	site := serveFolder(t, dir)
	s := site.open(t).Splits[0]
	ctx, cancel := context.WithCancel(t.Context())
	site.fault.Store(new(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})))
	if err := s.EachExample(ctx, func(*Example) error { return nil }); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}

func TestARebuiltRemoteDatasetIsNoticed(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	buildTokens(t, dir, 100, counting(0, 5, 6))
	d := serveFolder(t, dir).open(t)
	if must(d.Refresh(t.Context())) != d {
		t.Fatal("an unchanged dataset was opened again")
	}
	buildTokens(t, dir, 100, counting(7, 5, 6))
	if got := must(readAll(must(d.Refresh(t.Context())).Splits[0])); !reflect.DeepEqual(got, counting(7, 5, 6)) {
		t.Fatalf("got %v", got)
	}
}

func TestPreloadedStretchesNeedNoMoreRequests(t *testing.T) {
	examples := varied(7, 40000, 100, 50000)
	for _, compression := range []string{"", Zstd} {
		dir, _ := buildExamples(t, compression, 900000, examples, FieldLossMask, FieldClass)
		site := serveFolder(t, dir)
		d := site.open(t)
		s := d.Splits[0]
		ok(t, s.Preload(t.Context(), []Stretch{{First: 15000, End: 21000}}))
		requests, run := site.requests.Load(), exampleRun{split: s}
		ok(t, s.EachExtent(t.Context(), nil, 15000, 21000, func(examples []int64, extents []Extent) error {
			return run.reader.Read(func() error { return run.read(examples, extents) })
		}))
		if more := site.requests.Load() - requests; more > 0 || requests > 32 || site.bytes.Load() > d.Bytes/2 {
			t.Fatalf("%d requests, then %d more, for %d bytes of %d", requests, more, site.bytes.Load(), d.Bytes)
		}
	}
}

func TestScatteredReadsBringInTheRest(t *testing.T) {
	examples := varied(8, 4000, 2000, 50000)
	dir, _ := buildExamples(t, "", 1<<30, examples)
	site := serveFolder(t, dir)
	d := site.open(t)
	var reader Reader
	reader.Expect(d.Splits[0], Scattered)
	wantShuffled(t, &reader, d.Splits[0], examples, 0, 8)
	for deadline := time.Now().Add(time.Minute); site.bytes.Load() < d.Bytes; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%d of %d bytes came", site.bytes.Load(), d.Bytes)
		}
	}
	for storeSweeps.workers.Load() > 0 {
		time.Sleep(time.Millisecond)
	}
	if !reader.Waited() || site.requests.Load() > 30 || site.bytes.Load() > d.Bytes+16*bridgeBytes {
		t.Fatalf("%d bytes of %d came in %d requests", site.bytes.Load(), d.Bytes, site.requests.Load())
	}
}

func TestAStalledStoreHoldsUpNoOther(t *testing.T) {
	examples := varied(9, 4000, 2000, 50000)
	dir, _ := buildExamples(t, "", 1<<30, examples)
	stalled, healthy := serveFolder(t, dir), serveFolder(t, dir)
	s := stalled.open(t).Splits[0]
	wantShuffled(t, &Reader{}, s, examples, 0, 1)
	var waiting atomic.Int64
	stalled.fault.Store(new(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		waiting.Add(1)
		<-r.Context().Done()
	})))
	for rank := range int64(8) {
		var copies []Copy
		for row := range int64(50) {
			copies = append(copies, Copy{Extent: Extent{(row*8 + rank) * 8192, 1}})
		}
		reader := &Reader{access: Scattered}
		go func() {
			_ = reader.ReadContext(t.Context(), func() error { return reader.Tokens(s, copies, make([]byte, 2), 2) })
		}()
	}
	for waiting.Load() < 2*callBytes/leastRequest {
		time.Sleep(time.Millisecond)
	}
	wantShuffled(t, &Reader{}, healthy.open(t).Splits[0], examples, 0, 100)
}
