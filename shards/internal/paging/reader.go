package paging

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
)

// A Reader brings pieces of files into memory, a pass at a time: [Reader.StartPass], then [Reader.Want]
// for each piece, then [Reader.Load], after which [Reader.Bytes] views them. All that happens within
// [Reader.Read]. The zero value is ready, and is for one goroutine at a time.
type Reader struct {
	pinned map[*File]*Mapping
	recent [recentSlots]*Mapping // in front of pinned
	Pieces []Piece
	readStats
	decompressor

	ctx    context.Context // of the read in progress
	stale  *Mapping        // was found changed
	Waited bool
	// Retries counts the attempts that failed or were repeated. What one of them read cannot be trusted.
	Retries int

	// Scattered says that the next read is unlikely to follow this one, so downloads take no neighbours.
	Scattered bool
	// Sweeps lets a wait for a file start reading all of it in the background.
	Sweeps bool
	// Preloading makes Load only ask for the bytes, without checking or decoding them.
	Preloading  bool
	reservation *reservation // of a preload
}

// readStats covers the time since a reader last gave its mappings back.
type readStats struct {
	// These count the pieces loaded, the blocks read for the first time and the bytes downloaded. waits is
	// what diskWaits returned at the start.
	loaded, firstReads, downloaded, waits int64
	// mayWait says that some pinned file may not be in memory, and mirrored that one lies in a store.
	mayWait, mirrored bool
	// compressed is the pager of a pinned file that is compressed, or nil. Its frame cache is used.
	compressed *Pager
}

// Read runs gather, and returns nil only if all that it read was sound. If a file was touched
// meanwhile, gather runs again on freshly checked bytes, so it must be repeatable.
func (r *Reader) Read(ctx context.Context, gather func() error) error {
	runtime.LockOSThread() // diskWaits counts for one thread
	defer runtime.UnlockOSThread()
	r.ctx, r.Waited = ctx, false
	defer func() { r.ctx = nil }()
	var discarded []*File
	for changes := 0; ; {
		r.stale, r.waits = nil, diskWaits()
		err := r.explain(Guard(gather))
		r.unpinAll()
		if err != nil || r.stale != nil {
			r.Retries++
		}
		if damage, ok := errors.AsType[mirrorDamageError](err); ok && !slices.Contains(discarded, damage.file) {
			discarded = append(discarded, damage.file)
			continue
		}
		if r.stale == nil {
			return err
		}
		// The next attempt maps the file anew, and so learns what exactly is wrong with it.
		if changes++; changes == 4 {
			path := r.stale.File.Path
			if r.stale.mirror != nil {
				path = r.stale.mirror.handle.Name()
			}
			return fmt.Errorf("%s keeps changing while it is read\nhint: stop whatever writes to it", path)
		}
	}
}
