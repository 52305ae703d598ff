package write

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/tokenfeed/tokenfeed/internal/disk"
	"github.com/tokenfeed/tokenfeed/remote/store"
	"github.com/tokenfeed/tokenfeed/shards/format"
	"github.com/tokenfeed/tokenfeed/shards/internal/location"
)

// parallelRequests is how many objects are copied or deleted at once.
const parallelRequests = 16

// A bucketStage sends each file to an object store as soon as it is complete, while the next is
// written. A bucket has no locks, so the manifest is put only over the one that was there at the start.
type bucketStage struct {
	*workspace
	ctx      context.Context
	cancel   context.CancelFunc
	folder   *store.Folder
	replaces *string // the version of the manifest that was there
	sent     map[string]bool
	upload   errgroup.Group
	copies   errgroup.Group
}

func newBucketStage(ctx context.Context, folder *store.Folder) (*bucketStage, error) {
	s := &bucketStage{folder: folder, sent: map[string]bool{}}
	if err := s.lockWorkFolder(ctx); err != nil {
		return nil, writeError(err)
	}
	s.ctx, s.cancel = context.WithCancel(ctx)
	s.copies.SetLimit(parallelRequests)
	if err := s.inspect(ctx); err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

// lockWorkFolder takes a folder that is named for the address, so that builds on one machine take
// turns, and each removes what a killed one left.
func (s *bucketStage) lockWorkFolder(ctx context.Context) (err error) {
	name := fmt.Sprintf("tokenfeed-build-%d-%016x", os.Geteuid(), xxh3.HashString(s.folder.String()))
	dir := filepath.Join(os.TempDir(), name)
	for err = disk.ErrLockMoved; errors.Is(err, disk.ErrLockMoved); {
		err = disk.MakePrivateFolder(dir)
		if err == nil {
			s.workspace, err = lockWorkspace(ctx, dir, 0o700, s.folder.String())
		}
	}
	return err
}

func (s *bucketStage) inspect(ctx context.Context) (err error) {
	if s.replaces, err = manifestVersion(ctx, s.folder); err != nil {
		return err
	}
	objects, err := listAfterDeletions(ctx, s.folder)
	if err != nil {
		return fmt.Errorf("cannot build into %s: %w", s.folder, err)
	}
	// A build that failed leaves its files, which do not make the place someone else's.
	usable := !slices.ContainsFunc(objects, func(o store.Object) bool {
		return !format.MadeByBuild(o.Name) && o.Name != format.ManifestName
	})
	if s.replaces != nil {
		data, err := s.folder.ReadAll(ctx, format.ManifestName, format.MaxManifestBytes)
		if err != nil {
			return err
		}
		_, err = format.DecodeManifest(data)
		usable = !errors.Is(err, format.ErrNotManifest)
	}
	if !usable {
		return notReplaceable(s.folder.String())
	}
	return nil
}

// manifestVersion returns nil if there is no manifest.
func manifestVersion(ctx context.Context, folder *store.Folder) (*string, error) {
	manifest, err := folder.Stat(ctx, format.ManifestName)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return &manifest.Version, err
}

// manifestChanged reports whether the manifest may differ from the one that was there at the start.
func (s *bucketStage) manifestChanged() bool {
	now, err := manifestVersion(s.ctx, s.folder)
	return err != nil || (now == nil) != (s.replaces == nil) || now != nil && *now != *s.replaces
}

func (s *bucketStage) occupied() bool { return s.replaces != nil }
func (s *bucketStage) wait() error    { return s.upload.Wait() }

// add first waits for the file before, so that the local disk holds at most one that is complete.
func (s *bucketStage) add(name string) error {
	if err := s.wait(); err != nil {
		return err
	}
	local, again := filepath.Join(s.data, name), s.sent[name] // two shards may be alike
	if again {
		_ = os.Remove(local)
		return nil
	}
	s.sent[name] = true
	s.upload.Go(func() error {
		defer os.Remove(local)
		return s.folder.Upload(s.ctx, name, local)
	})
	return nil
}

func (s *bucketStage) borrow(from location.Folder, name string, size int64) error {
	if s.sent[name] {
		return nil
	}
	s.sent[name] = true
	if from.Store != nil {
		s.copies.Go(func() error {
			object, err := from.Store.Stat(s.ctx, name)
			if err := from.CheckShardOfPart(name, object.Size, size, err); err != nil {
				return err
			}
			return s.folder.Copy(s.ctx, name, from.Store, name)
		})
		return nil
	}
	shard, err := from.OpenShard(s.ctx, name, size)
	if err != nil {
		return err
	}
	if err := errors.Join(shard.Close(), s.wait()); err != nil {
		return err
	}
	s.upload.Go(func() error { return s.folder.Upload(s.ctx, name, from.Join(name)) })
	return nil
}

func (s *bucketStage) publish(manifest []byte, files, _ []string) error {
	if err := errors.Join(s.wait(), s.copies.Wait()); err != nil {
		return err
	}
	// The list comes before the manifest, so that the files of a later build are not in it.
	objects, err := listAfterDeletions(s.ctx, s.folder)
	if err != nil {
		return err
	}
	var stale []string
	found := 0
	for _, object := range objects {
		if _, kept := slices.BinarySearch(files, object.Name); kept {
			found++
		} else if format.MadeByBuild(object.Name) {
			stale = append(stale, object.Name)
		}
	}
	if found < len(files) {
		err = store.ErrChanged
	} else {
		err = s.swap(manifest, stale)
	}
	if errors.Is(err, store.ErrChanged) || errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("another process changed %s during this build, which published nothing\n"+
			"hint: run it again", s.folder)
	}
	return err
}

// swap puts the manifest, and then deletes the stale files. What it leaves only wastes space.
func (s *bucketStage) swap(manifest []byte, stale []string) error {
	if len(stale) == 0 {
		return s.putManifest(manifest)
	}
	notice, err := postNotice(s.ctx, s.folder)
	if err != nil {
		return err
	}
	// If this same manifest is there already, other builds may have started from it before the notice was
	// posted. Deleting is then not safe.
	late := s.manifestChanged() || s.replaces != nil && s.holds(manifest)
	if err := s.putManifest(manifest); err != nil || late {
		notice.withdraw()
		return err
	}
	notice.delete(stale)
	return nil
}

func (s *bucketStage) holds(manifest []byte) bool {
	head := manifest[:min(len(manifest), 100)] // which has the checksum
	return !(location.Folder{Store: s.folder}).ManifestReplaced(s.ctx, head)
}

func (s *bucketStage) putManifest(manifest []byte) error {
	if s.replaces == nil {
		return s.folder.Create(s.ctx, format.ManifestName, manifest)
	}
	return s.folder.Replace(s.ctx, format.ManifestName, manifest, *s.replaces)
}

func deleteObjects(ctx context.Context, folder *store.Folder, names []string) error {
	deletions, ctx := errgroup.WithContext(ctx)
	deletions.SetLimit(parallelRequests)
	for _, name := range names {
		deletions.Go(func() error { return folder.Delete(ctx, name) })
	}
	return deletions.Wait()
}

// close leaves what was sent: a second build of the same data may be about to name those objects.
// The next build that is published there removes them.
func (s *bucketStage) close() error {
	s.cancel()
	_, _ = s.wait(), s.copies.Wait()
	return s.workspace.close()
}
