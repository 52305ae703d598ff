package shards

// Join makes one split of several, so that one pass can gather from them all. Each one's tokens
// and examples are numbered on from those before it. They must have the same fields and classes,
// except that some may lack a loss mask.
func Join(splits []*Split) *Split {
	joined := &Split{Fields: splits[0].Fields, classes: splits[0].classes, keptCount: splits[0].keptCount}
	var tokens, examples []int64
	var firstToken int64
	for _, s := range splits {
		if s.Has(FieldLossMask) {
			joined.Fields = s.Fields
		}
		joined.Wide = joined.Wide || s.Wide
		joined.lists = append(joined.lists, s.lists...)
		for i, p := range s.parts {
			joined.parts, tokens = append(joined.parts, p), append(tokens, s.byToken.size(i))
		}
		for i, in := range s.indexes {
			in.firstToken += firstToken
			joined.indexes, examples = append(joined.indexes, in), append(examples, s.byExample.size(i))
			joined.mixed = joined.mixed || in.kind != joined.indexes[0].kind
		}
		firstToken += s.Tokens()
	}
	joined.byToken, joined.byExample = newLocator(tokens), newLocator(examples)
	return joined
}
