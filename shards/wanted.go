package shards

import (
	"context"
	"errors"
	"os"
	"sync"
)

// A group of the block order has a little of every shard, so evicting any mirror would lose chunks
// that are about to be read. Those are noted here, and carried over into a new mirror.
var wanted struct {
	sync.Mutex
	byMirror map[string]map[*wish][]span
}

// A wish lasts as long as the context of one preload.
type wish struct{ mirrors []string }

func newWish(ctx context.Context) *wish {
	w := &wish{}
	context.AfterFunc(ctx, func() {
		wanted.Lock()
		defer wanted.Unlock()
		for _, path := range w.mirrors {
			if delete(wanted.byMirror[path], w); len(wanted.byMirror[path]) == 0 {
				delete(wanted.byMirror, path)
			}
		}
	})
	return w
}

func (w *wish) add(ctx context.Context, pieces []piece) {
	wanted.Lock()
	defer wanted.Unlock()
	if wanted.byMirror == nil {
		wanted.byMirror = map[string]map[*wish][]span{}
	}
	for _, p := range pieces {
		if p.m.mirror == nil || ctx.Err() != nil {
			continue
		}
		path := p.m.mirror.handle.Name()
		if wanted.byMirror[path] == nil {
			wanted.byMirror[path] = map[*wish][]span{}
		}
		wishes := wanted.byMirror[path]
		if wishes[w] == nil {
			w.mirrors, wishes[w] = append(w.mirrors, path), p.m.frontAndTable()
		}
		wishes[w] = append(wishes[w], spanOf(p))
	}
}

// wantedOf lists the chunks of a mirror that this process is about to read, and counts their bytes.
func wantedOf(path string) (spans []span, bytes int64) {
	wanted.Lock()
	defer wanted.Unlock()
	for _, some := range wanted.byMirror[path] {
		spans = append(spans, some...)
	}
	for i := range spans {
		spans[i].m = spans[0].m // they may come from several mappings of the mirror
	}
	spans = joinSpans(spans)
	for _, s := range spans {
		bytes += (s.end - s.first) * chunkSize
	}
	return spans, bytes
}

// carryOver replaces a mirror by one that has only these chunks of it.
func carryOver(path string, spans []span) (err error) {
	old, err := os.Open(path)
	if err != nil {
		return err
	}
	defer old.Close()
	// Should the process die, what it leaves is evicted like any mirror.
	fresh, err := os.CreateTemp(spans[0].m.mirror.cache.dir, "*"+mirrorSuffix)
	if err != nil {
		return err
	}
	defer func() {
		if err = errors.Join(err, fresh.Close()); err != nil {
			_ = os.Remove(fresh.Name())
		}
	}()
	from := mirrorFile{old, spans[0].m.file.entry.Bytes}
	to := mirrorFile{fresh, from.shardBytes}
	if err := to.setSize(); err != nil {
		return err
	}
	for request := range requests(spans) {
		err := from.eachRun(request.first, request.end, 1, func(first, end int64) error {
			return withBuffer(from.bytesIn(first, end), func(data []byte) error {
				if _, err := old.ReadAt(data, first*chunkSize); err != nil {
					return err
				}
				return to.write(first, data)
			})
		})
		if err != nil {
			return err
		}
	}
	return renameFile(fresh.Name(), path)
}
