package bytelevel

import (
	"fmt"
	"testing"
)

func ExampleSpell() {
	fmt.Printf("%s\n", Spell(nil, []byte(" café")))
	// Output: ĠcafÃ©
}

func TestReadKnowsExactlyTheAlphabet(t *testing.T) {
	known := 0
	for r := range rune(0x1000) {
		if text, ok := Read(nil, string(r)); ok {
			if known++; string(Spell(nil, text)) != string(r) {
				t.Errorf("%q is read as %q", r, text)
			}
		}
	}
	if known != 256 {
		t.Errorf("the alphabet has %d characters", known)
	}
}
