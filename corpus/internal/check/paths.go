package check

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/tokenfeed/tokenfeed/corpus"
	"github.com/tokenfeed/tokenfeed/corpus/records"
	"github.com/tokenfeed/tokenfeed/internal/disk"
)

// SameFile reports whether two paths lead to one existing file.
func SameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

// SamePath reports whether two paths name one file, which need not exist.
func SamePath(a, b string) bool {
	first, _ := filepath.Abs(a)
	second, _ := filepath.Abs(b)
	return b != "" && (first == second || SameFile(a, b))
}

// IsNoInput refuses an output file that is also one of the sources.
func IsNoInput(flag, path string, sources []records.Source) error {
	target, _ := os.Stat(path)
	if target == nil || !target.Mode().IsRegular() {
		return nil
	}
	for _, source := range sources {
		info, err := os.Stat(source.File())
		if file, ok := source.Stream.(*os.File); ok {
			info, err = file.Stat()
		}
		if err == nil && os.SameFile(info, target) {
			return fmt.Errorf("%s %q would replace an input\nhint: choose a file outside the inputs", flag, path)
		}
	}
	return nil
}

// RejectsPath refuses a list of skipped records that would replace one of the sources.
func RejectsPath(o *corpus.Options, path string, sources []records.Source) error {
	isList := func(s records.Source) bool { return SameFile(s.File(), path) }
	if o.OnError != corpus.SkipOnError {
		return nil
	}
	return cmp.Or(Refuse(slices.ContainsFunc(sources, isList),
		fmt.Sprintf("the list of skipped records would replace the input %q", path),
		"choose another file with --rejects"), ListPath(o, "--rejects", o.Rejects))
}

// listLine matches the start of a list of skipped records or of dropped documents.
var listLine = regexp.MustCompile(`^\{("file":".*","line":\d+,"error"|"line":\d+,"file":".*","split"):"`)

// ListPath refuses to write a list over a file that holds anything but an earlier list, unless o says to overwrite.
func ListPath(o *corpus.Options, flag, path string) error {
	if o.Overwrite || !disk.IsFile(path) {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil // writing it will say what is wrong
	}
	defer file.Close()
	var start []byte
	content, err := records.Streamed(file, path).Open(nil) // it may be compressed
	if err == nil {
		defer content.Close()
		start, _ = content.Content.ReadSlice('\n')
	}
	return Refuse(err != nil || len(start) > 0 && !listLine.Match(start),
		fmt.Sprintf("%s %q would replace a file that is no such list", flag, path), "choose another file, or delete that one")
}

// Exists reports whether there is a file or folder at the path.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
