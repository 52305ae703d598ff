package split

import (
	"fmt"
)

func Example() {
	steps, _ := (&Spec{Type: "Digits"}).Compile()
	var at Cursor
	at.Reset()
	fmt.Println(steps[0].Cut.Next(&at, []byte("the 80s")))
	// Output: [{0 4} {4 6} {6 7}] false <nil>
}
