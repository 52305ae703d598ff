package load

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tokenfeed/tokenfeed/corpus/build"
	"github.com/tokenfeed/tokenfeed/corpus/internal/check"
	"github.com/tokenfeed/tokenfeed/internal/cache"
	"github.com/tokenfeed/tokenfeed/internal/disk"
)

// A build lists skipped records and dropped documents in the files that the caller names. The cache keeps a copy of
// each beside the dataset, since the file may be gone at a later call, or hold the list of another build.

const rejectsName, droppedName = "rejected.jsonl", "dropped.jsonl"

// lists gives the caller's file for the name of each copy.
func (l *loading) lists() map[string]string {
	return map[string]string{rejectsName: l.Rejects, droppedName: l.Dropped}
}

func (l *loading) keepLists(ctx context.Context, d *cache.Dataset, summary *build.Summary) error {
	lists := l.lists()
	if summary.Rejects == "" { // the build has written none
		delete(lists, rejectsName)
	}
	for name, path := range lists {
		if err := syncFile(ctx, path, filepath.Join(d.Dir, name)); err != nil {
			return cache.Unusable(err)
		}
	}
	return nil
}

func (l *loading) restoreLists(ctx context.Context, d *cache.Dataset) error {
	for name, path := range l.lists() {
		if err := check.ListPath(&l.Options, "the list", path); err != nil {
			return err
		}
		if err := syncFile(ctx, filepath.Join(d.Dir, name), path); err != nil {
			return fmt.Errorf("cannot write %q: %w\nhint: choose another file", path, err)
		}
	}
	return nil
}

// syncFile copies a file with its time, unless the target has that time and size already. It does nothing
// where there is no such file, or where either is a device or a pipe.
func syncFile(ctx context.Context, from, to string) error {
	if !disk.IsFile(from) {
		return nil
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	want, err := source.Stat()
	if err != nil {
		return err
	}
	have, err := os.Stat(to)
	if err == nil && (!have.Mode().IsRegular() || have.Size() == want.Size() && have.ModTime().Equal(want.ModTime())) {
		return nil
	}
	if target, err := filepath.EvalSymlinks(to); err == nil {
		to = target
	}
	return disk.Replace(to, func(draft string) error {
		if err := disk.CopyFile(ctx, draft, source, want.Size()); err != nil {
			return err
		}
		return os.Chtimes(draft, want.ModTime(), want.ModTime())
	})
}
