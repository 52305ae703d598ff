package cache

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/tokenfeed/tokenfeed/internal/disk"
)

// A Kind is what an [Item] holds.
type Kind string

// The kinds of items.
const (
	KindDataset  Kind = "dataset"
	KindBuild    Kind = "build" // a dataset that is still being made
	KindDownload Kind = "download"
	KindList     Kind = "list"
	KindHost     Kind = "host" // another host's downloads and lists
)

// An Item is a file or folder of the cache, which is evicted as a whole.
type Item struct {
	Kind    Kind
	Path    string
	Bytes   int64
	LastUse time.Time
	// InUse is set for folders that are held. A file can be made again, and so may be removed at any time.
	InUse bool
}

// Items lists what the cache holds. On the way, it removes what killed processes have left.
func (c *Folder) Items() []Item {
	items := c.list()
	for i, item := range items {
		if item.Kind == KindHost && item.InUse {
			items[i].Bytes = partBytes(item.Path)
		}
	}
	return items
}

// list is Items, but leaves the parts of hosts at work unmeasured, since they may be many.
func (c *Folder) list() []Item {
	if c.Dir == c.Root {
		return c.itemsIn(c.Root)
	}
	return append(c.itemsIn(c.Root), c.itemsIn(c.Dir)...)
}

func (c *Folder) itemsIn(dir string) (items []Item) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			continue
		}
		item := Item{Path: filepath.Join(dir, entry.Name()), Bytes: bytesOnDisk(info), LastUse: info.ModTime()}
		switch filepath.Ext(item.Path) {
		case ListSuffix:
			item.Kind, item.LastUse = KindList, lastUse(info)
		case MirrorSuffix:
			item.Kind, item.LastUse = KindDownload, lastUse(info)
		case datasetSuffix:
			item.Kind, item.Bytes, item.InUse = KindDataset, folderBytes(item.Path), isHeld(item.Path)
			if item.InUse { // so that it does not look idle as soon as a long run ends
				item.LastUse = markUse(item.Path)
			}
		case partSuffix:
			if item.Path == c.Dir {
				continue
			}
			item.Kind, item.Bytes, item.InUse = KindHost, 0, isHeld(item.Path)
			if !item.InUse {
				item.Bytes = partBytes(item.Path)
			}
		case workSuffix:
			if !isHeld(item.Path) {
				item.removeIfAbandoned()
				continue
			}
			item.Kind, item.Bytes, item.InUse = KindBuild, folderBytes(item.Path), true
		case trashSuffix:
			_ = os.RemoveAll(item.Path) // whoever began to may have been killed
			continue
		default:
			continue
		}
		items = append(items, item)
	}
	return items
}

// removeIfAbandoned is for work that no one holds. Work that has no hold file yet is given a day.
func (i Item) removeIfAbandoned() {
	if hasHoldFile(i.Path) || time.Since(i.LastUse) > 24*time.Hour {
		_ = i.Remove()
	}
}

// ErrInUse says that a folder was not removed, since a process holds it.
var ErrInUse = errors.New("it is in use")

// Remove deletes the item, unless it is in use. A file that is mapped stays readable.
func (i Item) Remove() error {
	if i.Kind == KindList || i.Kind == KindDownload {
		return os.RemoveAll(i.Path)
	}
	file, err := lockHoldFile(i.Path, syscall.LOCK_EX|syscall.LOCK_NB)
	switch {
	case errors.Is(err, fs.ErrNotExist): // another may have removed it, and then built it again
		return discardIfBroken(i.Path)
	case err != nil:
		return ErrInUse
	}
	defer file.Close()
	return discard(i.Path)
}

// MarkRead keeps a list or a mirror from looking idle. It leaves the modification time alone, by which readers
// notice writes.
func MarkRead(path string) { _ = os.Chtimes(path, time.Now(), time.Time{}) }

func lastUse(file fs.FileInfo) time.Time {
	if read := disk.AccessTime(file); read.After(file.ModTime()) {
		return read
	}
	return file.ModTime()
}

func bytesOnDisk(info fs.FileInfo) int64 { return max(info.Sys().(*syscall.Stat_t).Blocks*512, 4096) }

// partBytes goes by blocks, since mirrors are sparse.
func partBytes(dir string) (bytes int64) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			bytes += bytesOnDisk(info)
		}
	}
	return bytes
}

// folderBytes goes by sizes, since a file system may reserve more blocks for a file that is still growing.
func folderBytes(dir string) (bytes int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, _ error) error {
		if entry != nil {
			if info, err := entry.Info(); err == nil {
				bytes += max(info.Size(), 4096)
			}
		}
		return nil
	})
	return bytes
}
