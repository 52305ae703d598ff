package shards

import "slices"

// Prefix returns the split as it was when it had this many examples, if that count ends a shard.
func (s *Split) Prefix(examples int64) (*Split, bool) {
	n, found := slices.BinarySearch(s.byExample.starts, examples)
	if !found || n == 0 || s.parts[0].tokens.entry == nil {
		return nil, false
	}
	prefix := &Split{
		Name: s.Name, Fields: s.Fields, Wide: s.Wide, classes: s.classes, keptCount: s.keptCount,
		parts: s.parts[:n], indexes: s.indexes[:n],
	}
	prefix.sumShards()
	return prefix, true
}

// sumShards works out what follows from the entries of the split's shards.
func (s *Split) sumShards() {
	var fingerprint Fingerprint
	var tokens, examples []int64
	for _, p := range s.parts {
		shard := p.tokens.entry
		tokens, examples = append(tokens, shard.Tokens), append(examples, shard.Examples)
		fingerprint = fingerprint.join(shard.Fingerprint, shard.Examples)
		s.Longest = max(s.Longest, shard.Longest)
	}
	s.Fingerprint, s.byToken, s.byExample = fingerprint.String(), newLocator(tokens), newLocator(examples)
}
