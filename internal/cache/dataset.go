package cache

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/tokenfeed/tokenfeed/internal/disk"
)

const dataName, aboutName = "data", "about.json"

// A Dataset is one that was built into the cache. It is not evicted before Release. Its folder has:
//
//	hold        the file that its users lock
//	about.json  an About
//	data/       the dataset itself
type Dataset struct {
	Dir  string
	hold *hold
}

// About is what is kept of a dataset's build.
type About struct {
	// Sources are the inputs as they were given, without credentials.
	Sources []string `json:"sources"`
	Notes   []string `json:"notes,omitempty"`
}

// ReadAbout describes a dataset or a build, given its [Item.Path] or [Dataset.Dir].
func ReadAbout(dir string) (about About, err error) {
	data, err := os.ReadFile(filepath.Join(dir, aboutName))
	if err == nil {
		err = json.Unmarshal(data, &about)
	}
	return about, err
}

// WriteAbout stores what [ReadAbout] returns.
func (d *Dataset) WriteAbout(about About) error {
	data, _ := json.Marshal(about) // it holds only strings
	return Unusable(disk.WriteFile(filepath.Join(d.Dir, aboutName), data))
}

// Data is the folder of the dataset itself.
func (d *Dataset) Data() string { return filepath.Join(d.Dir, dataName) }

// HoldFile is what another process must lock, shared, to keep the dataset.
func (d *Dataset) HoldFile() string { return filepath.Join(d.Dir, holdName) }

// Release lets the dataset be evicted, once no other process holds it. d may be nil.
func (d *Dataset) Release() {
	if d != nil {
		d.hold.release()
	}
}

// Discard releases and deletes the dataset, whoever else holds it.
func (d *Dataset) Discard() error {
	defer d.Release()
	if !disk.IsAt(d.hold.file, d.HoldFile()) {
		return nil // another has taken its place
	}
	return Unusable(discard(d.Dir))
}

// Bytes measures the dataset.
func (d *Dataset) Bytes() int64 { return folderBytes(d.Dir) }

// DatasetDir is the [Dataset.Dir] of the dataset that a key names.
func (c *Folder) DatasetDir(key string) string { return stemIn(c.Root, key) + datasetSuffix }

// Find holds the dataset that a key names, or returns nil if there is none.
func (c *Folder) Find(key string) (*Dataset, error) { return holdDataset(c.DatasetDir(key)) }

// Hold holds the dataset whose [Dataset.Data] is this path, or returns nil if the path is any other.
func Hold(data string) (*Dataset, error) {
	dir, name := filepath.Split(filepath.Clean(data))
	if name != dataName || !strings.HasSuffix(filepath.Clean(dir), datasetSuffix) {
		return nil, nil
	}
	return holdDataset(dir)
}

func holdDataset(dir string) (*Dataset, error) {
	file, err := lockHoldFile(dir, syscall.LOCK_SH)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, Unusable(err)
	}
	markUse(dir)
	return &Dataset{dir, newHold(file)}, nil
}

// Draft starts a dataset, or the work on a list, under a name of its own. The caller must publish or discard it.
func (c *Folder) Draft() (*Dataset, error) {
	d := &Dataset{Dir: randomName(c.Root, workSuffix)}
	if err := os.Mkdir(d.Dir, 0o700); err != nil {
		return nil, Unusable(err)
	}
	file, err := os.CreateTemp(d.Dir, "")
	if err != nil {
		return nil, Unusable(err)
	}
	// The file is locked before it gets its name, or the draft would look abandoned.
	_ = disk.Flock(file, syscall.LOCK_SH) // where that fails, the lease serves
	d.hold = newHold(file)
	if err := disk.Rename(file.Name(), d.HoldFile()); err != nil {
		d.Release()
		return nil, errors.Join(Unusable(err), os.RemoveAll(d.Dir))
	}
	return d, nil
}

// Publish gives a draft the name of its key. It fails with [fs.ErrExist] if there is such a dataset.
func (c *Folder) Publish(d *Dataset, key string) error {
	dir := c.DatasetDir(key)
	_ = discardIfBroken(dir) // or else the rename fails
	err := disk.Rename(d.Dir, dir)
	if err == nil {
		d.Dir = dir
	}
	return Unusable(err)
}

// Room returns the bound of the cache, and how much of it is taken by datasets in use other than d.
func (c *Folder) Room(d *Dataset) (bound, taken int64) {
	items := c.list()
	for _, item := range items {
		if item.InUse && item.Path != d.Dir {
			taken += item.Bytes
		}
	}
	return c.Bound(items), taken
}
