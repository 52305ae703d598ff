package condition

import (
	"cmp"
	"math"
	"strings"

	"github.com/tokenfeed/tokenfeed/internal/arrays"
	"github.com/tokenfeed/tokenfeed/shards"
)

// A relation has a bit for each order of two values in which it holds.
type relation uint8

const (
	less relation = 1 << iota
	equal
	greater
)

var relations = map[string]relation{
	"==": equal, "=": equal, "is": equal, "!=": less | greater, "<>": less | greater, "isnot": less | greater,
	"<": less, "<=": less | equal, ">": greater, ">=": greater | equal,
}

// holds takes the result of a function such as [cmp.Compare].
func (r relation) holds(order int) bool { return r>>(order+1)&1 != 0 }

// mirrored is the relation with its sides swapped.
func (r relation) mirrored() relation { return r&equal | r&less<<2 | r&greater>>2 }

// compare compiles one link of a chain. An operator of two words comes as one, such as "notin".
func (c *compiler) compare(at int, operator string, a, b operand) operand {
	r, isRelation := relations[operator]
	switch {
	case !a.varies && !b.varies:
		return c.fail(a.at, "write a column's name bare or between backticks, not in quotes", "no column is compared")
	case !isRelation:
		return c.contains(a, b, operator == "in")
	case !a.varies:
		a, b, r = b, a, r.mirrored()
	}
	switch {
	case b.kind == kindNone && r == equal:
		return c.isMissing(a)
	case b.kind == kindNone && r == less|greater:
		return c.not(c.isMissing(a))
	case strings.HasPrefix(operator, "is"):
		return c.fail(at, "use == or !=", "\"is\" goes only with None")
	case isClass(a.column) && b.literal != nil:
		a.kind, b = shards.Integer, c.classNumbers(a, []operand{b})[0]
	case a.isText() && b.isText():
		if r == equal || r == less|greater {
			c.checkNames(a, []operand{b})
		}
		return c.testTexts(a, b, func(x, y string) bool { return r.holds(strings.Compare(x, y)) })
	default:
		a, b = c.numbered(a), c.numbered(b)
	}
	if !a.isNumber() || !b.isNumber() {
		return c.mismatch(a, b)
	}
	return c.compareNumbers(r, a, b)
}

func (c *compiler) mismatch(a, b operand) operand {
	hint := "write text in quotes, and numbers without; a column holds numbers only if all its values were numbers " +
		"in the files"
	switch {
	case a.kind == shards.CategoryList || b.kind == shards.CategoryList:
		hint = "test for one of its classes, as in 'toxic' in label"
	case b.kind == kindList:
		hint = "use \"in\" or \"not in\""
	case b.kind == kindNone:
		hint = "find missing values with \"is None\""
	}
	return c.fail(b.at, hint, "%v cannot be compared with %v", a, b)
}

func (c *compiler) isMissing(o operand) operand {
	return c.emit(shards.Boolean, func(m *Matcher, out *shards.Values) error {
		out.Integers = arrays.Resize(out.Integers, len(m.examples))
		clear(out.Integers)
		for i, missing := range m.missing(o) {
			out.Integers[i] = bit(missing)
		}
		if o.kind == shards.Real {
			for i, real := range m.vectors[o.vector].Reals[:len(m.examples)] {
				out.Integers[i] |= bit(math.IsNaN(real))
			}
		}
		return nil
	}, o)
}

// asKindOf gives a number the kind of another, if it is a literal and that loses nothing.
func asKindOf(other, o operand) operand {
	switch value := o.literal.(type) {
	case int64:
		if other.kind == shards.Real && order(value, float64(value)) == 0 {
			o.kind, o.literal = shards.Real, float64(value)
		}
	case float64:
		if other.kind != shards.Real && order(int64(value), value) == 0 {
			o.kind, o.literal = shards.Integer, int64(value)
		}
	}
	return o
}

// order compares exactly. The real is not NaN.
func order(whole int64, real float64) int {
	switch rounded := float64(whole); {
	case rounded != real:
		return cmp.Compare(rounded, real)
	case real == 1<<63:
		return -1
	}
	return cmp.Compare(whole, int64(real))
}

func (c *compiler) compareNumbers(r relation, a, b operand) operand {
	if a.narrow || b.narrow {
		a, b = c.asReal(a, true), c.asReal(b, true)
	}
	b = asKindOf(a, b)
	if a.kind == shards.Real && b.kind != shards.Real {
		a, b, r = b, a, r.mirrored()
	}
	x, y := c.vector(a), c.vector(b)
	return c.emitTest(func(m *Matcher, truths []int64) {
		xs, ys := &m.vectors[x], &m.vectors[y]
		switch {
		case a.kind == shards.Real:
			compareEach(r, xs.Reals, ys.Reals, truths)
		case b.kind != shards.Real:
			compareEach(r, xs.Integers, ys.Integers, truths)
		default:
			for i, real := range ys.Reals[:len(truths)] {
				truths[i] = bit(!math.IsNaN(real) && r.holds(order(xs.Integers[i], real)))
			}
		}
	}, a, b)
}

// compareEach has no branch that depends on the values. NaN is in no order with anything.
func compareEach[T int64 | float64](r relation, xs, ys []T, truths []int64) {
	ifLess, ifEqual, ifGreater := bit(r&less != 0), bit(r&equal != 0), bit(r&greater != 0)
	xs, ys = xs[:len(truths)], ys[:len(truths)]
	for i := range truths {
		x, y := xs[i], ys[i]
		truths[i] = bit(x < y)&ifLess | bit(x == y)&ifEqual | bit(x > y)&ifGreater
	}
}

// contains compiles "a in b", or if that is not wanted "a not in b".
func (c *compiler) contains(a, b operand, wanted bool) operand {
	switch {
	case b.kind == shards.CategoryList:
		return c.hasClass(b, a, wanted)
	case b.kind != kindList && !b.varies:
		return c.fail(b.at, "write a list, as in lang in ['en', 'de']", "%v is not a list", b)
	case isClass(b.column):
		// As a test for a part of the name, 'toxic' in label would hold for "non-toxic".
		return c.fail(b.at, "write label == 'toxic', or for a part of a name 'toxic' in label_name",
			"each example has one class, and no list of them")
	case b.kind != kindList && a.isText() && b.isText():
		return c.testTexts(a, b, func(part, whole string) bool { return strings.Contains(whole, part) == wanted })
	case b.kind != kindList:
		return c.fail(a.at, "\"in\" takes a list, or finds text in a column of text", "%v cannot be in %v", a, b)
	case a.kind == shards.CategoryList:
		return c.mismatch(a, b)
	case isClass(a.column):
		a.kind, b.items = shards.Integer, c.classNumbers(a, b.items)
	}
	for _, item := range b.items {
		if item.literal == nil || item.isText() != a.isText() {
			return c.mismatch(a, item)
		}
	}
	switch {
	case a.isText():
		c.checkNames(a, b.items)
		set := setOf[string](b.items)
		return c.testText(a, func(text string) bool { return set[text] == wanted })
	case a.kind == shards.Real:
		return c.inReals(a, b.items, wanted)
	}
	return c.inIntegers(a, b.items, wanted)
}

// setOf has those of the literals that are of a type.
func setOf[T comparable](items []operand) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		if value, ok := item.literal.(T); ok {
			set[value] = true
		}
	}
	return set
}

// numberSet leaves out the numbers that no value of the operand can equal.
func numberSet[T int64 | float64](c *compiler, o operand, items []operand) map[T]bool {
	converted := make([]operand, len(items))
	for i, item := range items {
		if o.narrow {
			item = c.asReal(item, true)
		}
		converted[i] = asKindOf(o, item)
	}
	return setOf[T](converted)
}

func (c *compiler) inReals(o operand, items []operand, wanted bool) operand {
	set := numberSet[float64](c, o, items)
	return c.emitTest(func(m *Matcher, truths []int64) {
		for i, real := range m.vectors[o.vector].Reals[:len(truths)] {
			truths[i] = bit(set[real] == wanted && !math.IsNaN(real))
		}
	}, o)
}

// inIntegers looks small numbers, such as classes and years, up in a table.
func (c *compiler) inIntegers(o operand, items []operand, wanted bool) operand {
	set := numberSet[int64](c, o, items)
	small := make([]bool, 1<<15)
	for whole := range set {
		if uint64(whole) < uint64(len(small)) {
			small[whole] = true
			delete(set, whole)
		}
	}
	return c.emitTest(func(m *Matcher, truths []int64) {
		for i, whole := range m.vectors[o.vector].Integers[:len(truths)] {
			if uint64(whole) < uint64(len(small)) {
				truths[i] = bit(small[whole] == wanted)
			} else {
				truths[i] = bit(set[whole] == wanted)
			}
		}
	}, o)
}
