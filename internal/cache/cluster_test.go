package cache

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tokenfeed/tokenfeed/internal/disk"
	"github.com/tokenfeed/tokenfeed/internal/disk/disktest"
)

// onHosts opens one cache on two hosts.
func onHosts(t *testing.T, test func(t *testing.T, a, b *Folder)) {
	disktest.EachMount(t, func(t *testing.T, on func(string)) {
		t.Setenv("TOKENFEED_CACHE", t.TempDir())
		t.Setenv("TOKENFEED_CACHE_BYTES", "800000")
		synctest.Test(t, func(t *testing.T) {
			var hosts []*Folder
			for _, name := range []string{"a", "b"} {
				on(name)
				c, err := new(Cache).Open()
				if err != nil {
					t.Fatal(err)
				}
				defer c.owner.Close()
				hosts = append(hosts, c)
			}
			test(t, hosts[0], hosts[1])
		})
	})
}

func addMirror(t *testing.T, c *Folder, key string) string {
	const size = 100 << 10
	path := c.Stem(key) + MirrorSuffix
	if err := c.Add(size, func() error { return os.WriteFile(path, make([]byte, size), 0o600) }); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestHostsShareTheBoundAndEvictOnlyTheirOwnFiles(t *testing.T) {
	onHosts(t, func(t *testing.T, a, b *Folder) {
		kept := addMirror(t, a, "shard")
		time.Sleep(2 * holdLease)
		for _, key := range "abcdefghij" {
			addMirror(t, b, string(key))
		}
		if own, _ := filepath.Glob(filepath.Join(b.Dir, "*"+MirrorSuffix)); len(own) != 3 || !disk.IsFile(kept) {
			t.Fatalf("one host has %d files, and the other's is there: %t", len(own), disk.IsFile(kept))
		}
		a.owner.Close()
		time.Sleep(holdLease)
		if room := b.Trim(1<<30, ""); room != 700_000 || disk.IsFolder(a.Dir) {
			t.Fatalf("a host that has left still takes room: %d is left", room)
		}
	})
}

func TestADatasetIsKeptWhileAnotherHostUsesIt(t *testing.T) {
	onHosts(t, func(t *testing.T, a, b *Folder) {
		dataset, err := a.Draft()
		if err != nil {
			t.Fatal(err)
		}
		defer dataset.Release()
		survives := func() bool {
			time.Sleep(2 * holdLease)
			b.Trim(1<<30, "")
			return disk.IsFolder(dataset.Dir)
		}
		if !survives() || a.Publish(dataset, "key") != nil || !survives() {
			t.Fatal("it was evicted")
		}
		if dataset.Dir != b.DatasetDir("key") {
			t.Fatal("the hosts do not share it")
		}
		dataset.Release()
		if survives() {
			t.Fatal("it is kept for ever")
		}
	})
}

func TestOneHostBuildsAndTheOthersGetItsFailure(t *testing.T) {
	disktest.EachMount(t, func(t *testing.T, on func(string)) {
		on("a")
		c := open(t)
		held, err := c.LockBuild(t.Context(), "key", time.Minute, nil)
		if held == nil {
			t.Fatal(err)
		}
		on("b")
		failure := errors.New("a bad record")
		_, err = c.LockBuild(t.Context(), "key", time.Minute, func(string) { held.Unlock(failure) })
		if err == nil || err.Error() != failure.Error() {
			t.Fatal(err)
		}
	})
}

func TestAListIsNotAwaitedFromAProcessThatIsStopped(t *testing.T) {
	stem := open(t).Stem("list")
	stopped, err := os.Create(stem + ".lock")
	if err := errors.Join(err, disk.Flock(stopped, syscall.LOCK_EX)); err != nil {
		t.Fatal(err)
	}
	defer stopped.Close()
	synctest.Test(t, func(t *testing.T) {
		unlock, err := LockList(t.Context(), stem)
		if err != nil {
			t.Fatal(err)
		}
		unlock()
		if !disk.IsAt(stopped, stopped.Name()) {
			t.Fatal("its lock was taken from it")
		}
	})
}

// A cluster's head node often has the home folders on its own disk, where it sees no flock of the others'.
func TestTheHostThatExportsTheCacheSparesTheOthers(t *testing.T) {
	disktest.EachMount(t, func(t *testing.T, on func(string)) {
		on("node")
		node := open(t)
		mirror := addMirror(t, node, "shard")
		build, err := node.Draft()
		if err != nil {
			t.Fatal(err)
		}
		defer build.Release()

		on("head")
		defer func(shared func(string) bool) { disk.IsShared = shared }(disk.IsShared)
		disk.IsShared = func(string) bool { return false }
		head, err := new(Cache).Open()
		if err != nil {
			t.Fatal(err)
		}
		defer head.owner.Close()
		head.Trim(1<<30, "")
		if !disk.IsFile(mirror) || !disk.IsFolder(build.Dir) {
			t.Fatal("files in use were evicted")
		}
	})
}

func TestAListsLockIsTakenFromAHolderThatWasKilled(t *testing.T) {
	disktest.EachMount(t, func(t *testing.T, on func(string)) {
		on("a")
		stem := open(t).Stem("list")
		if err := os.WriteFile(stem+".lock", []byte(`{"id": "from before a restart"}`), 0o600); err != nil {
			t.Fatal(err)
		}
		synctest.Test(t, func(t *testing.T) {
			unlock, err := LockList(t.Context(), stem)
			if err != nil {
				t.Fatal(err)
			}
			if unlock(); disk.IsFile(stem + ".lock") {
				t.Fatal("every later process would wait for it too")
			}
		})
	})
}
