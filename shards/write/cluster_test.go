package write_test

import (
	"context"
	"log"
	"os"
	"path/filepath"
	"strings"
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
	if _, err := stopped.Commit(format.Meaning{Task: format.TaskLM}, nil, nil); err == nil {
		t.Fatal("it was published")
	}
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
