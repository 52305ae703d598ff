package loader

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tokenfeed/tokenfeed/shards"
	"github.com/tokenfeed/tokenfeed/shards/format"
	"github.com/tokenfeed/tokenfeed/shards/write"
)

// randomDataset is far larger than a processor's caches.
func randomDataset(b *testing.B, examples, longest int, ids uint32, fields ...format.Field) *shards.Dataset {
	dir := b.TempDir()
	build := must(write.Begin(b.Context(), dir, false))
	defer build.Close()
	split, random := must(build.Split("train", fields...)), rand.New(rand.NewPCG(1, 1))
	meaning, classMap := format.Meaning{Task: format.TaskLM}, []uint32(nil)
	if len(fields) > 0 {
		meaning = format.Meaning{Task: format.TaskClassify, Labels: &format.Labels{Type: format.LabelIndex, Count: 20_000}}
		for class := range meaning.Labels.Count {
			classMap = append(classMap, must(build.Class([]byte(strconv.Itoa(class)))))
		}
	}
	tokens := make([]uint32, longest)
	for i := range tokens {
		tokens[i] = random.Uint32N(ids)
	}
	for range examples {
		must(0, split.Add(&format.Example{Tokens: tokens[:4+random.IntN(longest-3)], Class: random.Uint32N(20_000)}))
	}
	must(build.Commit(meaning, classMap, nil))
	return must(shards.Open(b.Context(), shards.NewPager(), dir, shards.Options{}))
}

func BenchmarkCollate(b *testing.B) {
	run := func(name string, dataset func() *shards.Dataset, options string, batchSize int) {
		for _, shuffle := range []string{"true", `"block"`} {
			if strings.Contains(options, "balance") && shuffle != "true" {
				continue
			}
			b.Run(name+"/"+strings.Trim(shuffle, `"`), func(b *testing.B) {
				rows := must(Open(b.Context(), dataset(), options))
				order := must(rows.Order(b.Context(), `{"shuffle": `+shuffle+`, "epochs": null, "batch_size": `+strconv.Itoa(batchSize)+`}`))
				collator := Collator{Compact: true}
				var at Cursor
				buffer, count, done := make([]byte, 2<<20), maxMessageBatches, 0
				next := func() {
					batches := must(collator.Stream(b.Context(), order, at, count, buffer)).Batches
					at, count, done = batches[len(batches)-1].Next, len(batches), done+len(batches)*batchSize
				}
				for range 300 {
					next() // pages are mapped and checked at their first use
				}
				for done = 0; b.Loop(); {
					next()
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(done), "ns/row")
			})
		}
	}
	documents := func() *shards.Dataset { return randomDataset(b, 200_000, 2000, 50_000) }
	wide := func() *shards.Dataset { return randomDataset(b, 200_000, 2000, 128_256) }
	classes := sync.OnceValue(func() *shards.Dataset { return randomDataset(b, 20_000_000, 26, 50_000, format.FieldClass) })
	const padded = `{"max_length": 32, "padding": "max_length"`
	run("classify", classes, padded+`}`, 256)
	run("classify-view", classes, padded+`, "view": [{"where": "label < 10000"}]}`, 256)
	run("classify-balanced", classes, padded+`, "balanced": {"by": "label"}}`, 256)
	run("window-view", documents, `{"layout": "window", "max_length": 2048, "keys": ["input_ids", "shift_labels"],
		"view": [{"part": {"share": 0.5}}]}`, 32)
	run("window", documents, `{"layout": "window", "max_length": 2048, "keys": ["input_ids", "shift_labels"]}`, 32)
	run("window-wide", wide, `{"layout": "window", "max_length": 2048, "keys": ["input_ids", "shift_labels"]}`, 32)
	run("separated", documents, `{"layout": "window", "max_length": 2048, "separate_documents": true}`, 32)
	run("pack", documents, `{"layout": "pack", "max_length": 2048}`, 32)
}

// One rank of 4,096 takes a step of four batches.
func BenchmarkWholeStep(b *testing.B) {
	dataset := randomDataset(b, 200_000, 2000, 50_000)
	for name, options := range map[string]string{
		"pack":      `{"layout": "pack", "max_length": 2048}`,
		"separated": `{"layout": "window", "max_length": 2048, "separate_documents": true}`,
		"pad":       `{}`,
	} {
		for _, counts := range []bool{false, true} {
			b.Run(fmt.Sprint(name, "/counts=", counts), func(b *testing.B) {
				const schedule = `{"shuffle": true, "epochs": null, "batch_size": 1, "rank": 5, "world_size": 4096,
					"accumulation": 4, "balance": true}`
				order := must(must(Open(b.Context(), dataset, options)).Order(b.Context(), schedule))
				collator, buffer := Collator{Compact: true, CountsLabels: counts}, make([]byte, 2<<20)
				for at := (Cursor{}); b.Loop(); {
					at = must(collator.Stream(b.Context(), order, at, 4, buffer)).Batches[3].Next
				}
			})
		}
	}
}

func BenchmarkMakeView(b *testing.B) {
	dataset := randomDataset(b, 20_000_000, 26, 50_000, format.FieldClass)
	for name, options := range map[string]string{
		"where":    `{"view": [{"where": "label < 10000"}]}`,
		"split":    `{"view": [{"part": {"share": 0.1, "stratify_by_column": "label"}}]}`,
		"chain":    `{"view": [{"where": "label < 10000"}, {"part": {"share": 0.1, "stratify_by_column": "label"}}]}`,
		"balanced": `{"balanced": {"by": "label"}}`,
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				cache := b.TempDir()
				b.Setenv("TOKENFEED_CACHE", cache)
				must(Open(b.Context(), dataset, options))
				must(0, os.RemoveAll(cache))
			}
		})
	}
}
