package server

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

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
