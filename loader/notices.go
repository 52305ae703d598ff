package loader

import (
	"fmt"

	"github.com/tokenfeed/tokenfeed/shards"
)

// cacheNotices says so if the order would download the same bytes again and again. shortfall gives
// the bytes of a split that must be downloaded, and those that the cache takes.
func (o *Order) cacheNotices(shortfall func(*shards.Split) (needs, has int64)) []string {
	r, s := o.Rows, &o.Schedule
	if access := o.access(); access == shards.InOrder || access == shards.Sparse {
		return nil // the data is read once from start to end, or a page seldom holds two of this host's rows
	}
	needs, has := shortfall(r.split)
	if needs <= has {
		return nil
	}
	mixture, mixed := o.picker.(*mixturePicker)
	var held float64
	for i, source := range r.sources {
		own := o.picker
		if mixed {
			if own = mixture.pickers[i]; mixture.totals[i] == 0 {
				continue
			}
		}
		bytes, _ := shortfall(source.split)
		tokens := float64(source.Tokens)
		if s.Shuffle == ShuffleBlock {
			tokens = min(tokens, groupsOfRoom*source.groupTokens(own.(blockPicker), o.epoch(0)))
		}
		held += tokens / float64(max(source.split.Tokens(), 1)) * float64(bytes)
	}
	if held <= float64(has) {
		return nil
	}
	what, remedy := "this order reads all over", `shuffle="block" downloads each byte about once an epoch`
	outcome := "the same bytes will be downloaded again and again"
	if s.Shuffle == ShuffleBlock {
		what, remedy = `shuffle="block" needs room for three groups of blocks, which are`, "lower blocks_per_group or block_tokens"
		outcome = "batches will wait for downloads"
	}
	return []string{fmt.Sprintf("%s %.1f MB of remote data, and the cache takes %.1f MB, so %s\nhint: %s; or raise TOKENFEED_CACHE_BYTES",
		what, min(held, float64(needs))/1e6, float64(has)/1e6, outcome, remedy)}
}

// leastNoticedLists is the bytes of lists below which making them again costs too little to mention.
const leastNoticedLists = 32 << 20

// listNotices says so if the lists that are in use take the cache past its limit.
func (r *Rows) listNotices() []string {
	bytes, limit, passes := r.split.ListExcess()
	if !passes || bytes < leastNoticedLists {
		return nil
	}
	return []string{fmt.Sprintf("the lists derived from the data take %.0f MB, so the cache passes its limit of "+
		"%.0f MB until the run ends, and the next run computes them again\n"+
		"hint: raise TOKENFEED_CACHE_BYTES", float64(bytes)/1e6, float64(limit)/1e6)}
}

// appendNotices says so if a mixture's sources have grown. Its one epoch is often the whole run.
func (r *Rows) appendNotices(then *Rows) []string {
	for i, now := range r.sources {
		known := then.sources[i].split.Examples()
		if r.blend != nil && known < now.split.Examples() {
			return []string{fmt.Sprintf("%s has grown from %d to %d examples, and the mixture draws none of the new ones "+
				"until its next epoch, in any phase\nhint: to use them sooner, add split=\"%s[%[2]d:]\" as a source "+
				"of its own, in a later phase or by change(weights=...)",
				now.Dataset.Path, known, now.split.Examples(), now.split.Name)}
		}
	}
	return nil
}
