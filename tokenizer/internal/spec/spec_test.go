package spec

import (
	"fmt"
)

func ExampleUnknown() {
	fmt.Println(Unknown("normalizer", "Rot13"))
	// Output:
	// the normalizer "Rot13" is not supported
	// hint: tokenize with the model's own library, and build from the ids with --tokens
}
