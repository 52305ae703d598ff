// Package trie finds the tokens that a text starts with. It is a double array:
// a node's child for byte b is at the node's base plus b, if that slot names
// the node as its parent.
package trie

import (
	"slices"
	"strings"
)

// An Entry is a key and its value.
type Entry struct {
	Key   string
	Value uint32
}

// A Node is a place in a trie: all keys with some prefix.
type Node uint32

// Root is the node of the empty prefix.
const Root Node = 1

type slot struct {
	base   uint32
	parent Node   // 0 while the slot is free
	value  uint32 // one more than the value of the key that ends here, or 0
}

// A Trie is read-only, and safe for concurrent use.
type Trie []slot

// Child returns the node that follows n by b.
func (t Trie) Child(n Node, b byte) (Node, bool) {
	child := Node(t[n].base + uint32(b))
	return child, t[child].parent == n
}

// Value returns the value of the key that ends at n.
func (t Trie) Value(n Node) (uint32, bool) { return t[n].value - 1, t[n].value != 0 }

// No child lies below fanOut, so that every base is positive, and the array
// reaches that far beyond every base.
const fanOut = 256

// New builds a trie from entries with distinct keys, which it sorts.
func New(entries []Entry) Trie {
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Key, b.Key) })
	b := builder{slots: make(Trie, 2*fanOut, 2*fanOut+3*len(entries)), free: fanOut, roomy: fanOut}
	type branch struct {
		node    Node
		depth   int
		entries []Entry
	}
	var labels []byte
	for stack := []branch{{Root, 0, entries}}; len(stack) > 0; {
		at := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		rest := at.entries
		if len(rest) > 0 && len(rest[0].Key) == at.depth {
			b.slots[at.node].value = rest[0].Value + 1
			rest = rest[1:]
		}
		labels = labels[:0]
		for len(rest) > 0 {
			label, n := rest[0].Key[at.depth], 1
			for n < len(rest) && rest[n].Key[at.depth] == label {
				n++
			}
			labels = append(labels, label)
			stack = append(stack, branch{depth: at.depth + 1, entries: rest[:n]})
			rest = rest[n:]
		}
		if len(labels) == 0 {
			continue
		}
		base := b.findRoom(labels)
		b.slots[at.node].base = uint32(base)
		for i, label := range labels {
			b.slots[base+int(label)].parent = at.node
			stack[len(stack)-len(labels)+i].node = Node(base + int(label))
		}
	}
	return b.slots
}

type builder struct {
	slots Trie
	free  int // no slot before it is free
	roomy int // the slots before it are too crowded to try for several children
}

// findRoom returns a base at which the slots of all labels are free.
func (b *builder) findRoom(labels []byte) int {
	for b.taken(b.free) {
		b.free++
	}
	first := b.free
	if len(labels) > 1 {
		first = max(first, b.roomy)
	}
	base := first - int(labels[0])
	for slices.ContainsFunc(labels, func(label byte) bool { return b.taken(base + int(label)) }) {
		base++
	}
	b.roomy = max(b.roomy, base-fanOut/8)
	for len(b.slots) < base+fanOut {
		b.slots = append(b.slots, slot{})
	}
	return base
}

func (b *builder) taken(i int) bool { return i < len(b.slots) && b.slots[i].parent != 0 }
