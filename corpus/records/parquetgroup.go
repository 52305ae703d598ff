package records

import (
	"fmt"

	"github.com/parquet-go/parquet-go"
)

// A parquetGroup reads a column of nested lists and objects as JSON, by putting its leaves together again.
type parquetGroup struct {
	root   parquetNode
	leaves []*parquetColumn
	whole  bool // it is all of a row
}

// A parquetNode is a value in a group: a list if it has an item, an object if it has members, or else a leaf.
type parquetNode struct {
	name       string
	from, to   int // its leaves
	level      int // the definition level at which it is not null
	item       *parquetNode
	itemLevel  int
	repetition int // the level at which a list goes on
	members    []parquetNode
}

// isNested reports whether a column is more than a value or a list of them.
func isNested(column *parquet.Column) bool {
	if _, item := parquetList(column); item != nil {
		return !item.Leaf()
	}
	return !column.Leaf()
}

func newParquetGroup(column *parquet.Column) (g *parquetGroup, err error) {
	g = new(parquetGroup)
	g.root, err = g.node(column, false)
	return g, err
}

func newParquetRow(root *parquet.Column) (g *parquetGroup, err error) {
	g = &parquetGroup{whole: true}
	g.root.members, err = g.members(root)
	return g, err
}

func (g *parquetGroup) members(column *parquet.Column) (members []parquetNode, err error) {
	members = make([]parquetNode, len(column.Columns()))
	for i := 0; i < len(members) && err == nil; i++ {
		members[i], err = g.node(column.Columns()[i], false)
	}
	return members, err
}

// node describes a column, or with asItem one repetition of it.
func (g *parquetGroup) node(column *parquet.Column, asItem bool) (n parquetNode, err error) {
	n = parquetNode{name: column.Name(), from: len(g.leaves), level: column.MaxDefinitionLevel()}
	switch repeated, item := parquetList(column); {
	case item != nil && !asItem:
		n.itemLevel, n.repetition = repeated.MaxDefinitionLevel(), repeated.MaxRepetitionLevel()
		n.level, n.item = n.itemLevel-1, new(parquetNode)
		*n.item, err = g.node(item, item == repeated)
	case column.Leaf():
		g.leaves = append(g.leaves, new(parquetColumn))
		err = g.leaves[n.from].setLeaf(column)
	default:
		n.members, err = g.members(column)
	}
	n.to = len(g.leaves)
	return n, err
}

func (g *parquetGroup) close() {
	for _, leaf := range g.leaves {
		leaf.close()
	}
}

// readRow reports damage by a panic, as the library does.
func (g *parquetGroup) readRow(dst *parquetValues) {
	cell := parquetCell{kind: Null, start: len(dst.bytes)}
	if g.whole {
		dst.bytes, cell.kind = g.appendValue(dst.bytes, &g.root), Object
		dst.bytes = append(dst.bytes[:cell.start], withBase64(dst.bytes[cell.start:])...)
	} else if !g.skipUnder(&g.root, g.root.level) {
		if dst.bytes, cell.kind = g.appendValue(dst.bytes, &g.root), Object; g.root.item != nil {
			cell.kind = List
		}
	}
	cell.end = len(dst.bytes)
	dst.cells = append(dst.cells, cell)
}

// peek returns a leaf's next value, or nil after its last.
func (g *parquetGroup) peek(leaf int) *parquet.Value {
	if err := g.leaves[leaf].refill(); isEnd(err) {
		return nil
	} else if err != nil {
		panic(err)
	}
	return &g.leaves[leaf].unread[0]
}

func (g *parquetGroup) next(leaf int) *parquet.Value {
	value := g.peek(leaf)
	if value == nil {
		panic(fmt.Errorf("the column %q has too few values", g.leaves[leaf].leaf.Name()))
	}
	g.leaves[leaf].unread = g.leaves[leaf].unread[1:]
	return value
}

// skipUnder passes over the node if it is not defined up to a level. Each of its leaves then has one null.
func (g *parquetGroup) skipUnder(n *parquetNode, level int) bool {
	if first := g.peek(n.from); first != nil && first.DefinitionLevel() >= level {
		return false
	}
	for leaf := n.from; leaf < n.to; leaf++ {
		g.next(leaf)
	}
	return true
}

// appendValue writes a node that is not null.
func (g *parquetGroup) appendValue(dst []byte, n *parquetNode) []byte {
	if len(dst) > 2*MaxRecordBytes {
		panic(fmt.Errorf("a record is over the limit of %d MiB", MaxRecordBytes>>20))
	}
	switch {
	case n.item != nil:
		if g.skipUnder(n, n.itemLevel) {
			return append(dst, "[]"...)
		}
		for separator := byte('['); ; separator = ',' {
			if dst = append(dst, separator); g.skipUnder(n.item, n.item.level) {
				dst = append(dst, "null"...)
			} else {
				dst = g.appendValue(dst, n.item)
			}
			if next := g.peek(n.from); next == nil || next.RepetitionLevel() < n.repetition {
				return append(dst, ']')
			}
		}
	case n.members != nil:
		dst = append(dst, '{')
		for i := range n.members {
			if member := &n.members[i]; !g.skipUnder(member, member.level) {
				dst = g.appendValue(appendJSONKey(dst, member.name), member)
			} else if g.whole && n == &g.root {
				dst = append(appendJSONKey(dst, member.name), "null"...)
			}
		}
		return append(dst, '}')
	default:
		leaf := g.leaves[n.from]
		leaf.scratch = leaf.spell(leaf.scratch[:0], g.next(n.from))
		return appendJSONItem(dst, leaf.value(leaf.scratch), true)
	}
}
