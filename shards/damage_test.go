package shards

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"
)

func TestEveryFlippedByteIsFound(t *testing.T) {
	dir := t.TempDir()
	shard := firstShard(dir, buildTokens(t, dir, 1<<20, counting(0, 2500, 40)))
	for _, path := range []string{shard, filepath.Join(dir, ManifestName)} {
		sound := must(os.ReadFile(path))
		file := must(os.OpenFile(path, os.O_WRONLY, 0))
		defer file.Close()
		for at := range sound {
			// Within a block, one byte stands for all.
			if path == shard && at%509 != 0 && at < len(sound)-4*checksumSize {
				continue
			}
			must(file.WriteAt([]byte{sound[at] ^ 4}, int64(at)))
			_, err := openAndRead(dir)
			wantError(t, err, path)
			must(file.WriteAt(sound[at:at+1], int64(at)))
		}
	}
	ok(t, must(Open(t.Context(), dir, Options{})).Verify(t.Context(), func(int64) {}))
}

func TestDamageWhileMapped(t *testing.T) {
	want := counting(0, 9000, 40)
	otherDir := t.TempDir()
	other := must(os.ReadFile(firstShard(otherDir, buildTokens(t, otherDir, 1<<20, counting(1, 9000, 40)))))
	for name, c := range map[string]struct {
		harm func(path string) error
		want string
	}{
		"emptied":           {func(p string) error { return os.Truncate(p, 0) }, "has 0 bytes, the manifest says 28700"},
		"cut within a page": {func(p string) error { return os.Truncate(p, 28690) }, "has 28690 bytes"},
		"removed":           {os.Remove, "is missing"},
		"copied over":       {func(p string) error { return os.WriteFile(p, other, 0o600) }, "overwritten by another shard"},
		"edited, with its time put back": {func(p string) error {
			info, data := must(os.Stat(p)), must(os.ReadFile(p))
			data[5000]++
			must(0, os.WriteFile(p, data, 0o600))
			return os.Chtimes(p, info.ModTime(), info.ModTime())
		}, "the block at byte 4096 fails its checksum"},
		"only touched": {func(p string) error { return os.Chtimes(p, time.Now(), time.Now()) }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			path := firstShard(dir, buildTokens(t, dir, 1<<20, want))
			split := must(Open(t.Context(), dir, Options{})).Splits[0]
			must(readAll(split))
			time.Sleep(20 * time.Millisecond) // file times move in ticks
			ok(t, c.harm(path))
			got, err := readAll(split)
			if c.want != "" {
				wantError(t, err, path, c.want)
			} else if err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("a sound file gave %v", err)
			}
		})
	}
}

func TestATokenFileCutWhileMappedIsNamed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "train.bin")
	ok(t, os.WriteFile(path, bytes.Repeat([]byte{1, 0, 2, 0}, 5000), 0o600))
	split := must(must(Open(t.Context(), path, Options{DType: "uint16", EOSID: new(int64(2))})).Splits[0].WithExamples(t.Context()))
	must(readAll(split))
	ok(t, os.Truncate(path, 4096))
	_, err := readAll(split)
	wantError(t, err, path, "changed from 20000 to 4096 bytes")
}

func TestWhatIsNewerIsRefusedByName(t *testing.T) {
	for edit, want := range map[[2]string]string{
		{`"version": 1`, `"version": 2, "splits": 7`}:   "format version 2",
		{`"features": []`, `"features": ["holograms"]`}: `"holograms"`,
	} {
		dir := t.TempDir()
		buildTokens(t, dir, 99, counting(0, 3))
		path := filepath.Join(dir, ManifestName)
		ok(t, os.WriteFile(path, bytes.Replace(must(os.ReadFile(path)), []byte(edit[0]), []byte(edit[1]), 1), 0o600))
		_, err := Open(t.Context(), dir, Options{})
		wantError(t, err, want, "upgrade tokenfeed")
	}
}

func TestAManifestSurvivesOtherLineEnds(t *testing.T) {
	dir := t.TempDir()
	buildTokens(t, dir, 99, counting(0, 3))
	path := filepath.Join(dir, ManifestName)
	ok(t, os.WriteFile(path, bytes.ReplaceAll(must(os.ReadFile(path)), []byte("\n"), []byte("\r\n")), 0o600))
	_, err := Open(t.Context(), dir, Options{})
	ok(t, err)
}

func TestLimitsOnMappingsAndCheckedBlocksChangeNothing(t *testing.T) {
	limit, checkedBytes := pool.limit, pool.checkedBytes
	pool.limit, pool.checkedBytes = 3, 0
	defer func() { pool.limit, pool.checkedBytes = limit, checkedBytes }()
	dir, want := t.TempDir(), counting(0, 5, 1, 9, 3, 3, 8, 2, 6)
	path := firstShard(dir, buildTokens(t, dir, 1, want))
	split := must(Open(t.Context(), dir, Options{})).Splits[0]
	for range 2 {
		if got := must(readAll(split)); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v", got)
		}
	}
	data := must(os.ReadFile(path))
	data[blockSize]++
	ok(t, os.WriteFile(path, data, 0o600))
	_, err := readAll(split)
	wantError(t, err, "fails its checksum")
}

func FuzzManifest(f *testing.F) {
	dir := f.TempDir()
	buildTokens(f, dir, 2, counting(0, 3, 3))
	f.Add(must(os.ReadFile(filepath.Join(dir, ManifestName))))
	f.Add([]byte(`{"format":"tokenfeed","version":1,"splits":[{"name":"../x","shards":[{}]}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, err := decodeManifest(data); err == nil {
			for _, name := range m.files() {
				if !filepath.IsLocal(name) {
					t.Fatalf("%q lies outside the dataset", name)
				}
			}
		}
	})
}

// FuzzTokenFile wants an error or sound examples from any bytes, and never a panic.
func FuzzTokenFile(f *testing.F) {
	megatron := megatronMagic + "\x01\x00\x00\x00\x00\x00\x00\x00\x08" + string(Cast[byte]([]uint64{1, 2})) + "\x02\x00\x00\x00" + string(Cast[byte]([]uint64{0, 0, 1}))
	f.Add([]byte("\x01\x00\x02\x00"), []byte(megatron))
	f.Add([]byte(numpyMagic+"\x01\x00\x3a\x00{'descr': '<i2', 'fortran_order': False, 'shape': (1, 2)}\n\x01\x00\x02\x00"), []byte{})
	f.Fuzz(func(t *testing.T, tokens, index []byte) {
		stem := filepath.Join(t.TempDir(), "data")
		ok(t, os.WriteFile(stem+".bin", tokens, 0o600))
		if len(index) > 0 {
			ok(t, os.WriteFile(stem+".idx", index, 0o600))
		}
		_, err := openAndRead(stem + ".bin")
		if err != nil && !bytes.Contains([]byte(err.Error()), []byte(stem)) {
			t.Fatalf("the error names no file: %v", err)
		}
	})
}
