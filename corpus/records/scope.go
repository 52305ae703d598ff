package records

import (
	"bytes"
	"cmp"
	"slices"
)

// A Scope limits options that were chosen for other files to files like those.
type Scope struct {
	// Formats are the [Reader.Seems] of those files.
	Formats []string
	// Otherwise holds the options for a file of any other format.
	Otherwise Options
}

// choose returns the options that apply to the source, which starts with head.
func (r *Reader) choose(o Options, head []byte) Options {
	r.Seems = cmp.Or(formatOfMagic(head), r.source.format)
	start := bytes.Join(bytes.Fields(trimMark(head)), nil)
	if (r.Seems == "" || r.Seems == PlainText) && (bytes.HasPrefix(start, []byte(`{"`)) || bytes.HasPrefix(start, []byte(`[{`))) {
		r.Seems = JSON
	}
	nameless := r.Seems == ""
	r.Seems = cmp.Or(r.Seems, PlainText)
	if o.Scope == nil {
		return o
	}
	fits := func(format string) bool {
		return format == r.Seems || o.Format == r.Seems || nameless && (format == CSV || format == TSV)
	}
	if slices.ContainsFunc(o.Scope.Formats, fits) {
		r.Notes = append(r.Notes, "read with the --like dataset's options for reading, such as --skip-lines and --delimiter")
		return o
	}
	r.Notes = append(r.Notes, "read without the --like dataset's options for reading, which were for another format")
	r.Seems = ""
	return o.Scope.Otherwise
}
