package delimited

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/tokenfeed/tokenfeed/corpus/records/internal/cutter"
	"github.com/tokenfeed/tokenfeed/corpus/records/internal/formats/table"
	"github.com/tokenfeed/tokenfeed/corpus/records/internal/input"
	"github.com/tokenfeed/tokenfeed/corpus/records/internal/record"
)

// A shape is how to read a file of delimited text.
type shape struct {
	dialect
	table.Layout
}

// findShape works out the delimiter, the header and the columns. The
// delimiters are those to consider, the likeliest first.
func findShape(c *cutter.Cutter, delimiters []string, o input.Options, fields []record.Field) (*shape, error) {
	samples, rows := make([]sample, len(delimiters)), make([]table.Sample, len(delimiters))
	for i, delimiter := range delimiters {
		samples[i] = takeSample(c, delimiter, o.Quotes)
		rows[i] = samples[i].rows
	}
	if slices.ContainsFunc(samples, func(s sample) bool { return len(s.rows) == 0 }) {
		if !c.Last {
			return nil, errors.New("it starts with too many empty rows to find its columns\n" +
				"hint: remove them, or pass --skip-lines")
		}
		c.Discard(len(c.Window))
		return &shape{samples[0].dialect, table.NoRows(fields)}, nil
	}
	names, err := table.HeaderNames(fields, o.Header, rows...)
	if err != nil {
		return nil, err
	}
	if names != nil {
		return findByNames(samples, fields, names)
	}
	s, err := mostConsistent(samples)
	headed := *o.Header && len(s.rows[0].Cells) > 1
	pastFirst := func(f record.Field) bool { return record.ColumnNumber(f.Name) > 1 }
	if err == nil && len(samples) > 1 && !headed && !slices.ContainsFunc(fields, pastFirst) {
		s, err = forFirstColumn(s, samples[0])
	}
	if err == nil && o.Delimiter == "" {
		err = s.checkNotDoubled(fields)
	}
	if err != nil {
		return nil, err
	}
	if !*o.Header {
		return s.shape(-1, fields)
	}
	return s.shape(s.rows.BelowTitles(), fields)
}

// findByNames takes the delimiter that gives the earliest header.
func findByNames(samples []sample, fields []record.Field, names []string) (*shape, error) {
	best, header := sample{}, table.SampleRows
	for _, s := range samples {
		if at := s.rows.FindHeader(names); at >= 0 && at < header {
			best, header = s, at
		}
	}
	if header < table.SampleRows {
		return best.shape(header, fields)
	}
	s, _ := mostConsistent(samples)
	return nil, fmt.Errorf("%w; name one of those, as in --text NAME; if they are not the names, see --delimiter, --skip-lines and --no-header",
		s.rows.NoHeader(names))
}

// forFirstColumn checks a guessed delimiter when only column 1 is asked for. The file may then have
// a single column, whose commas are punctuation. Cutting at those would shorten each text unnoticed.
func forFirstColumn(guessed, usual sample) (sample, error) {
	isUsual := bytes.Equal(guessed.delimiter, usual.delimiter)
	switch {
	case guessed.delimiter[0] == '\t', isUsual && !guessed.skipSpaces:
		return guessed, nil
	case guessed.skipSpaces && !isUsual:
		return usual, nil
	}
	return guessed, fmt.Errorf("rows such as %s may be one text each, or cells separated by %q\n"+
		"hint: pass --delimiter %[2]q to cut them, or --delimiter tab to keep them whole",
		record.Quote(guessed.rows[0].Raw), guessed.delimiter)
}

// checkNotDoubled refuses to read the gap in a delimiter such as "\t\t" or "|||" as a column. The
// longer delimiter is not simply taken, since a column may really be empty.
func (s *sample) checkNotDoubled(fields []record.Field) error {
	for times := 2; times <= 3; times++ {
		isGap := func(column int) bool { return column%times != 0 }
		fitting := 0
		for _, row := range s.rows {
			fits := len(row.Cells) > times && !isGap(len(row.Cells)-1) && row.Cells[len(row.Cells)-1] != ""
			for column, cell := range row.Cells {
				fits = fits && (cell == "" || !isGap(column))
			}
			if fits {
				fitting++
			}
		}
		for _, field := range fields {
			number := record.ColumnNumber(field.Name)
			if number > 0 && isGap(number-1) && !field.Optional && 10*fitting >= 9*len(s.rows) {
				return fmt.Errorf("cut at %q, column %d is empty, as in the row %s\n"+
					"hint: pass --delimiter %q if that separates cells, or --delimiter %[1]q if the column is empty",
					s.delimiter, number, record.Quote(s.rows[0].Raw), bytes.Repeat(s.delimiter, times))
			}
		}
	}
	return nil
}

// mostConsistent picks the delimiter that gives most rows the same width. A tab wins a tie.
// It returns a sample even with an error.
func mostConsistent(samples []sample) (sample, error) {
	best, _ := Guess(samples, func(s sample) int {
		width, rows := s.rows.Width()
		if width < 2 || 2*rows <= len(s.rows) {
			return 0
		}
		return rows
	})
	tab := slices.IndexFunc(best, func(s sample) bool { return s.delimiter[0] == '\t' })
	switch {
	case len(best) == 0:
		return samples[0], nil
	case tab >= 0:
		return best[tab], nil
	case len(best) == 1:
		return best[0], nil
	}
	return best[0], fmt.Errorf("the cells may be separated by %q or by %q\nhint: pass --delimiter",
		best[0].delimiter, best[len(best)-1].delimiter)
}

// shape finds the fields, given which row is the header, or -1.
func (s *sample) shape(header int, fields []record.Field) (*shape, error) {
	layout, err := s.rows.Layout(header, fields)
	if errors.Is(err, table.ErrTooNarrow) {
		err = fmt.Errorf("%w, cut at %q\nhint: check --delimiter; the first row is %s",
			err, s.delimiter, record.Quote(s.rows[0].Raw))
	}
	return &shape{s.dialect, layout}, err
}
