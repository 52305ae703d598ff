package records

import "bytes"

// What one record of a plain text file is.
const (
	ByLine      = "line"
	ByParagraph = "paragraph"
	ByFile      = "file"
)

func openText(c *cutter, unit string, fields []Field) func() (Chunk, error) {
	cut := c.wholeLines
	switch unit {
	case ByLine:
		c.boundaries = afterEachLine
	case ByParagraph:
		cut, c.boundaries = c.wholeParagraphs, afterBlankLines
	case ByFile:
		cut = func(window []byte, last bool) (int, error) {
			if last {
				return len(window), nil
			}
			return 0, nil
		}
	}
	return func() (Chunk, error) {
		b, err := c.next(cut)
		return &textChunk{block: b, unit: unit, fields: fields}, err
	}
}

// wholeParagraphs cuts after the last blank line.
func (c *cutter) wholeParagraphs(window []byte, last bool) (int, error) {
	if last {
		return len(window), nil
	}
	for end := bytes.LastIndexByte(window, c.newline); end >= 0; {
		before := bytes.LastIndexByte(window[:end], c.newline)
		if isBlank(window[before+1 : end]) {
			return end + 1, nil
		}
		end = before
	}
	return 0, nil
}

type textChunk struct {
	block
	unit   string
	fields []Field
}

func (c *textChunk) Scan(record *Record, visit func() bool) error {
	defer c.release()
	for len(c.data) > 0 {
		record.reset(len(c.fields), c.line)
		text := c.takeLine()
		if c.unit == ByFile {
			text = c.restOfFile(text, record)
		}
		if isBlank(text) {
			if c.unit != ByParagraph {
				record.Blank++
			}
			continue
		}
		if c.unit == ByParagraph {
			text = c.restOfParagraph(text, record)
		}
		record.Raw = text
		for i, field := range c.fields {
			record.Values[i] = Value{}
			if field.Plain {
				record.Values[i] = Value{Kind: Text, Bytes: text}
			}
		}
		if !visit() {
			break
		}
	}
	return nil
}

func (b *block) takeLine() []byte {
	line, rest := cutLine(b.data, b.newline)
	b.data = rest
	b.line++
	return trimMark(line)
}

// restOfParagraph joins lines with LF, whatever the file has.
func (c *textChunk) restOfParagraph(line []byte, record *Record) []byte {
	for ; !isBlank(line); line = c.takeLine() {
		record.bytes = append(append(record.bytes, line...), '\n')
	}
	return record.bytes[:len(record.bytes)-1]
}

// restOfFile joins lines with LF, and keeps a last line end.
func (c *textChunk) restOfFile(line []byte, record *Record) []byte {
	record.bytes = append(record.bytes, line...)
	for c.data != nil { // nil only after a line with no end
		record.bytes = append(append(record.bytes, '\n'), c.takeLine()...)
	}
	return record.bytes
}
