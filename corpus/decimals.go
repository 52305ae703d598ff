package corpus

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/tokenfeed/tokenfeed/corpus/records"
)

// decimalMarks is how one file's labels use commas and points, either of which may separate thousands.
type decimalMarks struct{ comma, point markUse }

type markUse struct {
	decimal bool // a label such as 2,5 can mean only that
	// The first label such as 1,200.
	doubtful string
	line     int64
}

func (m *decimalMarks) observe(text []byte, line int64) {
	digits := bytes.TrimLeft(text, "+-")
	at := 0
	for at < len(digits) && digits[at]-'0' <= 9 {
		at++
	}
	if at == len(digits) || digits[at] != ',' && digits[at] != '.' {
		return
	}
	use := &m.point
	if digits[at] == ',' {
		use = &m.comma
	}
	if at == 0 || at > 3 || digits[0] == '0' || len(digits) != at+len(",000") {
		use.decimal = true
	} else if use.doubtful == "" {
		use.doubtful, use.line = string(text), line
	}
}

func (u *markUse) add(later markUse) {
	u.decimal, u.doubtful, u.line = u.decimal || later.decimal, cmp.Or(u.doubtful, later.doubtful), cmp.Or(u.line, later.line)
}

func (u *markUse) seen() bool { return u.decimal || u.doubtful != "" }

// checkDecimals takes in a batch's marks, and judges them at the end of their file.
func (w *writer) checkDecimals(b *batch) error {
	m := &w.labels.marks
	m.comma.add(b.marks.comma)
	m.point.add(b.marks.point)
	if b.end == nil {
		return nil
	}
	comma, point := m.comma, m.point
	*m = decimalMarks{}
	refuse := func(use markUse, more string) error {
		return fmt.Errorf("%s: the label %s may be a decimal, or have a thousands separator\n"+
			"hint: write the labels with decimal points and no separators%s", b.source.place(use.line), records.Quote(use.doubtful), more)
	}
	switch {
	case comma.doubtful != "" && (point.seen() || !comma.decimal && !b.source.decimalComma):
		return refuse(comma, "")
	case point.doubtful != "" && comma.seen():
		return refuse(point, "")
	case point.doubtful != "" && !point.decimal && w.plan.LabelType == "":
		return refuse(point, "; if they are so, pass --label-type float")
	case comma.seen():
		b.end.notes = append(b.end.notes, "commas in the labels were read as decimal points")
	}
	return nil
}
