package write_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tokenfeed/tokenfeed/internal/disk"
	"github.com/tokenfeed/tokenfeed/internal/disk/disktest"
	"github.com/tokenfeed/tokenfeed/shards/format"
	. "github.com/tokenfeed/tokenfeed/shards/internal/shardtest"
	"github.com/tokenfeed/tokenfeed/shards/write"
)

func TestABuildWaitsForOneOnAnotherHostAndSaysSo(t *testing.T) {
	defer log.SetOutput(os.Stderr)
	disktest.EachMount(t, func(t *testing.T, on func(string)) {
		var said strings.Builder
		log.SetOutput(&said)
		dir := filepath.Join(t.TempDir(), "data")
		synctest.Test(t, func(t *testing.T) {
			on("a")
			first := StageTokens(t, dir, 99, Counting(0, 3))
			on("b")
			brief, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			defer cancel()
			_, err := write.Begin(brief, dir, false)
			WantError(t, err, "deadline")
			Must(first.Commit(format.Meaning{Task: format.TaskLM}, nil, nil))
			Ok(t, first.Close())
		})
		if strings.Count(said.String(), " on a, which is building") != 1 {
			t.Fatalf("it said %q", said.String())
		}
	})
}

func TestABuildThatLostItsLockLeavesTheNextAlone(t *testing.T) {
	dir := t.TempDir()
	stopped := StageTokens(t, dir, 99, Counting(0, 3))
	Ok(t, os.Remove(filepath.Join(dir, ".tokenfeed-build", "lock"))) // as a waiter does when the lease runs out
	next := StageTokens(t, dir, 99, Counting(5, 4))
	_, err := stopped.Commit(format.Meaning{Task: format.TaskLM}, nil, nil)
	WantError(t, err, "lost its lock")
	Ok(t, stopped.Close())
	m := Must(next.Commit(format.Meaning{Task: format.TaskLM}, nil, nil))
	Ok(t, next.Close())
	Ok(t, write.CheckStored(t.Context(), dir, m))
}

func TestABuildThatLosesItsLockAsItPublishesDeletesNothingOfTheNext(t *testing.T) {
	dir := t.TempDir()
	stopped := StageTokens(t, dir, 99, Counting(0, 3))
	var next *format.Manifest
	defer func() { disk.InjectFault = nil }()
	disk.InjectFault = func(string, string) error {
		if disk.IsFile(filepath.Join(dir, format.ManifestName)) {
			disk.InjectFault = nil
			Ok(t, os.Remove(filepath.Join(dir, ".tokenfeed-build", "lock")))
			next = BuildTokens(t, dir, 99, Counting(5, 4))
		}
		return nil
	}
	Must(stopped.Commit(format.Meaning{Task: format.TaskLM}, nil, nil))
	Ok(t, stopped.Close())
	Ok(t, write.CheckStored(t.Context(), dir, next))
}

func TestABuildForABucketThatLostItsLockLeavesTheNextAlone(t *testing.T) {
	var uploaded sync.Map
	bucket := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch {
		case r.Method == http.MethodPut:
			uploaded.Store(strings.TrimPrefix(r.URL.Path, "/bucket/"), nil)
		case r.URL.Query().Has("list-type"):
			fmt.Fprint(w, "<ListBucketResult>")
			for key := range uploaded.Range {
				fmt.Fprintf(w, "<Contents><Key>%s</Key></Contents>", key)
			}
			fmt.Fprint(w, "</ListBucketResult>")
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	defer bucket.Close()
	for name, value := range map[string]string{
		"ENDPOINT_URL": bucket.URL, "ENDPOINT_URL_S3": "", "ACCESS_KEY_ID": "id", "SECRET_ACCESS_KEY": "secret",
		"EC2_METADATA_DISABLED": "true", "PROFILE": "", "CONFIG_FILE": os.DevNull, "SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv("AWS_"+name, value)
	}
	t.Setenv("TMPDIR", t.TempDir())
	stopped := StageTokens(t, "s3://bucket/data", 99, Counting(0, 3))
	Ok(t, os.Remove(Must(filepath.Glob(filepath.Join(os.TempDir(), "*", "lock")))[0]))
	next := StageTokens(t, "s3://bucket/data", 99, Counting(5, 4))
	Ok(t, stopped.Close())
	Must(next.Commit(format.Meaning{Task: format.TaskLM}, nil, nil))
	Ok(t, next.Close())
}
