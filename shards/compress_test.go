package shards

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
)

// varied makes examples with every field, whose tokens are skewed as text's are.
func varied(seed uint64, count, longest int, largestID uint64) []Example {
	random := rand.New(rand.NewPCG(seed, 0))
	ids := rand.NewZipf(random, 1.2, 4, largestID)
	examples := make([]Example, count)
	for i := range examples {
		e := Example{Class: random.Uint32N(3), Value: random.Float32(), Kept: []float64{float64(i), random.Float64()}}
		for range 1 + random.IntN(longest) {
			e.Tokens, e.LossMask = append(e.Tokens, uint32(ids.Uint64())), append(e.LossMask, byte(random.IntN(2)))
			e.Tags = append(e.Tags, random.Uint32N(4)-1)
		}
		e.Boundary, e.Classes = random.IntN(len(e.Tokens)), []uint32{0, 1, 2}[:1+random.IntN(3)]
		examples[i] = e
	}
	return examples
}

func buildExamples(t testing.TB, compression string, shardTokens int64, examples []Example, fields ...Field) (string, *Manifest) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "data")
	build := must(Begin(t.Context(), dir, false))
	defer build.Close()
	build.Compression, build.ShardTokens = compression, shardTokens
	for class := range 3 {
		must(build.Class(fmt.Append(nil, class)))
	}
	split := must(build.Split("train", fields...))
	for i := range examples {
		ok(t, split.Add(&examples[i]))
	}
	meaning := Meaning{Task: TaskClassify, Labels: &Labels{Type: LabelIndex, Count: 3}, Kept: []KeptColumn{{Name: "a"}, {Name: "b"}}}
	return dir, must(build.Commit(meaning, []uint32{0, 1, 2}, nil))
}

func allExamples(t testing.TB, s *Split) (examples []Example, err error) {
	err = s.EachExample(t.Context(), func(e *Example) error {
		c := *e
		c.Tokens, c.LossMask, c.Tags = slices.Clone(c.Tokens), slices.Clone(c.LossMask), slices.Clone(c.Tags)
		c.Classes, c.Kept = slices.Clone(c.Classes), slices.Clone(c.Kept)
		examples = append(examples, c)
		return nil
	})
	return examples, err
}

// wantShuffled reads examples at random, as a batch does.
func wantShuffled(t testing.TB, r *Reader, s *Split, examples []Example, seed uint64, rows int) {
	t.Helper()
	random := rand.New(rand.NewPCG(seed, 1))
	numbers, extents := make([]int64, rows), make([]Extent, rows)
	var want, got []uint32
	for i := range numbers {
		numbers[i] = random.Int64N(int64(len(examples)))
		want = append(want, examples[numbers[i]].Tokens...)
	}
	err := r.Read(func() error {
		if err := r.Extents(s, numbers, extents); err != nil {
			return err
		}
		var copies []Copy
		to := 0
		for _, extent := range extents {
			copies, to = append(copies, Copy{extent, to}), to+extent.Length
		}
		got = make([]uint32, to)
		return r.Tokens(s, copies, Cast[byte](got), 4)
	})
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("shuffled examples differ from those stored, with error %v", err)
	}
}

func useFrameCache(t *testing.T, size int64) {
	usual, cache := sharedFrames, must(newFrameCache(size))
	sharedFrames = func() (*frameCache, error) { return cache, nil }
	t.Cleanup(func() { sharedFrames = usual })
}

func TestCompressionChangesNothingThatIsRead(t *testing.T) {
	for _, field := range knownFields {
		for _, longest := range []int{2, 3000} {
			t.Run(fmt.Sprint(field, longest), func(t *testing.T) {
				useFrameCache(t, int64(longest)*blockSize)
				examples := varied(1, 60000/longest+30, longest, uint64(longest)*50)
				plainDir, _ := buildExamples(t, "", 1<<30, examples, field)
				packedDir, m := buildExamples(t, Zstd, 40000, examples, field)
				plain, packed := must(Open(t.Context(), plainDir, Options{})), must(Open(t.Context(), packedDir, Options{}))
				defer plain.Release()
				defer packed.Release()
				if !slices.Contains(m.Features, Zstd) || packed.Splits[0].Fingerprint != plain.Splits[0].Fingerprint {
					t.Fatalf("the features are %q, or the fingerprint changed", m.Features)
				}
				if !reflect.DeepEqual(must(allExamples(t, packed.Splits[0])), must(allExamples(t, plain.Splits[0]))) {
					t.Fatal("the examples differ")
				}
				wantShuffled(t, &Reader{}, Join([]*Split{packed.Splits[0], plain.Splits[0]}), slices.Concat(examples, examples), 0, 600)
				ok(t, packed.Verify(t.Context(), func(int64) {}))
			})
		}
	}
}

func TestAnyTokensCompress(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for name, id := range map[string]func(int) uint32{
		"zeros":    func(int) uint32 { return 0 },
		"noise":    func(int) uint32 { return random.Uint32N(1 << 16) },
		"wide":     func(int) uint32 { return random.Uint32N(MaxID) },
		"counting": func(i int) uint32 { return uint32(i) },
		"cycle":    func(i int) uint32 { return uint32(i % 7) },
		"changing": func(i int) uint32 { return random.Uint32N(uint32(i/300000*60000 + 2)) },
	} {
		for _, length := range []int{8191, 8192, 8193, 400001} {
			tokens := make([]uint32, length)
			for i := range tokens {
				tokens[i] = id(i)
			}
			examples := []Example{{Tokens: tokens[:length*3/4]}, {Tokens: tokens[length*3/4:]}}
			dir, _ := buildExamples(t, Zstd, 250000, examples)
			if got := must(openAndRead(dir)); !slices.Equal(slices.Concat(got...), tokens) {
				t.Errorf("%d tokens of %s differ", length, name)
			}
		}
	}
}

func TestReadersShareASmallFrameCache(t *testing.T) {
	useFrameCache(t, 8*blockSize)
	examples := varied(3, 5000, 60, 50000)
	dir, _ := buildExamples(t, Zstd, 50000, examples)
	d := must(Open(t.Context(), dir, Options{}))
	defer d.Release()
	ok(t, inParallel(128, func(first, end int) error {
		var reader Reader
		for seed := first; seed < end; seed++ {
			wantShuffled(t, &reader, d.Splits[0], examples, uint64(seed), 100)
		}
		return nil
	}))
}

func TestDamageToACompressedShardIsFound(t *testing.T) {
	dir, m := buildExamples(t, Zstd, 1<<30, varied(4, 20000, 5, 50000))
	path := firstShard(dir, m)
	sound := must(os.ReadFile(path))
	for at := 50; at < len(sound); at += blockSize {
		damaged := slices.Clone(sound)
		damaged[at] ^= 4
		ok(t, os.WriteFile(path, damaged, 0o666))
		_, err := openAndRead(dir)
		wantError(t, err, path, "damaged")
	}
}

func BenchmarkCompressedWindows(b *testing.B) {
	dir, _ := buildExamples(b, Zstd, 1<<30, varied(5, 4000, 2000, 50000))
	usual, cache := sharedFrames, must(newFrameCache(0))
	sharedFrames = func() (*frameCache, error) { return cache, nil }
	defer func() { sharedFrames = usual }()
	s, copies, dst := must(Open(b.Context(), dir, Options{})).Splits[0], make([]Copy, 256), make([]byte, 256*4096)
	var reader Reader
	b.SetBytes(int64(len(dst)))
	for b.Loop() {
		for i := range copies {
			copies[i] = Copy{Extent{rand.Int64N(s.Tokens() - 2048), 2048}, i * 2048}
		}
		ok(b, reader.Read(func() error { return reader.Tokens(s, copies, dst, 2) }))
	}
}
