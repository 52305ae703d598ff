// Package shardtest builds and reads small datasets for the tests of shards and the packages under it.
package shardtest

import (
	"context"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tokenfeed/tokenfeed/internal/arrays"
	"github.com/tokenfeed/tokenfeed/shards"
	"github.com/tokenfeed/tokenfeed/shards/format"
	"github.com/tokenfeed/tokenfeed/shards/write"
)

// RunTests is a TestMain that gives the tests a disk cache of their own.
func RunTests(m *testing.M) {
	dir, err := os.MkdirTemp("", "tokenfeed-cache-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	os.Setenv("TOKENFEED_CACHE", dir)
	m.Run()
}

func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func Ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func WantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

// Counting makes examples of these lengths whose tokens equal their place, plus first.
func Counting(first uint32, lengths ...int) (examples [][]uint32) {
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

func StageTokens(t testing.TB, dir string, shardTokens int64, examples [][]uint32) *write.Build {
	t.Helper()
	build := Must(write.Begin(t.Context(), dir, true))
	build.ShardTokens = shardTokens
	split := Must(build.Split("train"))
	for _, tokens := range examples {
		Ok(t, split.Add(&format.Example{Tokens: tokens}))
	}
	return build
}

func BuildTokens(t testing.TB, dir string, shardTokens int64, examples [][]uint32) *format.Manifest {
	t.Helper()
	build := StageTokens(t, dir, shardTokens, examples)
	defer build.Close()
	return Must(build.Commit(format.Meaning{Task: format.TaskLM}, nil, nil))
}

func FirstShard(dir string, m *format.Manifest) string {
	return filepath.Join(dir, format.ShardPath("train", m.Splits[0].Shards[0].Hash))
}

func ReadAll(s *shards.Split) ([][]uint32, error) {
	numbers, extents := make([]int64, s.Examples()), make([]shards.Extent, s.Examples())
	for i := range numbers {
		numbers[i] = int64(i)
	}
	var examples [][]uint32
	var reader shards.Reader
	err := reader.Read(func() error {
		if err := reader.Extents(s, numbers, extents); err != nil {
			return err
		}
		ids := make([]uint32, s.Tokens())
		var copies []shards.Copy
		examples = nil
		for _, extent := range extents {
			copies = append(copies, shards.Copy{Extent: extent, To: int(extent.Start)})
			examples = append(examples, ids[extent.Start:][:extent.Length])
		}
		return reader.Tokens(s, copies, arrays.Cast[byte](ids), 4)
	})
	return examples, err
}

func OpenAndRead(path string) ([][]uint32, error) {
	pager := shards.NewPager()
	defer pager.Close()
	d, err := shards.Open(context.Background(), pager, path, shards.Options{})
	if err != nil {
		return nil, err
	}
	if err := d.Splits[0].EachExample(context.Background(), func(*format.Example) error { return nil }); err != nil {
		return nil, err
	}
	return ReadAll(d.Splits[0])
}

// TempPager returns a pager that is closed when the test ends.
func TempPager(t testing.TB) *shards.Pager {
	pager := shards.NewPager()
	t.Cleanup(pager.Close)
	return pager
}

// Varied makes examples with every field, whose tokens are skewed as text's are.
func Varied(seed uint64, count, longest int, largestID uint64) []format.Example {
	random := rand.New(rand.NewPCG(seed, 0))
	ids := rand.NewZipf(random, 1.2, 4, largestID)
	examples := make([]format.Example, count)
	for i := range examples {
		var e format.Example
		format.Set(&e, format.FieldClass, random.Uint32N(3))
		format.Set(&e, format.FieldValue, random.Float32())
		e.Kept = []format.Cell{
			[]format.Cell{
				{Number: float64(i)}, format.IntegerCell(math.MinInt64 + int64(i)), format.MissingCell(),
			}[i%7%3],
			[]format.Cell{
				format.TextCell(fmt.Append(nil, "w", i*i%900)), format.TextCell([]byte{}), format.MissingCell(),
				{Number: float64(i % 9)}, {Number: 7, HasText: true, Text: []byte("007")},
			}[i%11%5],
		}
		e.Origin = format.Origin{File: int64(i / 700), Line: int64(1 + 3*(i%700) + i%2)}
		for range 1 + random.IntN(longest) {
			e.Tokens, e.LossMask = append(e.Tokens, uint32(ids.Uint64())), append(e.LossMask, byte(random.IntN(2)))
			e.Tags = append(e.Tags, random.Uint32N(4)-1)
		}
		format.Set(&e, format.FieldBoundary, uint32(random.IntN(len(e.Tokens))))
		e.Classes = []uint32{0, 1, 2}[:1+random.IntN(3)]
		e.Texts = []format.TextEntry{format.NewTextEntry(len(e.Tokens)/2, uint64(i), true)}
		e.Texts = append(e.Texts, format.NewTextEntry(len(e.Tokens)-len(e.Tokens)/2, format.HashText(e.Tokens), true))
		examples[i] = e
	}
	return examples
}

func BuildExamples(
	t testing.TB, compression string, shardTokens int64, examples []format.Example, fields ...format.Field,
) (string, *format.Manifest) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "data")
	build := Must(write.Begin(t.Context(), dir, false))
	defer build.Close()
	build.Compression, build.ShardTokens = compression, shardTokens
	for class := range 3 {
		Must(build.Class(fmt.Append(nil, class)))
	}
	split := Must(build.Split("train", fields...))
	for i := range examples {
		Ok(t, split.Add(&examples[i]))
	}
	meaning := format.Meaning{
		Task:   format.TaskClassify,
		Labels: &format.Labels{Type: format.LabelIndex, Count: 3},
		Kept:   []format.KeptColumn{{Name: "a", Whole: true}, {Name: "b", Type: format.KeptText}},
		Inputs: format.PackFileNames(strings.Fields(strings.Repeat("a.txt b.txt ", len(examples)/1400+1))),
	}
	if slices.Contains(fields, format.FieldTexts) {
		meaning.Task, meaning.Texts = format.TaskEmbed, []format.TextColumn{{Name: "first"}, {Name: "second"}}
	}
	return dir, Must(build.Commit(meaning, []uint32{0, 1, 2}, nil))
}

func AllExamples(t testing.TB, s *shards.Split) (examples []format.Example, err error) {
	err = s.EachExample(t.Context(), func(e *format.Example) error {
		c := format.Example{Tokens: slices.Clone(e.Tokens), Kept: slices.Clone(e.Kept), Origin: e.Origin}
		for i := range c.Kept {
			c.Kept[i].Text = slices.Clone(c.Kept[i].Text)
		}
		for _, field := range s.Fields {
			if field != format.FieldKept {
				c.SetBytes(field, slices.Clone(e.Bytes(field)))
			}
		}
		examples = append(examples, c)
		return nil
	})
	return examples, err
}

// WantShuffled reads examples at random, as a batch does.
func WantShuffled(t testing.TB, r *shards.Reader, s *shards.Split, examples []format.Example, seed uint64, rows int) {
	t.Helper()
	random := rand.New(rand.NewPCG(seed, 1))
	numbers, extents := make([]int64, rows), make([]shards.Extent, rows)
	var want, got []uint32
	for i := range numbers {
		numbers[i] = random.Int64N(int64(len(examples)))
		want = append(want, examples[numbers[i]].Tokens...)
	}
	err := r.Read(func() error {
		if err := r.Extents(s, numbers, extents); err != nil {
			return err
		}
		var copies []shards.Copy
		to := 0
		for _, extent := range extents {
			copies, to = append(copies, shards.Copy{Extent: extent, To: to}), to+extent.Length
		}
		got = make([]uint32, to)
		return r.Tokens(s, copies, arrays.Cast[byte](got), 4)
	})
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("shuffled examples differ from those stored, with error %v", err)
	}
}

func ListFiles(dir string) (names []string) {
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, _ error) error {
		names = append(names, name)
		return nil
	})
	return names[1:]
}

// WantReadOrRefused reads all of a dataset. It may be refused, but only on purpose and by name.
func WantReadOrRefused(t *testing.T, path string, options shards.Options) {
	t.Helper()
	judge := func(err error) bool {
		if err != nil && (strings.Contains(err.Error(), "internal error") ||
			!strings.Contains(err.Error(), filepath.Dir(path))) {
			t.Fatal(err)
		}
		return err == nil
	}
	d, err := shards.Open(t.Context(), TempPager(t), path, options)
	if !judge(err) {
		return
	}
	defer d.Release()
	judge(d.Verify(t.Context(), func(int64) {}))
	for _, s := range d.Splits {
		s, err = s.WithExamples(t.Context())
		if judge(err) {
			judge(s.EachExample(t.Context(), func(*format.Example) error { return nil }))
			for _, a := range s.Attributes() {
				_, err := ReadAttribute(s, &a, Numbers(min(s.Examples(), 1500)))
				judge(err)
			}
		}
	}
}

func BuildEveryField(t testing.TB, compression string) (string, *format.Manifest) {
	return BuildExamples(t, compression, 1<<20, Varied(1, 1100, 3, 500),
		format.FieldBoundary, format.FieldLossMask, format.FieldClasses,
		format.FieldValue, format.FieldTags, format.FieldKept)
}

func CacheFolder() string { return filepath.Join(os.Getenv("TOKENFEED_CACHE"), "files") }
