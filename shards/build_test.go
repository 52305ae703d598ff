package shards

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestShardCutsChangeNeitherExamplesNorFingerprint(t *testing.T) {
	id := rapid.OneOf(rapid.Uint32Range(0, 300), rapid.SampledFrom([]uint32{65535, 65536, 119546, MaxID}))
	generator := rapid.SliceOfN(rapid.SliceOfN(id, 0, 12), 1, 12)
	for seed := range 25 {
		examples := generator.Example(seed)
		var fingerprints []string
		for _, shardTokens := range []int64{1, 20, 1 << 20} {
			dir := t.TempDir()
			buildTokens(t, dir, shardTokens, examples)
			split := must(Open(context.Background(), dir, Options{})).Splits[0]
			if got := must(readAll(split)); !slices.EqualFunc(got, examples, slices.Equal) {
				t.Fatalf("got %v, want %v", got, examples)
			}
			fingerprints = append(fingerprints, split.Fingerprint)
		}
		if len(slices.Compact(fingerprints)) != 1 {
			t.Fatalf("fingerprints of %v differ: %v", examples, fingerprints)
		}
	}
}

func TestFingerprintSeesOrderAndBoundaries(t *testing.T) {
	seen := map[Fingerprint]bool{}
	for _, examples := range [][][]uint32{{{1, 2}, {3}}, {{3}, {1, 2}}, {{1}, {2, 3}}, {{1, 2, 3}}, {{1, 2}, {3}, {}}, {{}, {1, 2}, {3}}} {
		fingerprint := buildTokens(t, t.TempDir(), 99, examples).Splits[0].Shards[0].Fingerprint
		if seen[fingerprint] {
			t.Fatalf("%v shares a fingerprint", examples)
		}
		seen[fingerprint] = true
	}
}

func TestLongExampleReadsBack(t *testing.T) {
	dir, want := t.TempDir(), counting(0, 3, 65537, 700_000, 2)
	buildTokens(t, dir, 1<<20, want)
	if !reflect.DeepEqual(must(openAndRead(dir)), want) {
		t.Fatal("the examples differ")
	}
}

func listFiles(dir string) (names []string) {
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, _ error) error {
		names = append(names, name)
		return nil
	})
	return names[1:]
}

func TestOverwriteNeedsLeaveAndKeepsTheUsersFiles(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	old := firstShard(dir, buildTokens(t, dir, 99, counting(0, 3)))
	notes := filepath.Join(dir, "train", "notes.shard")
	ok(t, os.WriteFile(notes, []byte("mine"), 0o600))

	build := must(Begin(t.Context(), dir, false))
	_, err := build.Split("train")
	wantError(t, err, "already holds a dataset", "--overwrite")
	if build.Existing() == nil {
		t.Fatal("the dataset was not seen")
	}
	ok(t, build.Close())

	buildTokens(t, dir, 99, counting(10, 2))
	if got := must(openAndRead(dir)); !reflect.DeepEqual(got, counting(10, 2)) {
		t.Fatalf("got %v", got)
	}
	if isFile(old) || !isFile(notes) || len(listFiles(dir)) != 4 {
		t.Fatalf("the folder holds %v", listFiles(dir))
	}
}

func TestAFolderThatIsNoDatasetIsNeverReplaced(t *testing.T) {
	for name, text := range map[string]string{"thesis.txt": "mine", ManifestName: `{"name": "an app"}`} {
		dir := t.TempDir()
		ok(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		_, err := Begin(t.Context(), dir, true)
		wantError(t, err, "is not a dataset")
		if got := listFiles(dir); !slices.Equal(got, []string{name}) {
			t.Fatalf("the folder holds %v", got)
		}
	}
}

func TestAnAbandonedBuildLeavesNothing(t *testing.T) {
	parent := t.TempDir()
	ok(t, stageTokens(t, filepath.Join(parent, "data"), 2, counting(0, 3, 3)).Close())
	if got := listFiles(parent); len(got) > 0 {
		t.Fatalf("left %v", got)
	}
}

func TestAFailedWriteLeavesTheOldDataWhole(t *testing.T) {
	dir := t.TempDir()
	buildTokens(t, dir, 99, counting(0, 3))
	before := listFiles(dir)
	var limit syscall.Rlimit
	ok(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	// A shard of these examples is three blocks and their checksums.
	for _, size := range []uint64{0, blockSize, 2*blockSize + 1, 3*blockSize + 4} {
		build := stageTokens(t, dir, 99, counting(7, 5))
		ok(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: limit.Max}))
		_, err := build.Commit(Meaning{Task: TaskLM}, nil, nil)
		ok(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
		wantError(t, err, "file too large", "free space")
		ok(t, build.Close())
		if got := must(openAndRead(dir)); !reflect.DeepEqual(got, counting(0, 3)) || !slices.Equal(listFiles(dir), before) {
			t.Fatalf("at %d bytes: got %v in %v", size, got, listFiles(dir))
		}
	}
}

func TestASecondBuildWaitsAndSeesTheFirst(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	first := stageTokens(t, dir, 99, counting(0, 3))
	brief, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err := Begin(brief, dir, false)
	wantError(t, err, "deadline")

	second := make(chan *Build)
	go func() { second <- must(Begin(t.Context(), dir, false)) }()
	must(first.Commit(Meaning{Task: TaskLM}, nil, nil))
	ok(t, first.Close())
	build := <-second
	defer build.Close()
	if build.Existing() == nil {
		t.Fatal("the second build did not see the first")
	}
}

func TestSplitNamesStayInsideTheFolder(t *testing.T) {
	build := must(Begin(t.Context(), t.TempDir(), false))
	defer build.Close()
	must(build.Split("train"))
	for _, name := range []string{"", "..", "../x", "a/b", ".hidden", "TRAIN", ManifestName} {
		if _, err := build.Split(name); err == nil {
			t.Errorf("%q was accepted", name)
		}
	}
}
