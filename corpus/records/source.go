package records

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
)

// A Source is one file or stream.
type Source struct {
	// Path may be an address, which then holds no credentials and no query.
	Path string
	// Size is in stored bytes, and 0 where it is not known. In a share, it is the share's.
	Size int64
	// Stream is read in place of a file.
	Stream io.Reader
	// Split is the source's own name for its split, where it has one.
	Split string
	// Index is, in a share, the source's place among those that were divided.
	Index int

	name     string
	format   string
	regular  bool
	modified int64 // in nanoseconds, when a local file was found
	remote   *remoteFile
	fetcher  *fetcher // for the pages, if it is a list of URLs
	span     *span    // nil for the whole file
}

// String names the source for a message.
func (s Source) String() string {
	if s.name != "" {
		return s.name
	}
	return fmt.Sprintf("%q", s.Path)
}

func (s Source) describe(err error) error {
	if failure, ok := errors.AsType[unreachable](err); ok {
		return failure
	}
	return fmt.Errorf("%s: %w", s, err)
}

// Repeatable reports whether the source can be read twice.
func (s Source) Repeatable() bool { return s.regular }

// Streamed returns a source that reads a stream, such as standard input.
func Streamed(stream io.Reader, name string) Source { return Source{Stream: stream, name: name} }

func fileSource(path string, info fs.FileInfo) Source {
	return Source{Path: path, Size: info.Size(), format: formatOfName(path), regular: info.Mode().IsRegular(), modified: info.ModTime().UnixNano()}
}
