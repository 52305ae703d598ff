package records

import (
	"bytes"
	"fmt"
)

// What quotes mean in delimited text.
const (
	QuotesCSV       = "csv"
	QuotesBackslash = "backslash"
	QuotesNone      = "none"
)

// quoteSigns is what a file's quotes say about the program that wrote it.
type quoteSigns struct {
	rows     int
	stray    int // quotes that no CSV writer would leave
	needed   int // quoted cells that make sense only as such
	needless int // quoted cells that make sense either way
	commas   int // those of the needless that hold a comma, which Excel quotes even in TSV
	paired   int // quoted cells that may as well be whole rows between two stray quotes
}

// verdict says whether the file quotes its cells, and whether more of it could change that.
func (s *quoteSigns) verdict() (quoted, firm bool) {
	if s.stray+s.needed > 0 {
		return s.needed >= s.stray, true
	}
	return s.needless == s.commas || s.needless >= s.rows, false
}

// undecided reports whether the two readings give different rows, and nothing speaks for either.
func (s *quoteSigns) undecided() bool {
	return s.paired > 0 && s.stray+s.needed == 0
}

// A quoteCutter cuts delimited text between rows. Tab-separated files come
// both quoted, as spreadsheets save them, and with quotes as plain text, so
// unless told it also settles which this one is.
type quoteCutter struct {
	*cutter
	dialect dialect
	width   int
	settled bool
	signs   quoteSigns
	// firstPaired is where in the window the first paired cell opens.
	firstPaired int
}

func (q *quoteCutter) cut(window []byte, last bool) (int, error) {
	whole, _ := q.wholeLines(window, last)
	if q.settled && !q.dialect.quoted {
		return whole, nil
	}
	signs := q.signs
	end := q.wholeRows(window[:whole], last, &signs)
	if q.settled || end == 0 {
		return end, nil
	}
	signs.rows += countFilledLines(window[:end], q.newline, signs.needless > 0)
	if signs.undecided() {
		return 0, fmt.Errorf("the quote on line %d may open a cell that holds line breaks, or be text\n"+
			"hint: pass --quotes csv if pandas or a spreadsheet wrote the file, else --quotes none", q.lineOf(q.firstPaired))
	}
	quoted, firm := signs.verdict()
	if q.signs.needless > 0 && quoted != q.dialect.quoted {
		return 0, fmt.Errorf("the rows before and after line %d disagree on whether quotes enclose cells or are text\n"+
			"hint: pass --quotes csv or --quotes none", q.line)
	}
	q.signs, q.dialect.quoted, q.settled = signs, quoted, firm
	return end, nil
}

// countFilledLines takes the time to leave out blank lines only if asked to be exact.
func countFilledLines(data []byte, newline byte, exact bool) (count int) {
	if !exact {
		return bytes.Count(data, []byte{newline})
	}
	for line := range bytes.SplitSeq(data, []byte{newline}) {
		if !isBlank(line) {
			count++
		}
	}
	return count
}

// wholeRows returns the length of the whole rows in lines, read as quoted. It
// jumps from quote to quote, and must agree with dialect.split.
func (q *quoteCutter) wholeRows(lines []byte, last bool, signs *quoteSigns) int {
	// While in doubt, a quote that stays open this long is taken as text.
	const longestDoubtfulCell = 4 << 20
	for from, rowStart := 0, 0; ; {
		next := bytes.IndexByte(lines[from:], '"')
		if next < 0 {
			return len(lines)
		}
		opener := from + next
		if end := bytes.LastIndexByte(lines[from:opener], q.newline); end >= 0 {
			rowStart = from + end + 1
		}
		if !q.dialect.endsBeforeCell(lines[:opener]) {
			signs.stray++
			from = opener + 1
			continue
		}
		closer, doubled := q.dialect.closingQuote(lines, opener)
		if closer < 0 && !last && (q.settled || len(lines)-opener < longestDoubtfulCell) {
			return rowStart
		}
		if q.dialect.endOfQuotedCell(lines, closer) < 0 {
			signs.stray++
			_, rest := cutLine(lines[opener:], q.newline)
			from = len(lines) - len(rest)
			rowStart = from
			continue
		}
		if !q.settled {
			q.weigh(lines[rowStart:], opener-rowStart, closer-rowStart, doubled, signs)
			if signs.paired > 0 && q.firstPaired == 0 {
				q.firstPaired = opener + 1
			}
		}
		from = closer + 1
	}
}

// weigh files one well-formed quoted cell of the row that text starts with.
func (q *quoteCutter) weigh(text []byte, opener, closer int, doubled bool, signs *quoteSigns) {
	cell := text[opener+1 : closer]
	spansCells := bytes.IndexByte(cell, q.newline) >= 0 || bytes.Contains(cell, q.dialect.delimiter)
	switch {
	case !doubled && !spansCells:
		signs.needless++
		if len(cell) == 0 || bytes.ContainsAny(cell, ",;") {
			signs.commas++
		}
	case doubled || !q.linesAreRows(text, closer):
		signs.needed++
	default:
		var row Record
		q.dialect.split(text, &row)
		indented := bytes.Contains(cell, append([]byte{q.newline}, q.dialect.delimiter...))
		switch {
		case row.Err != nil || len(row.cells) != q.width:
			signs.stray++ // two stray quotes that happen to pair up
		case indented || bytes.Count(row.Raw, []byte(`"`)) == 2*q.width:
			signs.needed++
		default:
			signs.paired++
		}
	}
}

// linesAreRows reports whether each line up to text[end] is a full row by itself.
func (q *quoteCutter) linesAreRows(text []byte, end int) bool {
	for rest := text; len(text)-len(rest) <= end; {
		var line []byte
		line, rest = cutLine(rest, q.newline)
		if !isBlank(line) && bytes.Count(line, q.dialect.delimiter) != q.width-1 {
			return false
		}
	}
	return q.width > 1
}
