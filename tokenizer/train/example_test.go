package train_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tokenfeed/tokenfeed/tokenizer/train"
)

func Example() {
	trainer, err := train.New(train.Options{Merges: 10})
	if err != nil {
		log.Fatal(err)
	}
	counter := trainer.NewCounter()
	for word, count := range map[string]int64{"low": 5, "lower": 2, "newest": 6, "widest": 3} {
		if err := counter.Word([]byte(word), count); err != nil {
			log.Fatal(err)
		}
	}
	trainer.Add(counter)
	result, err := trainer.Train(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	ids, _ := result.Tokenizer.NewEncoder(false).Append(nil, []byte("lowest"))
	for _, id := range ids {
		token, _ := result.Tokenizer.Token(id)
		fmt.Println(token)
	}
	// Output:
	// low
	// est
}
