package normalize

import (
	"fmt"
)

func Example() {
	normalizers, _ := (&Spec{Type: "BertNormalizer"}).Compile()
	text, _ := normalizers[0].Apply(new(Scratch), []byte("Café\tCRÈME"))
	fmt.Printf("%s\n", text)
	// Output: cafe creme
}
