package loader

import (
	"context"
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/tokenfeed/tokenfeed/shards"
)

// FuzzRequest wants any options and state to give a refusal or sound batches.
func FuzzRequest(f *testing.F) {
	var datasets []*shards.Dataset
	names := slices.Sorted(maps.Keys(goldenRuns))
	for _, name := range names {
		run := goldenRuns[name]
		f.Add(uint8(len(datasets)), run.options, run.mixture, run.scheduleJSON(), string(readGolden(name).State), int64(3))
		datasets = append(datasets, openGolden(run.datasets[0]))
	}
	f.Add(uint8(slices.Index(names, "pad")), `{"split": "train[-50.5%:][1:]", "pad_to_multiple_of": 3}`, "", `{"batch_size": 2, "drop_last": true, "epochs": 2}`, `{"version": 1, "epoch": 0, "position": 1}`, int64(1<<50))
	f.Fuzz(func(t *testing.T, dataset uint8, options, mixture, schedule, state string, steps int64) {
		rows, err := Open(t.Context(), datasets[int(dataset)%len(datasets)], options)
		if err == nil && mixture != "" {
			rows, err = Mix(context.Background(), []*Rows{rows, rows}, mixture)
		}
		if err != nil {
			return
		}
		order, err := rows.Order(t.Context(), schedule)
		if err != nil {
			return
		}
		if resumed, _, err := order.Resume(t.Context(), state); err == nil {
			order = resumed
		}
		at, err := order.Seek(Cursor{}, steps)
		if err != nil {
			return
		}
		// Counting the masks of a huge step would only be slow.
		counts := steps%2 == 1 && order.StepPositions()*order.accumulation() < 1000 && rows.Longest() < 1000
		collator := Collator{Compact: steps%3 == 0, CountsLabels: counts}
		message, err := collator.Stream(t.Context(), order, at, 3, make([]byte, 1<<16))
		if _, refused := errors.AsType[RequestError](err); err != nil && !refused {
			t.Fatal(err)
		}
		for _, batch := range message.Batches {
			for _, tensor := range batch.Tensors {
				if len(tensor.Values(message.Payload)) == 0 {
					t.Fatalf("%s is empty", tensor.Key)
				}
			}
		}
	})
}
