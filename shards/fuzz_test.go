package shards

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// wantReadOrRefused reads all of a dataset. It may be refused, but only on purpose and by name.
func wantReadOrRefused(t *testing.T, path string, options Options) {
	t.Helper()
	judge := func(err error) bool {
		if err != nil && (strings.Contains(err.Error(), "internal error") || !strings.Contains(err.Error(), filepath.Dir(path))) {
			t.Fatal(err)
		}
		return err == nil
	}
	d, err := Open(t.Context(), path, options)
	if !judge(err) {
		return
	}
	defer d.Release()
	judge(d.Verify(t.Context(), func(int64) {}))
	for _, s := range d.Splits {
		if s, err = s.WithExamples(t.Context()); judge(err) {
			judge(s.EachExample(t.Context(), func(*Example) error { return nil }))
		}
	}
}

func buildEveryField(t testing.TB, compression string) (string, *Manifest) {
	return buildExamples(t, compression, 1<<20, varied(1, 1100, 3, 500),
		FieldBoundary, FieldLossMask, FieldClasses, FieldValue, FieldTags, FieldKept)
}

// FuzzShard overwrites part of a shard and mends its checksums, as a faulty writer would leave it.
func FuzzShard(f *testing.F) {
	var paths [2]string
	var sound [2][]byte
	for i, compression := range []string{"", Zstd} {
		paths[i] = firstShard(buildEveryField(f, compression))
		sound[i] = must(os.ReadFile(paths[i]))
		for column := range binary.LittleEndian.Uint32(sound[i][12:]) {
			entry := uint16(32 + 64*column)
			f.Add(i == 1, uint8(0), entry, []byte("x"))  // its name
			f.Add(i == 1, uint8(0), entry+47, []byte{0}) // its width
			f.Add(i == 1, uint8(0), entry+47, []byte{1})
			f.Add(i == 1, uint8(0), entry+47, []byte{3})
			f.Add(i == 1, uint8(0), entry+49, []byte{0, 0}) // its offset
			f.Add(i == 1, uint8(0), entry+56, []byte{1, 0}) // its count
		}
		for block := 1; block < len(sound[i])/(blockSize+checksumSize); block++ {
			f.Add(i == 1, uint8(block), uint16(8), []byte{0xff, 0xff, 0xff, 0x7f})
		}
	}
	f.Fuzz(func(t *testing.T, compressed bool, block uint8, at uint16, patch []byte) {
		i := map[bool]int{true: 1}[compressed]
		data, blocks := bytes.Clone(sound[i]), len(sound[i])/(blockSize+checksumSize)
		number := int(block) % blocks
		patched := data[number*blockSize:][:blockSize]
		copy(patched[at%blockSize:], patch)
		binary.LittleEndian.PutUint32(data[blocks*blockSize+number*checksumSize:], crc32.Checksum(patched, castagnoli()))
		ok(t, os.WriteFile(paths[i], data, 0o600))
		wantReadOrRefused(t, filepath.Dir(filepath.Dir(paths[i])), Options{})
	})
}

// FuzzManifestOverShards edits a manifest, mends its checksum, and reads the shards by it.
func FuzzManifestOverShards(f *testing.F) {
	dir, m := buildEveryField(f, "")
	m.Checksum = blankChecksum
	sound := string(must(json.Marshal(m)))
	for _, edit := range [][2]string{
		{"", ""}, {`"classes"`, `"class"`}, {`"count":3`, `"count":1`}, {`"examples":1100`, `"examples":4000000000`},
		{`"kept":[`, `"kept":[{"name":"c"},`}, {`"kept":[`, `"other":[`}, {`"bytes":`, `"compression":"zstd","bytes":`},
		{`"fields":[`, `"fields":["class","holograms",`}, {`"longest":`, `"longest":-`},
	} {
		f.Add(strings.ReplaceAll(sound, edit[0], edit[1]))
	}
	f.Fuzz(func(t *testing.T, text string) {
		data := []byte(text)
		data = bytes.Replace(data, checksumMember(blankChecksum), checksumMember(manifestChecksum(data, blankChecksum)), 1)
		ok(t, os.WriteFile(filepath.Join(dir, ManifestName), data, 0o600))
		wantReadOrRefused(t, dir, Options{})
	})
}

// FuzzTokenFormats tries each tool's tokens with what lies beside them.
func FuzzTokenFormats(f *testing.F) {
	formats := [][2]string{{".bin", ".idx"}, {".bin"}, {".npy"}, {".npy", ".csv.gz"}, {".ds", ".ds.index"}, {".ds", ".ds.loss"}, {".ds", ".ds.metadata"}}
	numbers := func(values ...uint64) string { return string(Cast[byte](values)) }
	array := func(shape string) string {
		header := "{'descr': '<u2', 'fortran_order': False, 'shape': " + shape + "}\n"
		return numpyMagic + "\x01\x00" + string([]byte{byte(len(header)), 0}) + header
	}
	const ids = "\x01\x00\x02\x00\x03\x00"
	f.Add(uint8(0), ids, megatronMagic+numbers(1)+"\x08"+numbers(2, 3)+"\x01\x00\x00\x00\x02\x00\x00\x00"+numbers(0, 2, 0, 1, 2))
	f.Add(uint8(1), string(llmFile(20240520, 1, 2, 3)), "")
	f.Add(uint8(1), string(llmFile(20240520, 1, 2, 3)[:500]), "")
	f.Add(uint8(1), "\x01\x00", "")
	f.Add(uint8(2), array("(3,)")+ids, "")
	f.Add(uint8(2), array("(3, 0)"), "")
	f.Add(uint8(3), ids, "0,2,a\r\n2,3,b\r\n")
	f.Add(uint8(4), ids, numbers(2, 2, 3))
	f.Add(uint8(4), ids, numbers(9, 1, 3))
	f.Add(uint8(5), ids, "\x00\x01\x07")
	f.Add(uint8(6), ids, "gpt2|2\n3\n3 T")
	f.Fuzz(func(t *testing.T, choice uint8, tokens, beside string) {
		stem, endings := filepath.Join(t.TempDir(), "data"), formats[int(choice)%len(formats)]
		ok(t, os.WriteFile(stem+endings[0], []byte(tokens), 0o600))
		if endings[1] == ".csv.gz" {
			beside = string(gzipped(beside))
		}
		if endings[1] != "" {
			ok(t, os.WriteFile(stem+endings[1], []byte(beside), 0o600))
		}
		wantReadOrRefused(t, stem+endings[0], Options{DType: "uint16", EOSID: new(int64(2))})
		wantReadOrRefused(t, stem+endings[0], Options{})
	})
}
