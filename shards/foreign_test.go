package shards

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func llmFile(magic uint32, ids ...uint16) []byte {
	return slices.Concat(Cast[byte]([]uint32{magic, 1, uint32(len(ids)), 255: 0}), Cast[byte](ids))
}

func gzipped(text string) []byte {
	var file bytes.Buffer
	writer := gzip.NewWriter(&file)
	must(writer.Write([]byte(text)))
	must(0, writer.Close())
	return file.Bytes()
}

func TestWhatIsNotTokensIsNeverServedAsTokens(t *testing.T) {
	ids := Cast[byte]([]uint16{1, 2, 3})
	zeros := make([]byte, 3*blockSize)
	for name, c := range map[string]struct {
		files map[string][]byte
		want  string
	}{
		"nanoGPT's script":             {map[string][]byte{"train.bin": ids, "prepare.py": []byte("pass")}, "prepare.py is not a token file"},
		"a stranger among raw files":   {map[string][]byte{"train.bin": ids, "LICENSE": []byte("free")}, "are not alike"},
		"a copy that is not finished":  {map[string][]byte{"a.bin": ids, "b.bin.part": ids}, "are not alike"},
		"llm.c's questions":            {map[string][]byte{"hellaswag_val.bin": append(llmFile(20240522, 7), ids...)}, "header of llm.c"},
		"Dolma's unused file":          {map[string][]byte{"a.npy": zeros, "a.csv.gz": gzipped("")}, "its documents end at token 0 of 6144"},
		"Dolma's file, never cut":      {map[string][]byte{"a.npy": slices.Concat(ids, zeros), "a.csv.gz": gzipped("0,3\n")}, "its documents end at token 3 of 6147"},
		"datatrove's file, cut off":    {map[string][]byte{"a.ds": ids, "a.ds.metadata": []byte("gpt2|2\n4\n4.00 T")}, "its metadata says 4 tokens"},
		"a fork of llm.c":              {map[string][]byte{"a.bin": llmFile(20250211, 1, 2, 3)}, ""},
		"raw files that end in number": {map[string][]byte{"tokens.0": ids[:2], "tokens.1": ids[2:]}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			for name, data := range c.files {
				ok(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
			}
			d, err := Open(t.Context(), filepath.Join(dir, "*"), Options{DType: "uint16"})
			if c.want != "" {
				wantError(t, err, c.want)
			} else if ok(t, err); d.Splits[0].Tokens() != 3 {
				t.Errorf("it has %d tokens", d.Splits[0].Tokens())
			}
		})
	}
}
