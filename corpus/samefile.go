package corpus

import (
	"fmt"
	"os"
	"path/filepath"
)

func sameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

func samePath(a, b string) bool {
	first, _ := filepath.Abs(a)
	second, _ := filepath.Abs(b)
	return b != "" && (first == second || sameFile(a, b))
}

func (p *plan) checkIsNoInput(flag, path string) error {
	target, _ := os.Stat(path)
	if target == nil || !target.Mode().IsRegular() {
		return nil
	}
	for _, source := range p.sources {
		info, err := os.Stat(source.Path)
		if file, ok := source.Stream.(*os.File); ok {
			info, err = file.Stat()
		}
		if err == nil && os.SameFile(info, target) {
			return fmt.Errorf("%s %q would replace an input\nhint: choose a file outside the inputs", flag, path)
		}
	}
	return nil
}
