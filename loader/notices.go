package loader

import "fmt"

// cacheNotices says so if the order would download the same bytes again and again.
func (o *Order) cacheNotices() []string {
	needs, has := o.Rows.split.CacheShortfall()
	if needs <= has {
		return nil
	}
	return o.noticesFor(needs, has)
}

// noticesFor takes the bytes of the whole split that must be downloaded, and those of the cache.
func (o *Order) noticesFor(splitBytes, cacheBytes int64) []string {
	r, s := o.Rows, &o.Schedule
	if !s.shuffled() && s.MaxTokens == nil && r.Options.Layout != LayoutPack {
		return nil // the data is read once, from start to end
	}
	layouts := []layout{o.layout}
	if mixture, ok := o.layout.(*mixtureLayout); ok {
		layouts = mixture.layouts
	}
	// The block order holds the group that it is reading and the next.
	var tokens float64
	for i, source := range r.sources {
		share := 1.0
		if blocked, ok := layouts[i].(blockLayout); ok && s.Shuffle == ShuffleBlock {
			_, groups := blocked.groupAt(0, o.epoch(0))
			share = min(2/float64(groups), 1)
		}
		if layouts[i] != nil {
			tokens += share * float64(source.Tokens)
		}
	}
	held := int64(tokens / float64(r.split.Tokens()) * float64(splitBytes))
	if held <= cacheBytes {
		return nil
	}
	what, remedy := "this order reads all over", `shuffle="block" downloads each byte about once an epoch`
	if s.Shuffle == ShuffleBlock {
		what, remedy = `shuffle="block" holds two groups of blocks, which are`, "lower blocks_per_group or block_tokens"
	}
	return []string{fmt.Sprintf("%s %.1f MB of remote data, and the cache takes %.1f MB, so the same bytes will be downloaded again and again\nhint: %s; or raise TOKENFEED_CACHE_BYTES",
		what, float64(held)/1e6, float64(cacheBytes)/1e6, remedy)}
}
