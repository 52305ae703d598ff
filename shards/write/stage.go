package write

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/tokenfeed/tokenfeed/internal/disk"
	"github.com/tokenfeed/tokenfeed/shards/format"
	"github.com/tokenfeed/tokenfeed/shards/internal/location"
)

const stageName = ".tokenfeed-build"

// A stage is the locked folder in which a dataset is made. It lies beside a new output folder,
// which then appears by one rename. It lies inside an existing one, which may be a mount point.
type stage struct {
	*workspace
	out      string // where the dataset goes
	dir      string // of the workspace
	inside   bool
	replaces bool // out holds a dataset
	moving   bool // some new files may be in out, with no manifest that names them
	ctx      context.Context
}

func newStage(ctx context.Context, out string) (*stage, error) {
	for {
		s, err := inspectOutput(ctx, out)
		if err != nil {
			return nil, err
		}
		s.ctx = ctx
		s.workspace, err = lockWorkspace(ctx, s.dir, 0o777, out)
		if errors.Is(err, disk.ErrLockMoved) {
			continue // the build that we waited for has ended, and may have changed the folder
		}
		if err != nil {
			return nil, writeError(err)
		}
		if now, err := inspectOutput(ctx, out); err != nil || now.inside != s.inside || now.replaces != s.replaces {
			if err := s.close(); err != nil {
				return nil, writeError(err)
			}
			continue
		}
		// A killed build leaves its files here.
		if s.inside && !s.replaces {
			s.emptyOut()
		}
		return s, nil
	}
}

func inspectOutput(ctx context.Context, out string) (*stage, error) {
	out = filepath.Clean(out)
	entries, err := os.ReadDir(out)
	if errors.Is(err, fs.ErrNotExist) {
		dir := filepath.Join(filepath.Dir(out), "."+filepath.Base(out)+stageName)
		return &stage{out: out, dir: dir}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("cannot build into %s: %w\nhint: choose another --out", out, err)
	}
	dir := filepath.Join(out, stageName)
	s := &stage{out: out, dir: dir, inside: true}
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name })
	}
	empty := !slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
		return e.Name() != "lost+found" && e.Name() != ".DS_Store"
	})
	usable := empty || has(stageName)
	if has(format.ManifestName) {
		_, err := location.Folder{Path: out}.ReadAnyManifest(ctx)
		var unreadable *fs.PathError
		usable = !errors.Is(err, format.ErrNotManifest) && !errors.As(err, &unreadable)
		s.replaces = true
	}
	if !usable {
		return nil, notReplaceable(out)
	}
	return s, nil
}

func notReplaceable(out string) error {
	return fmt.Errorf("%s is not a dataset and is not empty, so it is never replaced\nhint: choose another --out", out)
}

func (s *stage) occupied() bool   { return s.replaces }
func (s *stage) wait() error      { return nil }
func (s *stage) add(string) error { return nil }

// borrow links the shard, or copies it where no link can be made.
func (s *stage) borrow(from location.Folder, name string, size int64) error {
	target := filepath.Join(s.data, name)
	if disk.IsFile(target) {
		return nil // two shards may be alike
	}
	shard, err := from.OpenShard(s.ctx, name, size)
	if err != nil {
		return err
	}
	defer shard.Close()
	if from.Store == nil {
		if source, err := filepath.EvalSymlinks(from.Join(name)); err == nil && disk.Link(source, target) == nil {
			return nil
		}
	}
	return writeError(disk.CopyFile(s.ctx, target, shard, size))
}

func (s *stage) publish(manifest []byte, files, present []string) error {
	if err := s.checkLock(); err != nil {
		return err
	}
	if err := disk.WriteFile(filepath.Join(s.data, format.ManifestName), manifest); err != nil {
		return writeError(err)
	}
	if !s.inside {
		if err := disk.SyncFolders(s.data, append(files, format.ManifestName)); err != nil {
			return writeError(err)
		}
		return writeError(disk.RenameDurably(s.data, s.out))
	}
	s.moving = true
	if err := s.moveIn(files, present); err != nil {
		return writeError(err)
	}
	s.moving = false
	if s.lock.Held() { // or else the next build may have moved its files in
		prune(s.out, files)
	}
	return nil
}

// moveIn leaves the old dataset whole until its last step, since files are named by their content.
func (s *stage) moveIn(files, present []string) error {
	for _, name := range files {
		if _, there := slices.BinarySearch(present, name); there {
			continue
		}
		target := filepath.Join(s.out, name)
		if err := disk.MakeFolder(filepath.Dir(target)); err != nil {
			return err
		}
		if err := disk.Rename(filepath.Join(s.data, name), target); err != nil {
			return err
		}
	}
	// A manifest names only durable files, so it goes last.
	if err := disk.SyncFolders(s.out, files); err != nil {
		return err
	}
	return disk.RenameDurably(filepath.Join(s.data, format.ManifestName), filepath.Join(s.out, format.ManifestName))
}

// undoMoves removes what a failed publish moved in. If the new manifest is in place but is not
// known to be durable, the old one's files must stay too.
func (s *stage) undoMoves() {
	if !disk.IsFile(filepath.Join(s.data, format.ManifestName)) {
		return
	}
	if !s.replaces {
		s.emptyOut()
	} else if old, err := (location.Folder{Path: s.out}).ReadAnyManifest(s.ctx); err == nil {
		prune(s.out, old.Files())
	}
}

// emptyOut removes all that a build moved into a folder that held no dataset, its empty folders too.
func (s *stage) emptyOut() {
	prune(s.out, nil)
	for _, pattern := range []string{format.TokenizerFolder + "/*", "*"} {
		names, _ := fs.Glob(os.DirFS(s.out), pattern)
		for _, name := range names {
			if format.IsSplitName(path.Base(name)) {
				_ = syscall.Rmdir(filepath.Join(s.out, name))
			}
		}
	}
}

// prune removes files that a build made and that are not in the sorted list keep. The user's own
// files stay. A file that cannot be removed only wastes space, so errors are ignored.
func prune(dir string, keep []string) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return
	}
	defer root.Close()
	shardFiles, _ := fs.Glob(root.FS(), "*/*"+format.ShardSuffix)
	tokenizerFiles, _ := fs.Glob(root.FS(), format.TokenizerFolder+"/*/*")
	for _, name := range slices.Concat(shardFiles, tokenizerFiles) {
		if _, kept := slices.BinarySearch(keep, name); !kept && format.MadeByBuild(name) {
			// Removing a folder fails unless it is now empty.
			for name != "." && root.Remove(name) == nil {
				name = path.Dir(name)
			}
		}
	}
}

func (s *stage) close() error {
	if s.moving && s.lock.Held() {
		s.undoMoves()
	}
	return s.workspace.close()
}
