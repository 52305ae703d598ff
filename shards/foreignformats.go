package shards

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A tokenType is how another tool stores one id.
type tokenType struct {
	width  int64
	signed bool
}

func (t tokenType) String() string {
	if t.signed {
		return fmt.Sprint("int", 8*t.width)
	}
	return fmt.Sprint("uint", 8*t.width)
}

var tokenTypes = []tokenType{{1, false}, {1, true}, {2, false}, {2, true}, {4, false}, {4, true}, {8, false}, {8, true}}

const (
	formatRaw = "raw"
	formatLLM = "llm.c"

	numpyMagic    = "\x93NUMPY"
	llmHeaderSize = 1024
	llmNarrowDate = 2024_05_20
	llmWideDate   = 2024_08_01
)

// notTokens are endings of files that would otherwise pass as raw tokens, and give garbage.
var notTokens = []string{
	".txt", ".json", ".jsonl", ".csv", ".tsv", ".md", ".py", ".yaml", ".yml", ".log",
	".gz", ".zst", ".zstd", ".bz2", ".xz", ".lz4", ".zip", ".tar",
	".parquet", ".arrow", ".feather", ".npz", ".pt", ".pth", ".pkl", ".safetensors", ".h5", ".hdf5", ".mds", ".tfrecord", shardSuffix,
}

func (d *Dataset) readTokenFile(path string) (*tokenFile, error) {
	if slices.ContainsFunc(notTokens, func(ending string) bool { return strings.HasSuffix(strings.ToLower(path), ending) }) {
		return nil, fmt.Errorf("%s is not a token file\nhint: open a dataset by its folder; turn other files into one with \"tokenfeed build\"", path)
	}
	f, head, err := d.addFile(path, 4096)
	if err != nil {
		return nil, err
	}
	t := &tokenFile{format: formatRaw, part: part{tokens: f}}
	stem, isBin := strings.CutSuffix(path, ".bin")
	switch {
	case isBin && isFile(stem+".idx"):
		err = d.readMegatron(t, stem+".idx")
	case bytes.HasPrefix(head, []byte(numpyMagic)):
		err = d.readNumPy(t, head)
	case hasLLMHeader(head):
		err = d.readLLM(t, head)
	case strings.HasSuffix(path, ".ds"):
		err = d.readDatatrove(t)
	default:
		err = d.placeTokens(t, nil, 0, -1, "")
		if stem, ok := strings.CutSuffix(path, ".npy"); err == nil && ok && isFile(stem+".csv.gz") {
			err = d.readDolma(t, stem+".csv.gz")
		}
	}
	return t, err
}

// placeTokens says where a file's tokens lie. stated and count are what witness says of them, or
// nil and -1.
func (d *Dataset) placeTokens(t *tokenFile, stated *tokenType, offset, count int64, witness string) error {
	f := t.tokens
	if name := d.options.DType; name != "" {
		i := slices.IndexFunc(tokenTypes, func(t tokenType) bool { return t.String() == name })
		if i < 0 {
			return fmt.Errorf("dtype is %q\nhint: choose one of %v", name, tokenTypes)
		}
		if stated != nil && *stated != tokenTypes[i] {
			return fmt.Errorf("%s holds %v according to %s, but dtype is %s\nhint: leave dtype out", f.path, stated, witness, name)
		}
		stated = &tokenTypes[i]
	}
	if stated == nil {
		return fmt.Errorf("%s has no header or index, so the type of its tokens is not known\n"+
			"hint: give dtype (--dtype): nanoGPT writes uint16, and vocabularies over 65,536 need uint32", f.path)
	}
	size := f.seen.size - offset
	if count >= 0 && (size%stated.width != 0 || size/stated.width != count) {
		return fmt.Errorf("%s has %d bytes, but %s says %d tokens of %v, which need %d\nhint: copy it again",
			f.path, f.seen.size, witness, count, stated, offset+count*stated.width)
	}
	if size%stated.width != 0 {
		return fmt.Errorf("%s has %d bytes, which are not whole tokens of %v\nhint: check dtype, or copy the file again", f.path, size, stated)
	}
	t.signed, f.columns.tokens = stated.signed, column{offset: offset, count: size / stated.width, width: stated.width}
	return nil
}

// hasLLMHeader knows llm.c's files by 256 numbers, most of them 0, that start with a date. Each kind
// of file has its own date, and so have forks.
func hasLLMHeader(head []byte) bool {
	if len(head) < 12 {
		return false
	}
	date := binary.LittleEndian.Uint32(head)
	return date == llmNarrowDate || date == llmWideDate ||
		date > 2024_00_00 && date < 2100_00_00 && len(head) >= llmHeaderSize && isZeros(head[llmHeaderSize/2:llmHeaderSize])
}

func isZeros(data []byte) bool { return len(bytes.TrimLeft(data, "\x00")) == 0 }

func (d *Dataset) readLLM(t *tokenFile, head []byte) error {
	t.format = formatLLM
	date, version, count := binary.LittleEndian.Uint32(head), binary.LittleEndian.Uint32(head[4:]), int64(binary.LittleEndian.Uint32(head[8:]))
	size := t.tokens.seen.size - llmHeaderSize
	var stated tokenType
	switch {
	case date == llmNarrowDate && version == 1:
		stated.width = 2
	case date == llmWideDate && version == 7:
		stated.width = 4
	case count > 0 && (size == 2*count || size == 4*count) && isZeros(head[12:llmHeaderSize]):
		stated.width = size / count
	default:
		return fmt.Errorf("%s has a header of llm.c (%d, version %d) that is not that of training tokens\n"+
			"hint: leave out files of questions, weights and tokenizers", t.tokens.path, date, version)
	}
	return d.placeTokens(t, &stated, llmHeaderSize, count, "its header")
}

// readDolma notes a file's list of documents. Dolma makes each file at its full size and cuts it
// when it is done, unless it wrote nothing. So zeros at the end are tokens only if the list has them.
func (d *Dataset) readDolma(t *tokenFile, listPath string) (err error) {
	if t.spans, _, err = d.addFile(listPath, 0); err != nil {
		return err
	}
	size := t.tokens.seen.size
	tail, err := t.tokens.readAt(max(size-blockSize, 0), min(size, blockSize))
	if err != nil || !isZeros(tail) {
		return err
	}
	if err := readSpans(t.spans, t.tokens.columns.tokens.count, func(int64) {}); err != nil {
		return fmt.Errorf("%s: %w\nhint: %s ends in zeros, as Dolma leaves a file that it has not finished or not used; leave it out",
			listPath, err, t.tokens.path)
	}
	return nil
}

func (d *Dataset) readNumPy(t *tokenFile, head []byte) error {
	t.format = "numpy"
	var offset int64
	switch {
	case len(head) < 12:
	case head[6] == 1:
		offset = 10 + int64(binary.LittleEndian.Uint16(head[8:]))
	default:
		offset = 12 + int64(binary.LittleEndian.Uint32(head[8:]))
	}
	header := head[:min(offset, int64(len(head)))]
	kind := regexp.MustCompile(`'descr':\s*'[<|]([iu])([1248])'`).FindSubmatch(header)
	shape := regexp.MustCompile(`'shape':\s*\((\d{1,15}),\s*(\d{1,9})?\)`).FindSubmatch(header)
	if kind == nil || shape == nil || !regexp.MustCompile(`'fortran_order':\s*False`).Match(header) {
		return fmt.Errorf("%s is not a little-endian, C-ordered array of integers with one or two dimensions\n"+
			"hint: save it again as np.ascontiguousarray(tokens, dtype=np.uint32)", t.tokens.path)
	}
	count, _ := strconv.ParseInt(string(shape[1]), 10, 64)
	if shape[2] != nil {
		length, _ := strconv.ParseInt(string(shape[2]), 10, 64)
		if length > 0 && count > t.tokens.seen.size/length {
			return fmt.Errorf("%s has %d bytes, too few for its shape of (%d, %d)\nhint: copy it again", t.tokens.path, t.tokens.seen.size, count, length)
		}
		t.index, t.examples = &index{kind: indexRows, unit: length}, count
		count *= length
	}
	return d.placeTokens(t, &tokenType{int64(kind[2][0] - '0'), kind[1][0] == 'i'}, offset, count, "its header")
}

func (d *Dataset) readDatatrove(t *tokenFile) error {
	t.format = "datatrove"
	path := t.tokens.path
	var stated *tokenType
	count := int64(-1)
	if isFile(path + ".metadata") {
		f := newFile(path + ".metadata")
		seen, err := stampOfPath(f.path)
		if err != nil {
			return err
		}
		metadata, err := f.readAt(0, min(seen.size, 4096))
		if err != nil {
			return err
		}
		line, rest, _ := strings.Cut(string(metadata), "\n")
		if line = strings.TrimSpace(line); strings.HasSuffix(line, "|2") || strings.HasSuffix(line, "|4") {
			stated = &tokenType{width: int64(line[len(line)-1] - '0')}
			if !isFile(path + ".index") { // else the index is the witness
				_, _ = fmt.Sscan(rest, &count)
			}
		}
	}
	if err := d.placeTokens(t, stated, 0, count, "its metadata"); err != nil {
		return err
	}
	tokens := t.tokens.columns.tokens.count
	if isFile(path + ".index") {
		f, _, err := d.addFile(path+".index", 0)
		if err != nil {
			return err
		}
		var end uint64
		if f.seen.size >= 8 {
			if end, err = f.readUint64(f.seen.size - 8); err != nil {
				return err
			}
		}
		if f.seen.size%8 != 0 || end != uint64(tokens) {
			return fmt.Errorf("%s has %d tokens, but %s ends at token %d\nhint: copy both again", path, tokens, f.path, end)
		}
		f.columns.offsets = column{count: f.seen.size / 8, width: 8}
		t.index, t.examples = &index{kind: indexEnds, file: f}, f.seen.size/8
	}
	if isFile(path + ".loss") {
		f, _, err := d.addFile(path+".loss", 0)
		if err != nil {
			return err
		}
		if f.seen.size != tokens {
			return fmt.Errorf("%s has %d tokens, but %s has %d values\nhint: copy both again", path, tokens, f.path, f.seen.size)
		}
		f.columns.lossMask = column{count: tokens, width: 1}
		t.lossMask = f
	}
	return nil
}
