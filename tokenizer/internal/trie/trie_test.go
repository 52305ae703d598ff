package trie

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"
)

func (t Trie) get(key string) (uint32, bool) {
	node, ok := Root, true
	for i := 0; i < len(key) && ok; i++ {
		node, ok = t.Child(node, key[i])
	}
	if !ok {
		return 0, false
	}
	return t.Value(node)
}

func Example() {
	t := New([]Entry{{"a", 7}, {"ab", 8}})
	node, _ := t.Child(Root, 'a')
	fmt.Println(t.Value(node))
	// Output: 7 true
}

func TestTrieIsAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		keys := rapid.Map(rapid.SliceOfN(rapid.Byte(), 0, 4), func(b []byte) string { return string(b) })
		want := rapid.MapOfN(keys, rapid.Uint32Max(1000), 0, 500).Draw(t, "entries")
		var entries []Entry
		probes := rapid.SliceOf(keys).Draw(t, "probes")
		for key, value := range want {
			entries, probes = append(entries, Entry{key, value}), append(probes, key, key+"\x00", key+"\xff")
		}
		built := New(entries)
		for _, key := range probes {
			value, has := want[key]
			if got, ok := built.get(key); ok != has || ok && got != value {
				t.Fatalf("%q gives %d, %v", key, got, ok)
			}
		}
	})
}
