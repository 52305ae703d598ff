package loader

import (
	"bytes"
	"slices"
	"testing"

	"github.com/tokenfeed/tokenfeed/shards"
)

func TestCompactTensorsHaveTheSameValuesAndSetEveryByte(t *testing.T) {
	dir := t.TempDir()
	writeDocuments(t, dir, "", 1<<20, 30, func(number int) []uint32 {
		return slices.Repeat([]uint32{uint32(number + 1)}, 1+number*number*7%2500)
	})
	dataset := must(shards.Open(t.Context(), shards.NewPager(), dir, shards.Options{}))
	for _, layout := range []string{`"pack"`, `"pack", "flatten": true`, `"window", "separate_documents": true`} {
		rows := must(Open(t.Context(), dataset, `{"max_length": 3001, "layout": `+layout+`}`))
		order := must(rows.Order(t.Context(), `{"batch_size": 3}`))
		stream := func(compact bool, dirt byte) Message {
			collator := Collator{Compact: compact}
			return must(collator.Stream(t.Context(), order, Cursor{}, 9, bytes.Repeat([]byte{dirt}, 1<<20)))
		}
		plain, compact := stream(false, 1), stream(true, 2)
		if !bytes.Equal(compact.Payload, stream(true, 3).Payload) {
			t.Fatalf("%s: a payload holds bytes of the buffer's last use", layout)
		}
		var cells, segments int
		for i, batch := range compact.Batches {
			for n, tensor := range batch.Tensors {
				cells, segments = cells+tensor.Cells, segments+tensor.Segments
				if !slices.Equal(tensor.Values(compact.Payload), plain.Batches[i].Tensors[n].Values(plain.Payload)) {
					t.Fatalf("%s: %s differs in batch %d", layout, tensor.Key, i)
				}
			}
		}
		if cells == 0 || segments == 0 {
			t.Fatalf("%s: the batches list %d cells and %d segments", layout, cells, segments)
		}
	}
}
