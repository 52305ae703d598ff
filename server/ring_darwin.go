package server

import (
	"errors"
	"os"
)

// newSharedFile fails: macOS cannot open another process's unnamed memory.
func newSharedFile(int64) (*os.File, error) { return nil, errors.ErrUnsupported }
