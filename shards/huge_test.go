package shards

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func wantExample(t *testing.T, s *Split, example, start int64, want []uint32) {
	t.Helper()
	var reader Reader
	extents, got := make([]Extent, 1), make([]uint32, len(want))
	ok(t, reader.Read(func() error {
		if err := reader.Extents(s, []int64{example}, extents); err != nil || extents[0].Length != len(want) {
			return err
		}
		return reader.Tokens(s, []Copy{{extents[0], 0}}, Cast[byte](got), 4)
	}))
	if extents[0].Start != start || !slices.Equal(got, want) {
		t.Errorf("example %d is %v, at %v", example, got, extents[0])
	}
}

// The manifest lists one shard many times, so that the dataset takes little room.
func TestShardsPastFourBillionExamplesAndTokens(t *testing.T) {
	const examples, repeats = 1 << 18, 1<<14 + 1
	dir := t.TempDir()
	build := must(Begin(t.Context(), dir, true))
	defer build.Close()
	split := must(build.Split("train"))
	for id := range uint32(examples) {
		ok(t, split.Add(&Example{Tokens: []uint32{1 << 16, id}}))
	}
	m := must(build.Commit(Meaning{Task: TaskLM}, nil, nil))
	m.Splits[0].Shards = slices.Repeat(m.Splits[0].Shards, repeats)
	ok(t, os.WriteFile(filepath.Join(dir, ManifestName), must(m.encode()), 0o600))
	d := must(Open(t.Context(), dir, Options{}))
	defer d.Release()
	for _, example := range []int64{1<<30 + 5, 1<<31 + 6, 1<<32 - 1, 1<<32 + 7} {
		wantExample(t, d.Splits[0], example, 2*example, []uint32{1 << 16, uint32(example % examples)})
	}
}

func TestIndexedTokenFilesPastFourBillionTokens(t *testing.T) {
	const long = 1<<31 - 1
	numbers := func(values ...uint64) []byte { return Cast[byte](values) }
	for endings, index := range map[[2]string][]byte{
		{".ds", ".ds.index"}: numbers(long, 2*long, 3*long, 3*long+2),
		{".bin", ".idx"}: slices.Concat([]byte(megatronMagic), numbers(1), []byte{8}, numbers(4, 5),
			Cast[byte]([]uint32{long, long, long, 2}), numbers(0, 2*long, 4*long, 6*long), numbers(0, 1, 2, 3, 4)),
	} {
		stem := filepath.Join(t.TempDir(), "sparse")
		file := must(os.Create(stem + endings[0]))
		must(file.WriteAt(Cast[byte]([]uint16{7, 9}), 6*long))
		ok(t, file.Close())
		ok(t, os.WriteFile(stem+endings[1], index, 0o600))
		d := must(Open(t.Context(), file.Name(), Options{DType: "uint16"}))
		wantExample(t, d.Splits[0], 3, 3*long, []uint32{7, 9})
		d.Release()
	}
}
