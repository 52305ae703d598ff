package store_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tokenfeed/tokenfeed/remote/store"
)

func Example() {
	ctx := context.Background()
	folder, err := store.Open(ctx, "s3://corpora/web")
	if err != nil {
		log.Fatal(err)
	}
	block := make([]byte, 4096)
	if err := folder.ReadAt(ctx, "train/0.shard", block, 8192); err != nil {
		log.Fatal(err)
	}
}

func ExampleRedact() {
	fmt.Println(store.Redact("https://me:secret@example.com/web?signature=secret"))
	// Output: https://example.com/web
}
