package decode

import (
	"fmt"
)

func Example() {
	decoder, _ := (&Spec{Type: "ByteFallback"}).Compile()
	fmt.Printf("%q\n", decoder([]string{"caf", "<0xC3>", "<0xA9>"}))
	// Output: ["caf" "é"]
}
