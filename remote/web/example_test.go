package web_test

import (
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/tokenfeed/tokenfeed/remote/web"
)

func ExampleFetch() {
	urls := slices.Values([]string{"https://example.com/first", "https://example.com/second"})
	for page := range web.Fetch(context.Background(), urls, web.Options{Rate: 1}) {
		if page.Err != nil {
			log.Fatal(page.Err)
		}
		fmt.Println(page.ContentType, len(page.Body))
	}
}
