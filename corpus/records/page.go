package records

import (
	"bytes"
	"cmp"
	"io"

	"github.com/tokenfeed/tokenfeed/corpus/records/article"
)

// The columns of a page.
const (
	titleColumn = iota
	textColumn
	urlColumn
)

// findPageColumns returns, for each field, its column or -1.
func findPageColumns(fields []Field) ([]int, error) {
	names := []string{titleColumn: "title", textColumn: "text", urlColumn: "url"}
	columns := make([]int, len(fields))
	for i, field := range fields {
		column, rest, _ := findColumn(names, field.Name) // the names are distinct, and no numbers
		if columns[i] = column; len(rest) > 0 {
			columns[i] = -1
		}
		if columns[i] < 0 && !field.Optional {
			return nil, noSuchColumn(field.Name, names)
		}
	}
	return columns, nil
}

// looksLikeHTML tells a page from text where no file name does.
func looksLikeHTML(head []byte) bool {
	start := bytes.ToLower(bytes.TrimSpace(trimMark(head)))
	return bytes.HasPrefix(start, []byte("<!doctype html")) || bytes.HasPrefix(start, []byte("<html"))
}

// openPage reads a file that is one page. It falls to the share that has its start.
func (r *Reader) openPage(content io.Reader, o Options, fields []Field) error {
	columns, err := findPageColumns(fields)
	done := r.source.Continues()
	r.Format, r.next = "HTML", func() (Chunk, error) {
		if done {
			return nil, io.EOF
		}
		done = true
		page, err := io.ReadAll(io.LimitReader(content, article.MaxBytes+1))
		return &pageChunk{page: page, url: r.source.url(), line: 1, options: o, columns: columns}, err
	}
	return err
}

// A pageChunk is one page. Finding its article is slow, and so is left to Scan.
type pageChunk struct {
	page             []byte
	url, contentType string // where known
	err              error  // if the page could not be fetched
	line             int64
	options          Options
	columns          []int
}

func (c *pageChunk) Size() int {
	const treeBytes = 10 // for each of the page's
	return treeBytes * len(c.page)
}

func (c *pageChunk) Scan(record *Record, visit func() bool) error {
	record.reset(len(c.columns), c.line)
	var found article.Article
	if record.Raw, record.Err = []byte(c.url), c.err; c.err == nil {
		found, record.Err = c.extract()
	}
	cells := [...]string{titleColumn: found.Title, textColumn: found.Text, urlColumn: cmp.Or(c.url, found.URL)}
	for i, column := range c.columns {
		switch {
		case column < 0:
			record.Values[i] = Value{}
		case column == urlColumn && cells[column] == "":
			record.Values[i] = Value{Kind: Null}
		default:
			record.Values[i] = Value{Kind: Text, Bytes: []byte(cells[column])}
		}
	}
	visit()
	return nil
}

func (c *pageChunk) extract() (found article.Article, err error) {
	defer catchDamage(&err)
	page := c.page
	switch {
	case len(page) > article.MaxBytes: // and cut short; Extract refuses it
	case c.options.Encoding == "":
		page = article.Decode(page, c.contentType)
	default:
		if page, err = io.ReadAll(c.options.decode(bytes.NewReader(page))); err != nil {
			return found, err
		}
	}
	return article.Extract(page)
}
