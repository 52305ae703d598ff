package loader

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"testing"
)

// Each of these golden states is resumed and then changed. The changed state has a record of its own.
var changedRuns = []string{
	"pad", "window", "pack", "max-tokens", "masks-pack", "block-pad", "mixture", "mixture-window", "block-mixture",
	"separated", "balanced-steps-pack",
}

func TestGoldenStatesCanBeChanged(t *testing.T) {
	for _, name := range changedRuns {
		t.Run(name, func(t *testing.T) {
			order, plain := goldenRuns[name].open(t), readGolden(name)
			changed, at := changeGolden(t, order, string(plain.State))
			path := filepath.Join(goldenFolder, name+".changed.json")
			if _, err := os.Stat(path); *addGolden && errors.Is(err, fs.ErrNotExist) {
				made := goldenRecord{State: json.RawMessage(changed.State(at)), Batches: batchesAt(changed, at)}
				must(0, os.WriteFile(path, []byte(mustJSON(made)+"\n"), 0o644))
			}
			want := readGolden(name + ".changed")
			if reflect.DeepEqual(want.Batches, plain.Batches) {
				t.Fatal("the changes did nothing")
			}
			restored, at, err := order.Resume(t.Context(), string(want.State))
			for _, o := range []*Order{changed, must(restored, err)} {
				if got := batchesAt(o, Cursor{}); !reflect.DeepEqual(got, plain.First) {
					t.Fatalf("before the changes, got %v\nwant %v", got, plain.First)
				}
				if got := batchesAt(o, at); !reflect.DeepEqual(got, want.Batches) {
					t.Fatalf("got  %v\nwant %v", got, want.Batches)
				}
			}
		})
	}
}

// changeGolden excludes the short examples by a condition and one more by its number, and shifts any weights.
func changeGolden(t *testing.T, order *Order, state string) (*Order, Cursor) {
	ctx := t.Context()
	order, at, err := order.Resume(ctx, state)
	first := must(order, err).Rows.sources[0]
	short := must(Open(ctx, first.Dataset, `{"view": [{"where": "length < 5"}]}`))
	order = must(order.Exclude(ctx, at, ExampleSet{View: short})).Order
	order = must(order.Exclude(ctx, at, ExampleSet{Sources: []int64{0}, Numbers: []int64{2}})).Order
	if len(order.Rows.sources) > 1 {
		order = must(order.Reweight(ctx, at, []float64{0.4, 0.6})).Order
	}
	return order, at
}
