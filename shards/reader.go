package shards

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
)

// A Reader gathers from any splits. The zero value is ready, and is for one goroutine at a time.
// Its other methods may be called only within [Reader.Read]. They copy, so nothing that they
// return aliases a mapping.
type Reader struct {
	pinned  map[*file]*mapping
	recent  [recentSlots]*mapping // in front of pinned
	pieces  []piece
	targets [passSize]target
	tally
	inflater

	ctx    context.Context // of the read in progress
	stale  *mapping        // was found changed
	waited bool

	access             Access
	sweeps, preloading bool
	wish               *wish // of a preload
}

// A tally covers the time since a reader last gave its mappings back.
type tally struct {
	// The pieces loaded, the blocks read for the first time, the bytes downloaded, and diskWaits at the start.
	loaded, fresh, downloaded, waits int64
	// Some pinned mapping is not warm, is compressed, or is a mirror.
	chilly, framed, mirrored bool
}

// Read is ReadContext with no end.
func (r *Reader) Read(gather func() error) error { return r.ReadContext(context.Background(), gather) }

// ReadContext runs gather, and returns nil only if all that it read was sound. If a file was touched
// meanwhile, gather runs again on freshly checked bytes, so it must be repeatable.
func (r *Reader) ReadContext(ctx context.Context, gather func() error) error {
	runtime.LockOSThread() // diskWaits counts for one thread
	defer runtime.UnlockOSThread()
	r.ctx, r.waited = ctx, false
	defer func() { r.ctx = nil }()
	var renewed []*file
	for changes := 0; ; {
		r.stale, r.waits = nil, diskWaits()
		err := r.explain(guard(gather))
		r.unpinAll()
		if suspect, ok := errors.AsType[suspectError](err); ok && !slices.Contains(renewed, suspect.file) {
			renewed = append(renewed, suspect.file)
			continue
		}
		if r.stale == nil {
			return err
		}
		// The next attempt maps the file anew, and so learns what exactly is wrong with it.
		if changes++; changes == 4 {
			return fmt.Errorf("%s keeps changing while it is read\nhint: stop whatever writes to it", r.stale.file.path)
		}
	}
}
