package corpus

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tokenfeed/tokenfeed/corpus/records"
)

// maxListedBytes keeps every sum of counts within 63 bits.
const maxListedBytes = 1e17

// A listReader gives the entries of one frequency list to sinks, in order.
type listReader[S textSink] struct {
	*textReader[S]
	source *openSource
	sink   S
	// Until the layout is chosen, lines wait in sample.
	layout   *listLayout
	sample   []listLine
	headings map[string]bool
}

type listLine struct {
	text   []byte
	number int64
}

func (r *textReader[S]) readList(ctx context.Context, p *plan) error {
	list := &listReader[S]{textReader: r, sink: r.takeSink(), headings: map[string]bool{}}
	var scratch []byte
	take := func(record *records.Record) error {
		return list.takeLine(listLine{record.Values[0].Bytes, record.Line})
	}
	if r.Counts == "" {
		p.Recipe.Options = records.Options{Format: records.PlainText, SkipLines: r.SkipLines, Encoding: r.Encoding}
	} else {
		p.Text = cmp.Or(p.Text, "word")
		take = func(record *records.Record) error {
			word, err := []byte(nil), record.Err
			if err == nil && record.Values[0].Kind == records.Number && p.text.isBare() {
				word = record.Values[0].Bytes
			} else if err == nil {
				word, err = p.text.render(record.Values, &scratch)
			}
			if err != nil {
				return r.fault(list.source.place(record.Line), err)
			}
			return list.takeEntry(word, record.Values[len(record.Values)-1].Bytes, record.Line)
		}
	}
	if err := p.planFields(); err != nil {
		return err
	}
	if r.Counts != "" {
		p.addField(records.Field{Name: r.Counts})
	}
	// A list is short beside the text that it stands for, so one goroutine scans it.
	stages := &pipeline{plan: p, newWorker: func() func(records.Chunk, *batch) {
		return func(chunk records.Chunk, b *batch) { b.result = chunk }
	}}
	var record records.Record
	err := r.run(ctx, stages, func(b *batch) (err error) {
		list.source = b.source
		if chunk, ok := b.result.(records.Chunk); ok {
			if damage := chunk.Scan(&record, func() bool { err = take(&record); return err == nil }); damage != nil {
				return fmt.Errorf("%s: %w", b.source.Source, damage)
			}
		} else if b.end != nil && len(list.sample) > 0 {
			return list.takeSample()
		}
		return err
	})
	if r.finish != nil {
		r.finish(list.sink)
	}
	r.returnSink(list.sink)
	return err
}

func (l *listReader[S]) takeLine(line listLine) error {
	const sampleLines = 1000
	if len(bytes.Trim(line.text, listSeparators+`"`)) == 0 { // a spreadsheet's empty row
		return nil
	}
	if l.layout == nil {
		if l.sample = append(l.sample, listLine{bytes.Clone(line.text), line.number}); len(l.sample) < sampleLines {
			return nil
		}
		return l.takeSample()
	}
	if entries := runOnEntries(line.text); entries != nil {
		for _, entry := range entries {
			if err := l.takeEntry(entry[0], entry[1], line.number); err != nil {
				return err
			}
		}
		return nil
	}
	word, count, plain := l.layout.cut(line.text)
	if l.layout.countFirst && count == nil && looksNumeric(word) || l.headings[string(line.text)] {
		return nil // uniq -c counts empty lines too, and lists are joined with their headings
	}
	if count == nil || !plain && l.layout.hasOtherCells(word) {
		return l.fault(l.source.place(line.number), fmt.Errorf("%s is not a word and its count, laid out as the other lines are\nhint: mend the line", records.Quote(line.text)))
	}
	return l.takeEntry(word, count, line.number)
}

func (l *listReader[S]) takeSample() (err error) {
	lines := l.sample
	if l.sample = nil; l.Header != nil && *l.Header {
		lines = lines[1:]
	}
	if l.layout, err = chooseListLayout(lines, l.reading().Delimiter); err != nil {
		return fmt.Errorf("%s: %w", l.source.Source, err)
	}
	const mostHeadings = 3
	for i, heading := 0, l.Header == nil; i < len(lines); i++ {
		if heading = heading && i < mostHeadings && l.layout.isHeading(lines[i].text); heading {
			l.headings[string(lines[i].text)] = true
			l.note("%s was taken for a heading: %s", l.source.place(lines[i].number), records.Quote(lines[i].text))
		} else if err := l.takeLine(lines[i]); err != nil {
			return err
		}
	}
	return nil
}

func (l *listReader[S]) takeEntry(word, cell []byte, line int64) error {
	count, ok := parseCount(cell)
	if !ok {
		return l.fault(l.source.place(line), fmt.Errorf("the count %s is not a whole number from 0\nhint: write it in digits, and multiply shares by the size of their corpus", records.Quote(cell)))
	}
	if word = bytes.TrimSpace(word); count == 0 || len(word) == 0 {
		return nil
	}
	if l.listedBytes += float64(count) * float64(len(word)+1); l.listedBytes > maxListedBytes {
		return fmt.Errorf("%s: the counts stand for over %g bytes of text\nhint: divide them all by one number", l.source.place(line), maxListedBytes)
	}
	if err := l.sink.word(word, count); err != nil {
		return l.fault(l.source.place(line), err)
	}
	if l.progress.Examples++; l.sink.full() {
		l.finish(l.sink)
	}
	return nil
}

// parseCount reads 1234, 1,234, 1234.0 and 1.234e3. It refuses 1.000, which may be one or a thousand.
func parseCount(cell []byte) (int64, bool) {
	text := string(bytes.TrimSpace(cell))
	if groups := strings.Split(text, ","); len(groups) > 1 {
		for i, group := range groups {
			if len(group) != 3 && (i > 0 || len(group) > 3 || group == "" || group[0] == '0') {
				return 0, false
			}
		}
		text = strings.Join(groups, "")
	}
	if count, err := strconv.ParseInt(text, 10, 64); err == nil {
		return count, count >= 0
	}
	_, fraction, _ := strings.Cut(text, ".")
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || fraction == "000" || !(value >= 0 && value < 1<<62) || value != float64(int64(value)) {
		return 0, false
	}
	return int64(value), true
}

// listSeparators are in the order of preference.
const listSeparators = "\t,;|: "

// A listLayout says where the lines of a list have their counts.
type listLayout struct {
	separator  string // a space stands for any run of white space
	countFirst bool
}

// chooseListLayout takes the layout that most lines fit.
func chooseListLayout(lines []listLine, delimiter string) (*listLayout, error) {
	separators := strings.Split(listSeparators, "")
	if delimiter != "" {
		separators = []string{delimiter}
	}
	var best *listLayout
	var most, numbered int
	var tied bool
	for _, separator := range separators {
		for _, layout := range []*listLayout{{separator, false}, {separator, true}} {
			var fitting int
			for _, line := range lines {
				if _, count, plain := layout.cut(line.text); plain && looksNumeric(count) || runOnEntries(line.text) != nil {
					fitting++
				}
			}
			if fitting > most {
				best, most, tied = layout, fitting, false
			} else if best != nil && fitting == most && separator == best.separator {
				tied = true
			}
		}
	}
	for _, line := range lines {
		if bytes.ContainsAny(line.text, "0123456789") && runOnEntries(line.text) == nil {
			numbered++
		}
	}
	const hint = "hint: name the columns, as in --text word --counts count, or --no-header --text 2 --counts 3"
	switch {
	case len(lines) == 0:
		return new(listLayout), nil
	case most == 0 || 2*most < numbered:
		return nil, fmt.Errorf("its lines, such as %s, are not just a word and a count\n%s", records.Quote(lines[len(lines)/2].text), hint)
	case tied && numbered > 0:
		return nil, errors.New("both of its columns are numbers, so either may be the counts\n" + hint)
	}
	return best, nil
}

func looksNumeric(cell []byte) bool {
	digits := bytes.TrimLeft(cell, "-+")
	return len(digits) > 0 && digits[0]-'0' < 10 && len(bytes.Trim(digits, "0123456789.,eE+-")) == 0
}

// isHeading is true of a line that has no number where the others have their counts.
func (l *listLayout) isHeading(line []byte) bool {
	word, count, _ := l.cut(line)
	return !looksNumeric(count) && !looksNumeric(word) && runOnEntries(line) == nil
}

// hasOtherCells judges a word that holds the separator. It may be a phrase or a
// comma, but beside a number, it may have taken part of the count, as from "a,1,500".
func (l *listLayout) hasOtherCells(word []byte) bool {
	cells := bytes.Split(word, []byte(l.separator))
	if l.countFirst {
		return l.separator == "\t" || looksNumeric(cells[0])
	}
	return l.separator == "\t" || looksNumeric(cells[len(cells)-1])
}

// cut returns a nil count if the line has no separator. It is plain if it has just two cells.
func (l *listLayout) cut(line []byte) (word, count []byte, plain bool) {
	separator := []byte(l.separator)
	if line = bytes.Trim(line, " "); l.separator == " " {
		line = bytes.Join(bytes.Fields(line), separator)
	}
	for bytes.HasSuffix(line, separator) && (!l.countFirst || bytes.Count(line, separator) > 2 || l.separator == "\t") { // empty cells
		line = line[:len(line)-len(separator)]
	}
	at := bytes.LastIndex(line, separator)
	switch {
	case l.countFirst && bytes.HasPrefix(line, []byte(`"`)):
		at = bytes.Index(line, append([]byte(`"`), separator...)) + 1
	case l.countFirst:
		at = bytes.Index(line, separator)
	case bytes.HasSuffix(line, []byte(`"`)):
		at = bytes.LastIndex(line, append(separator, '"'))
	}
	if at < 0 || !bytes.HasPrefix(line[at:], separator) {
		return line, nil, false
	}
	if word, count = bytes.Trim(line[:at], " "), bytes.Trim(line[at+len(separator):], " "); l.countFirst {
		word, count = count, word
	}
	count, _ = unquoteCell(count)
	word, quoted := unquoteCell(word)
	return word, count, quoted || !bytes.Contains(word, separator)
}

// unquoteCell leaves a cell alone unless CSV's rules could have written it.
func unquoteCell(cell []byte) (_ []byte, quoted bool) {
	if len(cell) < 3 || cell[0] != '"' || cell[len(cell)-1] != '"' {
		return cell, false
	}
	inside := cell[1 : len(cell)-1]
	if bytes.Count(inside, []byte(`"`)) != 2*bytes.Count(inside, []byte(`""`)) {
		return cell, false
	}
	return bytes.ReplaceAll(inside, []byte(`""`), []byte(`"`)), true
}

// runOnEntries reads several words and counts from one line, as in "low 5, lower 2", or returns nil.
func runOnEntries(line []byte) (entries [][2][]byte) {
	if !bytes.Contains(line, []byte(", ")) {
		return nil
	}
	for entry := range bytes.SplitSeq(line, []byte(", ")) {
		cells := bytes.Fields(entry)
		if len(cells) != 2 || !looksNumeric(cells[1]) {
			return nil
		}
		entries = append(entries, [2][]byte(cells))
	}
	return entries
}
