package loader

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/tokenfeed/tokenfeed/shards"
	"github.com/tokenfeed/tokenfeed/shards/format"
	"github.com/tokenfeed/tokenfeed/shards/write"
)

// The golden datasets, states and batches stand for what users have stored. Every release must
// read them alike, so -add only writes what is missing.
const goldenFolder = "../testdata/golden/v1"

var addGolden = flag.Bool("add", false, "write the golden datasets and runs that are missing")

func TestMain(m *testing.M) {
	cache := must(os.MkdirTemp("", "tokenfeed-cache-"))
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

type goldenRun struct {
	datasets                   []string
	options, schedule, mixture string
}

var goldenRuns = map[string]goldenRun{
	"pad":             {[]string{"documents"}, `{"padding_side": "left"}`, `"batch_size": 3`, ""},
	"window":          {[]string{"documents"}, `{"layout": "window", "max_length": 7, "split": "train[1:]"}`, `"batch_size": 2`, ""},
	"pack":            {[]string{"documents"}, `{"layout": "pack", "max_length": 8}`, `"batch_size": 2`, ""},
	"pack-spread":     {[]string{"documents"}, `{"layout": "pack", "max_length": 16, "packing": "spread", "flatten": true}`, `"batch_size": 2`, ""},
	"group-by-length": {[]string{"documents"}, `{"drop_shorter_than": 2}`, `"batch_size": 3, "group_by_length": true`, ""},
	"max-tokens":      {[]string{"documents"}, `{}`, `"max_tokens": 20`, ""},
	"classes":         {[]string{"classes"}, `{"max_length": 6}`, `"batch_size": 3, "rank": 1, "world_size": 2`, ""},
	"multi-label":     {[]string{"multi-label"}, `{}`, `"batch_size": 2`, ""},
	"scores":          {[]string{"scores"}, `{}`, `"batch_size": 2`, ""},
	"chat":            {[]string{"chat"}, `{"layout": "pack", "max_length": 6}`, `"batch_size": 2`, ""},
	"masks":           {[]string{"masks"}, `{"mlm_probability": 0.5, "whole_word_mask": true}`, `"batch_size": 4`, ""},
	"tags":            {[]string{"tags"}, `{"max_length": 5}`, `"batch_size": 2`, ""},
	"seq2seq":         {[]string{"seq2seq"}, `{"max_length": 4, "max_target_length": 3}`, `"batch_size": 2`, ""},
	"preference":      {[]string{"preference"}, `{"max_length": 6}`, `"batch_size": 2`, ""},
	"mixture": {
		[]string{"documents", "chat"}, `{"layout": "pack", "max_length": 8}`, `"batch_size": 3, "epochs": null`,
		`{"phases": [{"weights": [3, 1], "rows": 4}, {"weights": [1, 1], "rows": 3}]}`,
	},
	"mixture-pad":    {[]string{"documents", "chat"}, `{}`, `"batch_size": 3, "group_by_length": true`, `{"phases": [{"weights": [2, 1], "rows": 20}]}`},
	"mixture-window": {[]string{"documents", "tokens.bin"}, goldenWindow, `"batch_size": 3`, `{"phases": [{"weights": [2, 1], "rows": 20}]}`},

	"chat-pad":        {[]string{"chat"}, `{"max_length": 6}`, `"batch_size": 2`, ""},
	"masks-fixed":     {[]string{"masks"}, `{"mlm_probability": 0.5, "fixed_masks": true}`, `"batch_size": 4`, ""},
	"masks-pack":      {[]string{"masks"}, `{"mlm_probability": 0.5, "layout": "pack", "max_length": 8}`, `"batch_size": 2`, ""},
	"masks-window":    {[]string{"masks"}, `{"mlm_probability": 0.5, "layout": "window", "max_length": 8}`, `"batch_size": 2`, ""},
	"token-file":      {[]string{"tokens.bin"}, goldenWindow, `"batch_size": 2, "epochs": null`, ""},
	"group-drop-last": {[]string{"documents"}, `{}`, `"batch_size": 5, "group_by_length": true, "drop_last": true`, ""},

	"in-order-pad":        {[]string{"documents"}, `{}`, `"shuffle": false, "batch_size": 5`, ""},
	"in-order-window":     {[]string{"documents"}, goldenWindow, `"shuffle": false, "batch_size": 5`, ""},
	"in-order-pack":       {[]string{"documents"}, goldenPack, `"shuffle": false, "batch_size": 3`, ""},
	"in-order-max-tokens": {[]string{"documents"}, `{}`, `"shuffle": false, "max_tokens": 20`, ""},
	"in-order-mixture":    {[]string{"documents", "chat"}, `{}`, `"shuffle": false, "batch_size": 3`, `{"phases": [{"weights": [2, 1], "rows": 20}]}`},

	"block-pad":             {[]string{"documents"}, `{"split": "train[1:]"}`, goldenBlocks + `"batch_size": 3`, ""},
	"block-window":          {[]string{"documents"}, goldenWindow, goldenBlocks + `"batch_size": 4`, ""},
	"block-pack":            {[]string{"documents"}, goldenPack, goldenBlocks + `"batch_size": 3`, ""},
	"block-pack-spread":     {[]string{"documents"}, `{"layout": "pack", "max_length": 8, "packing": "spread"}`, goldenBlocks + `"batch_size": 3`, ""},
	"block-max-tokens":      {[]string{"documents"}, `{}`, goldenBlocks + `"max_tokens": 20`, ""},
	"block-group-by-length": {[]string{"classes"}, `{}`, goldenBlocks + `"batch_size": 3, "group_by_length": true`, ""},
	"block-mixture": {
		[]string{"documents", "tokens.bin"}, `{"layout": "window", "max_length": 1}`, `"shuffle": "block", "block_tokens": 1, "blocks_per_group": 48, "batch_size": 9`,
		`{"phases": [{"weights": [3, 1], "rows": 40}]}`,
	},

	"compressed":        {[]string{compressedDataset}, `{}`, `"batch_size": 6`, ""},
	"compressed-window": {[]string{compressedDataset}, `{"layout": "window", "max_length": 40}`, `"batch_size": 2`, ""},

	"bit-packed": {[]string{bitPackedDataset}, `{}`, `"batch_size": 4`, ""},
	"bit-packed-mixture": {
		[]string{bitPackedDataset, "documents", compressedDataset}, `{"layout": "window", "max_length": 19}`, `"batch_size": 3`,
		`{"phases": [{"weights": [4, 1, 1], "rows": 18}]}`,
	},

	"columns": {[]string{columnsDataset}, `{}`, `"batch_size": 3`, ""},

	"one-token-pad":        {[]string{compressedDataset}, `{"split": "train[:40]"}`, `"batch_size": 10`, ""},
	"one-token-pack":       {[]string{compressedDataset}, `{"split": "train[:40]", "layout": "pack", "max_length": 8}`, `"batch_size": 10`, ""},
	"one-token-remainders": {[]string{"documents"}, `{"layout": "pack", "max_length": 2}`, `"batch_size": 10`, ""},
	"masks-rare":           {[]string{"masks"}, `{"mlm_probability": 0.05}`, `"batch_size": 4`, ""},
	"masks-rare-words":     {[]string{"masks"}, `{"mlm_probability": 0.05, "whole_word_mask": true}`, `"batch_size": 4`, ""},
	"mixture-same-source": {
		[]string{"documents", "documents", "chat"}, `{}`, `"batch_size": 3`,
		`{"phases": [{"weights": [1, 0, 1], "rows": 6}, {"weights": [1, 2, 1], "rows": 9}]}`,
	},
	"mixture-default-order": {[]string{"documents", "chat"}, `{}`, `"shuffle": null, "batch_size": 3`, `{"phases": [{"weights": [2, 1], "rows": 9}]}`},

	"view-where":  {[]string{"documents"}, `{"view": [{"where": "length > 3"}, {"slice": "[1:]"}]}`, `"batch_size": 3`, ""},
	"view-window": {[]string{"documents"}, `{"layout": "window", "max_length": 5, "view": [{"part": {"share": 0.3}}]}`, `"batch_size": 3`, ""},
	"view-split": {
		[]string{"classes"}, `{"view": [{"part": {"count": 3, "among": 99, "seed": 2, "stratify_by_column": "label"}}]}`, `"batch_size": 3`, "",
	},
	"view-fold": {
		[]string{"classes"}, `{"view": [{"part": {"folds": 3, "fold": 2, "stratify_by_column": "label"}}]}`, `"batch_size": 3`, "",
	},
	"balanced":      {[]string{"classes"}, `{"balanced": {"by": "label", "alpha": 0.5, "rows": 50}}`, `"batch_size": 9`, ""},
	"balanced-pack": {[]string{"documents"}, `{"layout": "pack", "max_length": 8, "balanced": {"by": "length", "rows": 40}}`, `"batch_size": 5`, ""},

	"separated":       {[]string{"documents"}, `{"layout": "window", "max_length": 9, "separate_documents": true}`, `"batch_size": 2`, ""},
	"separated-masks": {[]string{"masks"}, `{"layout": "window", "max_length": 9, "separate_documents": true}`, `"batch_size": 2`, ""},
	"separated-fixed": {
		[]string{"documents", compressedDataset}, `{"layout": "window", "max_length": 9, "separate_documents": true, "fixed_edges": true}`,
		`"batch_size": 2`, `{"phases": [{"weights": [2, 1], "rows": 12}]}`,
	},
	"pack-fixed": {[]string{"documents"}, `{"layout": "pack", "max_length": 12, "fixed_edges": true}`, `"batch_size": 2`, ""},

	// The states of these lie in the middle of a step.
	"balanced-steps-pad":       {[]string{compressedDataset}, `{}`, goldenBalance, ""},
	"balanced-steps-pack":      {[]string{compressedDataset}, `{"layout": "pack", "max_length": 20, "packing": "spread"}`, goldenBalance, ""},
	"balanced-steps-separated": {[]string{compressedDataset}, `{"layout": "window", "max_length": 20, "separate_documents": true}`, goldenBalance, ""},
	"balanced-steps-seq2seq":   {[]string{"seq2seq"}, `{}`, `"batch_size": 2, "accumulation": 3, "balance": true`, ""},
	"balanced-steps-budget":    {[]string{compressedDataset}, `{}`, `"max_tokens": 30, "accumulation": 4, "balance": true`, ""},
	"balanced-steps-many-ranks": {
		[]string{compressedDataset, "documents"}, `{"layout": "pack", "max_length": 20}`,
		`"batch_size": 2, "rank": 7, "world_size": 150, "accumulation": 3, "balance": true`, `{"phases": [{"weights": [9, 1], "rows": 2000}]}`,
	},

	"unpaired": {
		[]string{"unpaired"},
		`{"max_length": 8, "keys": ["input_ids", "completion_mask", "label", "KL_input_ids", "KL_completion_mask"]}`,
		`"batch_size": 3`, "",
	},
	"texts": {
		[]string{textsDataset}, `{"max_length": {"query": 4, "negative": 5}, "negatives": 2}`, `"batch_size": 3`, "",
	},
	"no-duplicates": {[]string{textsDataset}, `{}`, `"batch_size": 4, "accumulation": 3, "no_duplicates": true`, ""},
	"no-duplicates-mixture": {
		[]string{textsDataset, otherTextsDataset}, `{}`,
		`"batch_size": 5, "rank": 1, "world_size": 2, "epochs": null, "no_duplicates": true`,
		`{"phases": [{"weights": [3, 1], "rows": 24}, {"weights": [1, 1], "rows": 33}]}`,
	},
	"one-source": {
		[]string{"documents", "chat"}, goldenPack, `"batch_size": 2, "one_source": true`,
		`{"phases": [{"weights": [2, 1], "rows": 11}]}`,
	},
	"one-source-no-duplicates": {
		[]string{textsDataset, otherTextsDataset}, `{}`, `"batch_size": 8, "one_source": true, "no_duplicates": true`,
		`{"phases": [{"weights": [2, 1], "rows": 90}]}`,
	},

	// Its state was saved on the first of the dataset's two shards.
	appendedRun: {[]string{"documents"}, goldenPack, `"batch_size": 2, "epochs": 2`, ""},
}

const (
	goldenWindow = `{"layout": "window", "max_length": 5}`
	goldenPack   = `{"layout": "pack", "max_length": 8}`
	goldenBlocks = `"shuffle": "block", "block_tokens": 13, "blocks_per_group": 2, `
	appendedRun  = "appended"

	goldenBalance = `"batch_size": 2, "rank": 1, "world_size": 3, "accumulation": 3, "balance": true, "model_width": 2`

	compressedDataset, compressedExamples = "compressed", 5000
)

// scheduleJSON shuffles unless the run says otherwise: the later of two keys counts.
func (r goldenRun) scheduleJSON() string { return `{"shuffle": true, "seed": 11, ` + r.schedule + `}` }

func openGolden(name string) *shards.Dataset {
	var options shards.Options
	if filepath.Ext(name) == ".bin" {
		options.DType = "uint16"
	}
	return must(shards.Open(context.Background(), shards.NewPager(), filepath.Join(goldenFolder, name), options))
}

func readGolden(name string) (record goldenRecord) {
	must(0, json.Unmarshal(must(os.ReadFile(filepath.Join(goldenFolder, name+".json"))), &record))
	return record
}

type goldenRecord struct {
	// First are a fresh run's batches, and Batches those that follow the state.
	First   []map[string][]float64
	State   json.RawMessage
	Batches []map[string][]float64
}

func (r goldenRun) open(t *testing.T) *Order {
	var sources []*Rows
	for _, dataset := range r.datasets {
		dir := filepath.Join(goldenFolder, dataset)
		if _, err := os.Stat(dir); *addGolden && errors.Is(err, fs.ErrNotExist) {
			writeGoldenDataset(t, dir)
		}
		sources = append(sources, must(Open(t.Context(), openGolden(dataset), r.options)))
	}
	rows := sources[0]
	if r.mixture != "" {
		rows = must(Mix(context.Background(), sources, r.mixture))
	}
	return must(rows.Order(t.Context(), r.scheduleJSON()))
}

func TestGoldenStatesGiveGoldenBatches(t *testing.T) {
	for name, run := range goldenRuns {
		t.Run(name, func(t *testing.T) {
			order := run.open(t)
			checkGoldenRecord(t, name, order, name)
			if name == appendedRun {
				return // no new run is in an epoch from before an append
			}
			// A later version of the order has a record only where its batches differ.
			latest := name
			later := fmt.Sprintf("%s.order-%d", name, latestOrder)
			if _, err := os.Stat(filepath.Join(goldenFolder, later+".json")); err == nil || *addGolden && differsFrom(order, readGolden(name)) {
				checkGoldenRecord(t, name, order, later)
				latest = later
			}
			if differsFrom(order, readGolden(latest)) {
				t.Fatalf("a new run has other batches than %s", latest)
			}
		})
	}
}

// differsFrom compares a new run with a record, at its start and at the record's state.
func differsFrom(order *Order, want goldenRecord) bool {
	at := must(order.Seek(Cursor{Epoch: 2}, 1))
	return !reflect.DeepEqual(batchesAt(order, Cursor{}), want.First) || !reflect.DeepEqual(batchesAt(order, at), want.Batches)
}

// checkGoldenRecord resumes a run's record, and wants its batches from the start and from its state.
func checkGoldenRecord(t *testing.T, run string, order *Order, record string) {
	path := filepath.Join(goldenFolder, record+".json")
	if _, err := os.Stat(path); *addGolden && errors.Is(err, fs.ErrNotExist) {
		saver := order
		if run == appendedRun {
			saver = must(before(t, order.Rows, 10).Order(t.Context(), goldenRuns[run].scheduleJSON()))
		}
		state := saver.State(must(saver.Seek(Cursor{Epoch: 2}, 1)))
		resumed, at, err := order.Resume(t.Context(), state)
		made := goldenRecord{batchesAt(order, Cursor{}), json.RawMessage(state), batchesAt(must(resumed, err), at)}
		must(0, os.WriteFile(path, []byte(mustJSON(made)+"\n"), 0o644))
	}
	want := readGolden(record)
	restored, at, err := order.Resume(t.Context(), string(want.State))
	if err != nil {
		t.Fatal(err)
	}
	// A client gives each later call the schedule, and saves the state anew.
	streamed := must(order.Rows.Order(t.Context(), mustJSON(restored.Schedule)))
	again, _, err := order.Resume(t.Context(), restored.State(at))
	for _, o := range []*Order{restored, streamed, must(again, err)} {
		if got := batchesAt(o, Cursor{}); !reflect.DeepEqual(got, want.First) {
			t.Fatalf("at first, got %v\nwant %v", got, want.First)
		}
		if got := batchesAt(o, at); !reflect.DeepEqual(got, want.Batches) {
			t.Fatalf("got  %v\nwant %v", got, want.Batches)
		}
	}
}

// compressedExample has skewed ids and some repeats, as text does.
func compressedExample(number int) []uint32 {
	tokens := make([]uint32, 1+xxh3.HashString(fmt.Sprint(number))%15)
	for i := range tokens {
		hash := xxh3.HashString(fmt.Sprint(number%1500, i))
		tokens[i] = uint32(hash%50_000) >> (hash >> 60)
	}
	return tokens
}

// The runs read a few of its frames, and this reads all.
func TestGoldenFramesHoldTheirExamples(t *testing.T) {
	files := must(filepath.Glob(filepath.Join(goldenFolder, compressedDataset, "train", "*")))
	if dictionaries := bytes.Count(must(os.ReadFile(files[0])), []byte("\x37\xa4\x30\xec")); dictionaries != 2 {
		t.Fatalf("the shard has %d dictionaries, want one for its tokens and one for its offsets", dictionaries)
	}
	number := 0
	err := openGolden(compressedDataset).Splits[0].EachExample(t.Context(), func(example *format.Example) error {
		if want := compressedExample(number); !slices.Equal(example.Tokens, want) {
			return fmt.Errorf("got %v, want %v", example.Tokens, want)
		}
		number++
		return nil
	})
	if err != nil || number != compressedExamples {
		t.Fatalf("after %d examples: %v", number, err)
	}
}

// writeDocuments builds a dataset of count documents.
func writeDocuments(t *testing.T, dir, compression string, shardTokens int64, count int, document func(int) []uint32) {
	build := must(write.Begin(t.Context(), dir, false))
	defer build.Close()
	build.Compression, build.ShardTokens = compression, shardTokens
	split := must(build.Split("train"))
	for number := range count {
		must(0, split.Add(&format.Example{Tokens: document(number)}))
	}
	must(build.Commit(format.Meaning{Task: format.TaskLM}, nil, nil))
}

// before gives the rows as they were when their split had this many examples.
func before(t *testing.T, rows *Rows, examples int64) *Rows {
	prefix, _ := rows.split.Prefix(examples)
	return must(rows.onPrefix(t.Context(), content{Data: prefix.Fingerprint, SplitExamples: examples}))
}

// Data this large cannot be kept, and saved states name no sizes unless those were given.
func TestGoldenDefaultBlocks(t *testing.T) {
	for tokens, want := range map[int64]blocks{
		4_000_000:          {1 << 30, 1, 32},
		50_000_000:         {1 << 30, 12, 32},
		313_000_000:        {1 << 30, 33, 48},
		3_000_000_000:      {1 << 30, 33, 151},
		15_000_000_000_000: {1 << 30, 27_940, 512},
	} {
		if got := newBlocks(1<<30, tokens, blockSize{}.chosenFor(tokens)); got != want {
			t.Errorf("%d tokens give %+v, want %+v", tokens, got, want)
		}
	}
}

// batchesAt starts from a dirty buffer, and also wants none of its bytes to be sent.
func batchesAt(order *Order, at Cursor) (batches []map[string][]float64) {
	var payloads [2][]byte
	for i := range payloads {
		var collator Collator
		buffer := make([]byte, 1<<16)
		fill(buffer, byte(0xA0+i))
		message := must(collator.Stream(context.Background(), order, at, 4, buffer))
		payloads[i], batches = message.Payload, nil
		for _, batch := range message.Batches {
			values := map[string][]float64{}
			for _, tensor := range batch.Tensors {
				values[tensor.Key] = tensor.Values(message.Payload)
			}
			batches = append(batches, values)
		}
	}
	if !reflect.DeepEqual(payloads[0], payloads[1]) {
		panic("a payload holds bytes of the buffer's last use")
	}
	return batches
}

func writeGoldenDataset(t *testing.T, dir string) {
	if filepath.Ext(dir) == ".bin" {
		var data []byte
		for id := range uint16(70) {
			data = binary.LittleEndian.AppendUint16(data, 500+id)
		}
		must(0, os.WriteFile(dir, data, 0o644))
		return
	}
	if filepath.Base(dir) == columnsDataset {
		writeColumnsDataset(t, dir)
		return
	}
	if firstID, ok := map[string]uint32{textsDataset: 10, otherTextsDataset: 500}[filepath.Base(dir)]; ok {
		writeTextsDataset(t, dir, firstID)
		return
	}
	if filepath.Base(dir) == bitPackedDataset {
		writeDocuments(t, dir, "", 1<<20, bitPackedExamples, bitPackedExample)
		return
	}
	if filepath.Base(dir) == compressedDataset {
		writeDocuments(t, dir, format.Zstd, 1<<20, compressedExamples, compressedExample)
		return
	}
	meaning, fields := format.Meaning{Task: format.TaskLM}, []format.Field(nil)
	names := &format.Labels{Type: format.LabelName, Count: 3, Names: []string{"a", "b", "c"}}
	var files map[string][]byte
	switch filepath.Base(dir) {
	case "classes":
		meaning = format.Meaning{
			Task: format.TaskClassify, Labels: names, Kept: []format.KeptColumn{{Name: "year", Whole: true}, {Name: "weight"}},
			Template: format.Template{Before: 1, Between: 1, After: 1, TypeIDs: []int{0, 0, 0, 1, 1}},
		}
		fields = []format.Field{format.FieldBoundary, format.FieldClass, format.FieldKept}
	case "multi-label":
		names.Type = format.LabelMulti
		meaning, fields = format.Meaning{Task: format.TaskClassify, Labels: names}, []format.Field{format.FieldClasses}
	case "scores":
		meaning, fields = format.Meaning{Task: format.TaskClassify, Labels: &format.Labels{Type: format.LabelFloat, Count: 1}}, []format.Field{format.FieldValue}
	case "chat":
		fields = []format.Field{format.FieldLossMask}
	case "masks":
		meaning = format.Meaning{
			Task: format.TaskMLM, Special: format.SpecialIDs{Mask: new(uint32(99)), All: []uint32{0, 1, 99}},
			Tokenizer: &format.Tokenizer{Name: "none", VocabSize: 100}, Continuations: []byte{0xAA, 0xAA, 0xAA, 0xAA, 0xAA},
		}
		files = map[string][]byte{"tokenizer.json": []byte("{}")}
	case "tags":
		meaning, fields = format.Meaning{Task: format.TaskTags, Labels: names, Template: format.Template{Before: 1, After: 1}}, []format.Field{format.FieldTags}
	case "seq2seq":
		meaning, fields = format.Meaning{Task: format.TaskSeq2Seq, Template: format.Template{After: 1}}, []format.Field{format.FieldBoundary}
	case "preference":
		meaning, fields = format.Meaning{Task: format.TaskPreference}, []format.Field{format.FieldBoundary, format.FieldLossMask}
	case "unpaired":
		meaning = format.Meaning{Task: format.TaskUnpaired}
		meaning.Labels = &format.Labels{Type: format.LabelName, Count: 2, Names: []string{"false", "true"}}
		fields = []format.Field{format.FieldBoundary, format.FieldLossMask, format.FieldClass}
	}
	build := must(write.Begin(t.Context(), dir, false))
	defer build.Close()
	split := must(build.Split("train", fields...))
	var classMap []uint32
	if meaning.Labels != nil && meaning.Labels.Names != nil {
		classMap = []uint32{2, 0, 1}[3-meaning.Labels.Count:]
		for _, class := range classMap {
			must(build.Class([]byte(meaning.Labels.Names[class])))
		}
	}
	id := uint32(1)
	for i, length := range []int{3, 7, 4, 12, 3, 5, 4, 4, 19, 6, 3, 5} {
		example := format.Example{Boundary: (length + 1) / 2, Class: uint32(i % 3), Classes: []uint32{0, 2}[:i%3], Value: float32(i) / 4}
		if meaning.Task == format.TaskUnpaired {
			example.Class %= 2
		}
		example.Kept = []format.Cell{{Number: float64(2000 + i)}, {Number: float64(i) / 2}}
		if filepath.Base(dir) == "documents" && i == 10 {
			id = 70_000 // starts a second, wider shard
		}
		for place := range length {
			example.Tokens, example.LossMask = append(example.Tokens, id), append(example.LossMask, byte(min(place%4, 1)))
			example.Tags = append(example.Tags, uint32(place%4)-1)
			id++
		}
		must(0, split.Add(&example))
	}
	must(build.Commit(meaning, classMap, files))
}
