package hub_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tokenfeed/tokenfeed/remote/hub"
)

func ExampleTokenizer() {
	files, err := hub.Tokenizer(context.Background(), "google-bert/bert-base-uncased")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(files["tokenizer.json"]), "bytes")
}
