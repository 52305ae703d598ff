package xlsx

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tokenfeed/tokenfeed/corpus/records/internal/formats/table"
	"github.com/tokenfeed/tokenfeed/corpus/records/internal/input"
	"github.com/tokenfeed/tokenfeed/corpus/records/internal/record"
	"github.com/tokenfeed/tokenfeed/corpus/records/internal/source"
)

// A sheet is open, and its first rows have been read.
type sheet struct {
	sheetReader
	name   string
	part   string
	first  *grid
	sample table.Sample
	ended  bool
	latest *grid // that has rows
}

func (w *workbook) openSheet(entry sheetEntry, f *input.File) (*sheet, error) {
	stream, err := w.open(entry.part)
	if err != nil {
		return nil, err
	}
	rows := sheetReader{xmlStream: stream, book: w}
	s := &sheet{sheetReader: rows, name: entry.Name, part: entry.part, first: new(grid)}
	width := 0
	err = s.fill(s.first, func() bool {
		if s.number <= int64(f.Options.SkipLines) {
			*s.first = grid{}
		}
		return len(s.first.rows) >= table.SampleRows || s.first.Size() >= 4<<20
	})
	for _, c := range s.first.cells {
		width = max(width, c.column+1)
	}
	previous := int64(f.Options.SkipLines)
	for at, r := range s.first.rows {
		texts, _ := s.first.spread(at, width, nil, nil)
		if table.AllBlank(texts) {
			continue
		}
		sampled := table.Row{Raw: joined(nil, texts), End: at + 1, AfterBlank: r.number > previous+1}
		for _, text := range texts {
			sampled.Cells = append(sampled.Cells, string(text))
		}
		s.sample, previous = append(s.sample, sampled), r.number
	}
	return s, err
}

// fill reads rows until the grid is full or the sheet ends.
func (s *sheet) fill(g *grid, full func() bool) error {
	for {
		err := s.readRow(g)
		if len(g.rows) > 0 {
			s.latest = g
		}
		s.ended = source.IsEnd(err)
		if err != nil && !s.ended {
			return err
		}
		if full() || s.ended {
			return nil
		}
	}
}

func (s *sheet) hasColumns(f *input.File) bool {
	names, _ := table.HeaderNames(f.Fields, f.Options.Header, s.sample)
	if names != nil {
		return s.sample.FindHeader(names) >= 0
	}
	_, err := s.findLayout(f)
	return !errors.Is(err, table.ErrTooNarrow)
}

func (s *sheet) findLayout(f *input.File) (table.Layout, error) {
	if len(s.sample) == 0 && s.ended {
		return table.NoRows(f.Fields), nil
	} else if len(s.sample) == 0 {
		return table.Layout{}, errors.New("it starts with too many rows that have no values to find its columns\n" +
			"hint: if they hold formulas, open the workbook and save it; else pass --skip-lines")
	}
	names, err := table.HeaderNames(f.Fields, f.Options.Header, s.sample)
	header := -1
	switch {
	case err != nil:
		return table.Layout{}, err
	case names != nil:
		if header = s.sample.FindHeader(names); header < 0 {
			return table.Layout{}, fmt.Errorf(
				"%w; name one of those, as in --text NAME; if they are not the names, see --sheet, --skip-lines and --no-header", s.sample.NoHeader(names))
		}
	case *f.Options.Header:
		header = s.sample.BelowTitles()
	}
	layout, err := s.sample.Layout(header, f.Fields)
	if errors.Is(err, table.ErrTooNarrow) {
		err = fmt.Errorf("%w\nhint: column A is 1; the first row is %s", err, record.Quote(s.sample[0].Raw))
	}
	return layout, err
}

func (s *sheet) noteTotals(f *input.File, layout *table.Layout) {
	if g := s.latest; g != nil && len(g.rows) > 0 && f.Source.Span().ReachesEnd() {
		texts, _ := g.spread(len(g.rows)-1, 0, nil, nil)
		first := max(slices.IndexFunc(texts, func(text []byte) bool { return len(text) > 0 }), 0)
		layout.NoteTotals(&f.Info, joined(nil, texts), texts[first])
	}
}
