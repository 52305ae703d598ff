package server

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tokenfeed/tokenfeed/corpus"
	"github.com/tokenfeed/tokenfeed/corpus/build"
	pb "github.com/tokenfeed/tokenfeed/proto/tokenfeed/v1"
	"github.com/tokenfeed/tokenfeed/shards"
)

func TestACallerThatLeavesFailsNoOtherThatSharesItsRefresh(t *testing.T) {
	t.Setenv("TOKENFEED_CACHE", t.TempDir())
	var stallNext atomic.Bool
	stalled, files := make(chan struct{}), http.FileServer(http.Dir("../testdata/golden/v1/documents"))
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if stallNext.Swap(false) {
			close(stalled)
			<-r.Context().Done()
			return
		}
		files.ServeHTTP(w, r)
	}))
	defer site.Close()
	dataset, err := shards.Open(t.Context(), shards.NewPager(), site.URL, shards.Options{})
	if err != nil {
		t.Fatal(err)
	}
	e := newEntry(dataset)

	stallNext.Store(true)
	leader, leave := context.WithCancel(t.Context())
	defer leave()
	go func() { _, _ = e.refresh(leader) }()
	<-stalled
	time.AfterFunc(50*time.Millisecond, leave)
	if current, err := e.refresh(t.Context()); err != nil || current != dataset {
		t.Errorf("the caller that stayed got %v", err)
	}
}

func TestManyFilesAreLookedAtAgainOnlyWhenOpenedAnew(t *testing.T) {
	t.Setenv("TOKENFEED_CACHE", t.TempDir())
	dir, pager, catalog := t.TempDir(), shards.NewPager(), NewCatalog()
	defer pager.Close()
	addFile := func(number int) {
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprint(number, ".bin")), []byte{1, 0, 2, 0}, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for number := range manyFiles + 1 {
		addFile(number)
	}
	request := fmt.Appendf(nil, `{"path": %q, "dtype": "uint16"}`, filepath.Join(dir, "*.bin"))
	name, _, err := catalog.addPath(t.Context(), pager, request)
	if err != nil {
		t.Fatal(err)
	}
	selection := &pb.Selection{Dataset: name, OptionsJson: `{"layout": "window", "max_length": 2}`}
	filesSeen := func() int {
		rows, err := catalog.rows(t.Context(), selection, refreshUnlessRecent)
		if err != nil {
			t.Fatal(err)
		}
		selection.Identity = rows.identity
		return rows.Dataset.FileCount()
	}
	addFile(-1)
	if first, second := filesSeen(), filesSeen(); first != manyFiles+1 || second != first {
		t.Errorf("the calls that follow an opening saw %d and %d files", first, second)
	}
	selection.Identity = ""
	if files := filesSeen(); files != manyFiles+2 {
		t.Errorf("a new opening saw %d files", files)
	}
}

func TestAScanOfAStoreOutlastsARecompression(t *testing.T) {
	dir := t.TempDir()
	input, plain, compressed := filepath.Join(dir, "ids.jsonl"), filepath.Join(dir, "plain"), filepath.Join(dir, "zstd")
	if err := os.WriteFile(input, []byte(strings.Repeat(`{"input_ids": [1, 2, 3, 4]}`+"\n", 5000)), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, o := range []corpus.Options{
		{Inputs: []corpus.Input{{Path: input}}, Out: plain, Recipe: corpus.Recipe{Tokens: "input_ids"}},
		{Inputs: []corpus.Input{{Path: plain}}, Out: compressed, Compress: "zstd"},
	} {
		if _, err := build.Build(t.Context(), o); err != nil {
			t.Fatal(err)
		}
	}
	s, pager := newTestServer(t), shards.NewPager()
	defer pager.Close()
	client, connection := s.connect()
	defer connection.Close()
	serveReplaced(t, s, pager, plain, compressed)
	selection := &pb.Selection{Dataset: "remote", OptionsJson: `{"layout": "pack", "max_length": 16}`}
	// The client calls again after the first code.
	for _, want := range []codes.Code{codes.DeadlineExceeded, codes.OK} {
		if _, err := client.Describe(t.Context(), &pb.DescribeRequest{Selection: selection}); status.Code(err) != want {
			t.Fatalf("got %v, want %v", err, want)
		}
	}
}

func TestADatasetThatWasReplacedInAStoreIsSaidToBe(t *testing.T) {
	s, pager := newTestServer(t), shards.NewPager()
	defer pager.Close()
	client, connection := s.connect()
	defer connection.Close()
	serveReplaced(t, s, pager, "../testdata/golden/v1/documents", "../testdata/golden/v1/compressed")
	selection := &pb.Selection{Dataset: "remote", OptionsJson: `{"layout": "window", "max_length": 4}`}
	description, err := client.Describe(t.Context(), &pb.DescribeRequest{Selection: selection})
	if err != nil {
		t.Fatal(err)
	}
	selection.Identity = description.GetIdentity()
	_, err = client.Fetch(t.Context(), &pb.FetchRequest{Selection: selection, Rows: []int64{0}})
	if !strings.Contains(fmt.Sprint(err), "it was rebuilt") {
		t.Fatal(err)
	}
}

// serveReplaced offers as "remote" a dataset on a web site, which is replaced when a shard is first asked for.
func serveReplaced(t *testing.T, s *testServer, pager *shards.Pager, before, after string) {
	var replaced atomic.Bool
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		dir := http.Dir(before)
		if replaced.Load() || strings.HasSuffix(r.URL.Path, ".shard") {
			replaced.Store(true)
			dir = http.Dir(after)
		}
		http.FileServer(dir).ServeHTTP(w, r)
	}))
	t.Cleanup(site.Close)
	dataset, err := shards.Open(t.Context(), pager, site.URL, shards.Options{})
	if err == nil {
		err = s.catalog.Add("remote", dataset)
	}
	if err != nil {
		t.Fatal(err)
	}
}
