package records

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// sampleRows is how far into a file the header and the delimiter are looked for.
const sampleRows = 100

// A table is the shape of a file of delimited text.
type table struct {
	dialect
	header   []byte // the line of names, if there is one
	columns  []int  // for each field, or -1
	minWidth int    // rows have this many cells,
	maxWidth int    // and past this many, only empty ones
	start    int    // of the data, in the first window
	titles   int    // rows above the header
}

type sampleRow struct {
	cells []string
	raw   []byte
	end   int
}

// A sample is the first rows that are not empty, cut by one dialect.
type sample struct {
	dialect
	rows []sampleRow
}

func takeSample(c *cutter, delimiter, quotes string) sample {
	s := sample{dialect: dialect{delimiter: []byte(delimiter), newline: c.newline}}
	// No spreadsheet writes a longer delimiter, so there quotes are text.
	s.quoted = quotes == QuotesCSV || quotes == "" && len([]rune(delimiter)) == 1
	whole, _ := c.wholeLines(c.window, c.last)
	s.read(c.window[:whole])
	first := slices.IndexFunc(s.rows, func(row sampleRow) bool { return len(row.cells) > 1 })
	tight := func(cell string) bool { return !strings.HasPrefix(cell, " ") }
	if s.spaced = first >= 0 && (delimiter == "," || delimiter == ";") && !slices.ContainsFunc(s.rows[first].cells[1:], tight); s.spaced {
		s.read(c.window[:whole])
	}
	return s
}

func (s *sample) read(window []byte) {
	s.rows = nil
	unquoted := s.dialect
	unquoted.quoted = false
	var record Record
	for data := window; len(data) > 0 && len(s.rows) < sampleRows; {
		record.reset(0, 0)
		rest, _ := s.split(data, &record)
		if record.Err != nil {
			rest, _ = unquoted.split(data, &record)
		}
		if data = rest; !allBlank(record.cells) {
			row := sampleRow{raw: record.Raw, end: len(window) - len(rest)}
			for _, cell := range record.cells {
				row.cells = append(row.cells, string(cell))
			}
			s.rows = append(s.rows, row)
		}
	}
}

// width returns the commonest number of cells, and how many rows have it.
func (s *sample) width() (width, rows int) {
	counts := map[int]int{}
	for _, row := range s.rows {
		if counts[len(row.cells)]++; counts[len(row.cells)] > rows {
			width, rows = len(row.cells), counts[len(row.cells)]
		}
	}
	return width, rows
}

func (row *sampleRow) filled() (count int) {
	for _, cell := range row.cells {
		if strings.TrimSpace(cell) != "" {
			count++
		}
	}
	return count
}

// findTable works out the delimiter, the header and the columns. The
// delimiters are those to consider, the likeliest first.
func findTable(c *cutter, delimiters []string, o Options, fields []Field) (*table, error) {
	samples := make([]sample, len(delimiters))
	for i, delimiter := range delimiters {
		samples[i] = takeSample(c, delimiter, o.Quotes)
	}
	if len(samples[0].rows) == 0 {
		return &table{dialect: samples[0].dialect, columns: slices.Repeat([]int{-1}, len(fields))}, nil
	}
	named := slices.IndexFunc(fields, func(f Field) bool { return !f.Optional && listIndex(f.Name) < 0 })
	switch {
	case named >= 0 && o.Header != nil && !*o.Header:
		return nil, fmt.Errorf("with --no-header there is no column named %q\nhint: give column numbers, such as --text 1", fields[named].Name)
	case named >= 0:
		return findNamedTable(samples, fields, fields[named].Name)
	case o.Header == nil:
		return nil, fmt.Errorf("columns are given by number, so the first row, %s, may be names or data\nhint: pass --header or --no-header",
			Quote(samples[0].rows[0].raw))
	}
	s, err := steadiest(samples)
	if err != nil {
		return nil, err
	}
	if !*o.Header {
		return s.table(-1, fields)
	}
	width, _ := s.width()
	isTitle := func(row sampleRow) bool { return width > 1 && row.filled() == 1 && row.cells[0] != "" }
	return s.table(max(slices.IndexFunc(s.rows, func(row sampleRow) bool { return !isTitle(row) }), 0), fields)
}

// findNamedTable takes as the header the first row that has every name. Only
// sparser rows, such as a title, may be above it; else a cell of data could pass for a name.
func findNamedTable(samples []sample, fields []Field, name string) (*table, error) {
	fullest := make([]int, len(samples))
	for row := range sampleRows {
		for i, s := range samples {
			if row >= len(s.rows) {
				continue
			}
			absent := func(f Field) bool {
				column, err := findName(s.rows[row].cells, f.Name)
				return !f.Optional && listIndex(f.Name) < 0 && column < 0 && err == nil
			}
			filled := s.rows[row].filled()
			if filled > fullest[i] && !slices.ContainsFunc(fields, absent) {
				return s.table(row, fields)
			}
			fullest[i] = max(fullest[i], filled)
		}
	}
	s, _ := steadiest(samples)
	width, _ := s.width()
	names := s.rows[slices.IndexFunc(s.rows, func(row sampleRow) bool { return len(row.cells) == width })].cells
	for _, field := range fields {
		if column, _ := findName(names, field.Name); column < 0 && !field.Optional && listIndex(field.Name) < 0 {
			name = field.Name
			break
		}
	}
	return nil, fmt.Errorf("%w; if those are not the names, see --delimiter, --skip-lines and --no-header", noSuchColumn(name, names))
}

// steadiest picks the delimiter that gives most rows one width. It returns a sample even with an error.
func steadiest(samples []sample) (sample, error) {
	best, most := samples[0], 0
	var err error
	for _, s := range samples {
		width, rows := s.width()
		switch {
		case width < 2 || 2*rows <= len(s.rows) || rows < most:
		case rows > most || s.delimiter[0] == '\t':
			best, most, err = s, rows, nil
		case best.delimiter[0] != '\t':
			err = fmt.Errorf("the cells may be separated by %q or by %q\nhint: pass --delimiter", best.delimiter, s.delimiter)
		}
	}
	return best, err
}

// table finds the fields, given which row is the header, or -1.
func (s *sample) table(header int, fields []Field) (*table, error) {
	t := &table{dialect: s.dialect, columns: make([]int, len(fields))}
	var names []string
	if header < 0 {
		t.minWidth, _ = s.width()
		t.maxWidth = t.minWidth
	} else {
		row := s.rows[header]
		names, t.header, t.start, t.titles = row.cells, bytes.Clone(row.raw), row.end, header
		t.minWidth, t.maxWidth = len(names), len(names)
		for strings.TrimSpace(names[t.minWidth-1]) == "" {
			t.minWidth--
		}
	}
	for i, field := range fields {
		column, err := findName(names, field.Name)
		number := listIndex(field.Name)
		switch {
		case err != nil:
			return nil, err
		case number == 0:
			return nil, errors.New("there is no column 0\nhint: columns are numbered from 1")
		case number > 0 && column >= 0 && column != number-1:
			return nil, fmt.Errorf("%q is both the name of column %d and the number of another\n"+
				"hint: pass --skip-lines 1 --no-header, and number the columns from 1", field.Name, column+1)
		case number > 0 && number <= t.maxWidth:
			column = number - 1
		case column < 0 && !field.Optional:
			return nil, fmt.Errorf("there is no column %s: cut at %q, the rows have %d\nhint: check --delimiter; the first row is %s",
				field.Name, s.delimiter, t.maxWidth, Quote(s.rows[0].raw))
		}
		t.columns[i] = column
		t.minWidth = max(t.minWidth, column+1)
	}
	return t, nil
}
