package shards

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestMain(m *testing.M) {
	cache, err := os.MkdirTemp("", "tokenfeed-cache-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(cache)
	os.Setenv("TOKENFEED_CACHE", cache)
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

// counting makes examples of these lengths whose tokens equal their place, plus first.
func counting(first uint32, lengths ...int) (examples [][]uint32) {
	for _, length := range lengths {
		example := make([]uint32, length)
		for i := range example {
			example[i] = first
			first++
		}
		examples = append(examples, example)
	}
	return examples
}

func stageTokens(t testing.TB, dir string, shardTokens int64, examples [][]uint32) *Build {
	t.Helper()
	build := must(Begin(t.Context(), dir, true))
	build.ShardTokens = shardTokens
	split := must(build.Split("train"))
	for _, tokens := range examples {
		ok(t, split.Add(&Example{Tokens: tokens}))
	}
	return build
}

func buildTokens(t testing.TB, dir string, shardTokens int64, examples [][]uint32) *Manifest {
	t.Helper()
	build := stageTokens(t, dir, shardTokens, examples)
	defer build.Close()
	return must(build.Commit(Meaning{Task: TaskLM}, nil, nil))
}

func firstShard(dir string, m *Manifest) string {
	return filepath.Join(dir, shardPath("train", m.Splits[0].Shards[0].Hash))
}

func readAll(s *Split) ([][]uint32, error) {
	numbers, extents := make([]int64, s.Examples()), make([]Extent, s.Examples())
	for i := range numbers {
		numbers[i] = int64(i)
	}
	var examples [][]uint32
	var reader Reader
	err := reader.Read(func() error {
		if err := reader.Extents(s, numbers, extents); err != nil {
			return err
		}
		ids := make([]uint32, s.Tokens())
		var copies []Copy
		examples = nil
		for _, extent := range extents {
			copies = append(copies, Copy{extent, int(extent.Start)})
			examples = append(examples, ids[extent.Start:][:extent.Length])
		}
		return reader.Tokens(s, copies, Cast[byte](ids), 4)
	})
	return examples, err
}

func openAndRead(path string) ([][]uint32, error) {
	d, err := Open(context.Background(), path, Options{})
	if err != nil {
		return nil, err
	}
	defer d.Release()
	return readAll(d.Splits[0])
}
