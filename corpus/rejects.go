package corpus

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
)

// A rejectLog lists skipped records as JSON Lines. The file appears with the first.
type rejectLog struct {
	path   string
	count  int64
	first  string
	file   *os.File
	buffer *bufio.Writer
}

// add lists count records that start at a line.
func (r *rejectLog) add(source *openSource, rejected reject, count int64) error {
	problem, _, _ := strings.Cut(rejected.err.Error(), "\n")
	if r.file == nil {
		file, err := os.Create(r.path)
		if err != nil {
			return fmt.Errorf("cannot list the skipped records: %w\nhint: choose another file with --rejects", err)
		}
		r.file, r.buffer, r.first = file, bufio.NewWriter(file), source.place(rejected.line)+": "+problem
	}
	r.count += count
	name := source.Path
	if name == "" {
		name = source.String()
	}
	return json.NewEncoder(r.buffer).Encode(struct {
		File   string `json:"file"`
		Line   int64  `json:"line"`
		Error  string `json:"error"`
		Record string `json:"record,omitempty"`
	}{name, rejected.line, problem, rejected.raw})
}

func (r *rejectLog) close() error {
	if r.file == nil {
		return nil
	}
	file := r.file
	r.file = nil
	return errors.Join(r.buffer.Flush(), file.Close())
}
