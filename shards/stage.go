package shards

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const stageName = ".tokenfeed-build"

// A stage is the locked folder in which a dataset is made. It lies beside a new output folder,
// which then appears by one rename. It lies inside an existing one, which may be a mount point.
type stage struct {
	out      string // where the dataset goes
	dir      string // holds the lock and data
	data     string // the dataset so far
	inside   bool
	replaces bool // out holds a dataset
	unlock   func()
}

func newStage(ctx context.Context, out string) (*stage, error) {
	for {
		s, err := inspectOutput(out)
		if err != nil {
			return nil, err
		}
		unlock, err := lockFile(ctx, filepath.Join(s.dir, "lock"), 0o777)
		if errors.Is(err, errLockMoved) {
			continue // the build that we waited for has ended, and may have changed the folder
		}
		if err != nil {
			return nil, writeError(err)
		}
		s.unlock = unlock
		if now, err := inspectOutput(out); err != nil || now.inside != s.inside || now.replaces != s.replaces {
			if err := s.close(); err != nil {
				return nil, writeError(err)
			}
			continue
		}
		// A killed build leaves its files here.
		if s.inside && !s.replaces {
			sweep(s.out, nil)
		}
		if err := errors.Join(os.RemoveAll(s.data), os.Mkdir(s.data, 0o777)); err != nil {
			return nil, errors.Join(writeError(err), s.close())
		}
		return s, nil
	}
}

func inspectOutput(out string) (*stage, error) {
	out = filepath.Clean(out)
	entries, err := os.ReadDir(out)
	if errors.Is(err, fs.ErrNotExist) {
		dir := filepath.Join(filepath.Dir(out), "."+filepath.Base(out)+stageName)
		return &stage{out: out, dir: dir, data: filepath.Join(dir, "data")}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("cannot build into %s: %w\nhint: choose another --out", out, err)
	}
	dir := filepath.Join(out, stageName)
	s := &stage{out: out, dir: dir, data: filepath.Join(dir, "data"), inside: true}
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name })
	}
	empty := !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() != "lost+found" && e.Name() != ".DS_Store" })
	usable := empty || has(stageName)
	if has(ManifestName) {
		_, err := ReadManifest(out)
		var unreadable *fs.PathError
		usable = !errors.Is(err, errNotManifest) && !errors.As(err, &unreadable)
		s.replaces = true
	}
	if !usable {
		return nil, fmt.Errorf("%s is not a dataset and is not empty, so it is never replaced\nhint: choose another --out", out)
	}
	return s, nil
}

func (s *stage) publish(m *Manifest) error {
	data, err := m.encode()
	if err != nil {
		return err
	}
	if err := writeDurably(filepath.Join(s.data, ManifestName), data); err != nil {
		return err
	}
	files := m.files()
	if !s.inside {
		if err := syncFolders(s.data, files); err != nil {
			return err
		}
		return renameDurably(s.data, s.out)
	}
	// Files are named by their content, so moving them in leaves the old dataset whole.
	for _, name := range files {
		target := filepath.Join(s.out, name)
		if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
			return err
		}
		if err := os.Rename(filepath.Join(s.data, name), target); err != nil {
			return err
		}
	}
	// A manifest names only durable files, so it goes last.
	if err := syncFolders(s.out, files); err != nil {
		return err
	}
	if err := renameDurably(filepath.Join(s.data, ManifestName), filepath.Join(s.out, ManifestName)); err != nil {
		return err
	}
	sweep(s.out, files)
	return nil
}

// files lists what the manifest names, sorted, each once: two shards may be alike.
func (m *Manifest) files() []string {
	var names []string
	for _, split := range m.Splits {
		for _, shard := range split.Shards {
			names = append(names, shardPath(split.Name, shard.Hash))
		}
	}
	if t := m.Tokenizer; t != nil {
		for _, name := range t.Files {
			names = append(names, path.Join(t.folder(), name))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// sweep removes files that a build made and that are not in the sorted list keep. The user's own
// files stay. A file that cannot be removed only wastes space, so errors are ignored.
func sweep(dir string, keep []string) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return
	}
	defer root.Close()
	remove := func(name, hash string) {
		if _, kept := slices.BinarySearch(keep, name); !kept && hashName().MatchString(hash) {
			// Removing a folder fails unless it is now empty.
			for name != "." && root.Remove(name) == nil {
				name = path.Dir(name)
			}
		}
	}
	shards, _ := fs.Glob(root.FS(), "*/*"+shardSuffix)
	for _, name := range shards {
		remove(name, strings.TrimSuffix(path.Base(name), shardSuffix))
	}
	tokenizerFiles, _ := fs.Glob(root.FS(), tokenizerFolder+"/*/*")
	for _, name := range tokenizerFiles {
		remove(name, path.Base(path.Dir(name)))
	}
}

func (s *stage) close() error {
	if s.unlock == nil {
		return nil
	}
	err := os.RemoveAll(s.data)
	s.unlock()
	s.unlock = nil
	_ = os.Remove(s.dir) // fails if the next build has already moved in
	return err
}
