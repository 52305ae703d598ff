package load

import (
	"context"
	"errors"
	"io/fs"
	"strings"

	"github.com/tokenfeed/tokenfeed/corpus"
	"github.com/tokenfeed/tokenfeed/corpus/build"
	"github.com/tokenfeed/tokenfeed/corpus/records"
	"github.com/tokenfeed/tokenfeed/internal/cache"
	"github.com/tokenfeed/tokenfeed/internal/disk"
	"github.com/tokenfeed/tokenfeed/internal/machine"
	"github.com/tokenfeed/tokenfeed/remote/store"
)

// buildAndUnlock passes a failure on to the waiters, since each would meet it too. If this process or the program
// that sends its rows was stopped, one of them takes over.
func (l *loading) buildAndUnlock(ctx context.Context, key key, lock *disk.Lock) (*Result, error) {
	// A process that is stopped would otherwise keep the lock after its rank has died.
	machine.WakeWhenOrphaned()
	result, err := l.find(ctx, l.nameOf(key)) // another may have published it since the last look
	if result == nil && err == nil {
		result, err = l.build(ctx, key, lock)
	}
	if ctx.Err() != nil || errors.Is(err, records.ErrNoEndMark) {
		lock.Unlock(nil)
	} else {
		lock.Unlock(err)
	}
	return result, err
}

func (l *loading) build(ctx context.Context, key key, lock *disk.Lock) (*Result, error) {
	draft, err := l.cache.Draft()
	if err != nil {
		return nil, err
	}
	summary, err := l.fill(ctx, draft, key, lock)
	if err != nil {
		_ = draft.Discard()
		return nil, err
	}
	l.takeHashesOfBuild()
	name := l.nameOf(key)
	if err := l.publish(draft, name, summary); err != nil {
		_ = draft.Discard()
		if errors.Is(err, fs.ErrExist) { // a host took this one for dead, and built it too
			if found, _ := l.find(ctx, name); found != nil {
				return found, nil
			}
		}
		return nil, err
	}
	result := &Result{Folder: draft.Data(), Held: draft, Summary: summary, Notes: summary.Notes}
	for _, split := range summary.Splits {
		result.Splits = append(result.Splits, split.Name)
	}
	return result, nil
}

func (l *loading) fill(
	ctx context.Context, draft *cache.Dataset, key key, lock *disk.Lock,
) (summary *build.Summary, err error) {
	if err := draft.WriteAbout(cache.About{Sources: l.shownInputs()}); err != nil {
		return nil, err
	}
	if l.Building != nil {
		l.Building()
	}
	m := &monitor{cache: l.cache, draft: draft, lock: lock}
	o := l.Options
	o.Out, o.Progress = draft.Data(), m.listen(l.Progress)
	err = m.run(ctx, func(ctx context.Context) (err error) {
		if summary, err = l.buildUnchanged(ctx, o, key); err != nil {
			return err
		}
		return l.keepLists(ctx, draft, summary)
	})
	return summary, err
}

// buildUnchanged fails unless the build has read what the key describes.
func (l *loading) buildUnchanged(ctx context.Context, o corpus.Options, before key) (*build.Summary, error) {
	before.awaitNextTick()
	summary, err := build.Build(ctx, o)
	if err != nil {
		return nil, err
	}
	after, err := l.key(ctx)
	if err != nil {
		return nil, err
	}
	return summary, before.checkSame(after)
}

func (l *loading) publish(draft *cache.Dataset, name string, summary *build.Summary) error {
	// The summary names the draft's folder, and may name a list of skipped records in it.
	moved := strings.NewReplacer(draft.Dir, l.cache.DatasetDir(name)).Replace
	summary.Out, summary.Rejects = moved(summary.Out), moved(summary.Rejects)
	for i, note := range summary.Notes {
		summary.Notes[i] = moved(note)
	}
	if err := draft.WriteAbout(cache.About{Sources: l.shownInputs(), Notes: summary.Notes}); err != nil {
		return err
	}
	return l.cache.Publish(draft, name)
}

func (l *loading) shownInputs() (shown []string) {
	for _, input := range l.Inputs {
		name := store.Redact(absolute(input.Path))
		if input.Pipe != nil {
			name = "rows from Python"
		}
		if input.Split != "" {
			name = input.Split + "=" + name
		}
		shown = append(shown, name)
	}
	return shown
}
