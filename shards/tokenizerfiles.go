package shards

import (
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"github.com/zeebo/xxh3"
)

const tokenizerFolder = "tokenizer"

func (t *Tokenizer) folder() string { return path.Join(tokenizerFolder, t.Hash) }

func hashFiles(files map[string][]byte) string {
	hash := xxh3.New()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(hash, "%s\x00%d\x00", name, len(files[name]))
		_, _ = hash.Write(files[name])
	}
	return fmt.Sprintf("%x", hash.Sum128().Bytes())
}

func writeTokenizer(dir string, t *Tokenizer, files map[string][]byte) error {
	t.Hash, t.Files = hashFiles(files), slices.Sorted(maps.Keys(files))
	folder := filepath.Join(dir, t.folder())
	if err := makeFolder(folder); err != nil {
		return err
	}
	for name, data := range files {
		if err := writeDurably(filepath.Join(folder, name), data); err != nil {
			return err
		}
	}
	return nil
}

// ReadTokenizer returns the checked files of the tokenizer of the dataset in dir, by name.
func ReadTokenizer(ctx context.Context, dir string, t *Tokenizer) (map[string][]byte, error) {
	f, err := findFolder(ctx, dir)
	if err != nil {
		return nil, err
	}
	return f.readTokenizer(ctx, t)
}

func (f folder) readTokenizer(ctx context.Context, t *Tokenizer) (_ map[string][]byte, err error) {
	files := map[string][]byte{}
	for _, name := range t.Files {
		// Clients write these names to disk.
		if name != filepath.Base(name) || !filepath.IsLocal(name) {
			return nil, fmt.Errorf("%s names the tokenizer file %q, which is not a plain name", f.path, name)
		}
		if files[name], err = f.readFile(ctx, path.Join(t.folder(), name), maxManifestBytes); err != nil {
			return nil, fmt.Errorf("the tokenizer of %s cannot be read: %w%s", f.path, err, copyAgain)
		}
	}
	if hashFiles(files) != t.Hash {
		return nil, fmt.Errorf("the files in %s were edited or damaged%s", f.join(t.folder()), copyAgain)
	}
	return files, nil
}

const copyAgain = "\nhint: copy it again, then run \"tokenfeed verify\""
