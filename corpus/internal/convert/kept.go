package convert

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/tokenfeed/tokenfeed/corpus/internal/parse"
	"github.com/tokenfeed/tokenfeed/corpus/internal/pipeline"
	"github.com/tokenfeed/tokenfeed/corpus/records"
	"github.com/tokenfeed/tokenfeed/loader"
	"github.com/tokenfeed/tokenfeed/shards/format"
)

func checkKept(task string, names []string) error {
	if len(names) > format.MaxKept {
		return fmt.Errorf("--keep names %d columns\nhint: the limit is %d", len(names), format.MaxKept)
	}
	for i, name := range names {
		switch {
		case name == "" || slices.Contains(names[:i], name):
			return fmt.Errorf("--keep has %q, which is empty or repeated\nhint: name each column once", name)
		case loader.MayBeKey(task, name):
			return fmt.Errorf("--keep %q has the name of a batch key\nhint: rename the column", name)
		}
	}
	return nil
}

// addKept adds the record's kept cells. Nothing may fail after it, as dropUnfinished does not remove them.
func (c *converter) addKept() error {
	b := c.batch
	cells, kinds := b.Kept, b.Tally.KeptKinds
	for i, field := range c.schema.kept {
		value := &c.record.Values[field]
		if err := checkCell(c.schema.Keep[i], value); err != nil {
			return err
		}
		cell := readCell(value, b.Source, &kinds, 1<<i)
		if cell.HasText {
			b.KeptText = append(b.KeptText, cell.Text...)
			cell.Text = b.KeptText[len(b.KeptText)-len(cell.Text):] // growing the buffer leaves it intact
		}
		cells = append(cells, cell)
	}
	b.Kept, b.Tally.KeptKinds = cells, kinds
	return nil
}

func checkCell(name string, value *records.Value) error {
	switch {
	case value.Kind == records.List || value.Kind == records.Ints || value.Kind == records.Object:
		return fmt.Errorf("%q is %s\nhint: --keep takes text, numbers, true and false; "+
			"name one member or item, as in meta.source or scores.0", name, value.Kind)
	case len(value.Bytes) > format.MaxCellBytes:
		return fmt.Errorf("%q is over the limit of %d MiB for a kept value\nhint: keep an id in its place",
			name, format.MaxCellBytes>>20)
	case value.Kind == records.Text && !utf8.Valid(value.Bytes):
		return parse.NotUTF8(name, value.Bytes)
	}
	return nil
}

// readCell reads a value before its column's type is known. So the cell has its number, if any, and also its text
// unless the number gives that back. The cell aliases the value. What kind it is goes to the column's bit in k.
func readCell(value *records.Value, source *pipeline.Source, k *KeptKinds, bit uint64) format.Cell {
	if value.Kind != records.Missing {
		k.Present |= bit
	}
	text, isText := bytes.TrimSpace(value.Bytes), value.Kind == records.Text
	if parse.IsAbsent(value) || len(text) == 0 && !source.Typed {
		k.Gaps |= bit
		return format.MissingCell()
	}
	cell, spelled := format.TextCell(value.Bytes), true
	switch {
	case bytes.EqualFold(text, []byte("true")):
		cell.Number, k.Boolean = 1, k.Boolean|bit
	case bytes.EqualFold(text, []byte("false")):
		cell.Number, k.Boolean = 0, k.Boolean|bit
	case meansMissing(text):
		k.Gaps, k.Placeholder = k.Gaps|bit, k.Placeholder|bit
		return cell
	default:
		number, ok := readNumber(text, source.DecimalComma, k, bit)
		if !ok || number.Low > 0 && looksLikeCode(text) {
			k.Text |= bit
			return cell
		}
		// A long integer has no room for a text, since its code holds its last bits. That loses only space around it.
		spelled = isText && number.Low == 0 && !isSpelledAsUsual(&number, value.Bytes)
		cell.Number, cell.Low = number.Number, number.Low
		k.seeNumber(&cell, bit)
	}
	if isText && (source.Typed || looksLikeCode(text)) {
		k.Numeral |= bit
	}
	if !spelled {
		cell.HasText, cell.Text = false, nil
	}
	return cell
}

// isSpelledAsUsual reports whether text is how the cell would be written anyway.
func isSpelledAsUsual(number *format.Cell, text []byte) bool {
	// Formatting is slow. Up to 15 digits with no needless zero always come back from a float64.
	digits := bytes.TrimPrefix(text, []byte("-"))
	plain := len(digits) <= 15 && (digits[0]-'1' <= 8 || bytes.HasPrefix(digits, []byte("0.")))
	for i := 0; plain && i < len(digits); i++ {
		plain = digits[i]-'0' <= 9 || digits[i] == '.' && digits[len(digits)-1]-'1' <= 8
	}
	var usual [32]byte
	return plain && math.Abs(number.Number) >= 1e-4 || bytes.Equal(number.AppendText(usual[:0]), text)
}

// SeeCell takes in a cell of a table.
func (k *KeptKinds) SeeCell(column int, text []byte) {
	readCell(&records.Value{Kind: records.Text, Bytes: text}, &pipeline.Source{}, k, 1<<column)
}

// meansMissing knows what pandas, R, spreadsheets and databases write for a missing number.
func meansMissing(text []byte) bool {
	switch string(text) {
	case "", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "-nan", "NULL", "null", "None", `\N`:
		return true
	}
	return false
}

// looksLikeCode reports whether a number has a start that would be lost: 007, or a telephone number's plus.
func looksLikeCode(number []byte) bool {
	const shortestTelephone = len("+1234567")
	digits := bytes.TrimLeft(number, "+-")
	return len(digits) > 1 && digits[0] == '0' && digits[1]-'0' <= 9 ||
		len(number) >= shortestTelephone && number[0] == '+' && !bytes.ContainsAny(number, ".,eE")
}

// readNumber refuses an integer past int64, whose digits a float64 would lose.
func readNumber(text []byte, decimalComma bool, k *KeptKinds, bit uint64) (cell format.Cell, ok bool) {
	var scratch [32]byte
	pointed := text
	if decimalComma && parse.HasDecimalComma(text) {
		pointed = parse.AppendWithPoint(scratch[:0], text)
	}
	if cell.Number, ok = parse.Number(pointed); !ok {
		return readInfinity(text)
	}
	if !bytes.ContainsAny(pointed, ".eE") {
		if math.Abs(cell.Number) < format.MaxExact {
			return cell, true
		}
		n, err := strconv.ParseInt(string(text), 10, 64)
		return format.IntegerCell(n), err == nil
	}
	if math.Abs(cell.Number) > format.MaxExact || cell.Number != math.Trunc(cell.Number) {
		k.Real |= bit
	}
	k.Pointed |= bit
	if decimalComma {
		k.seeMark(text, bit)
	}
	return cell, true
}

func readInfinity(text []byte) (format.Cell, bool) {
	switch string(text) {
	case "inf", "Inf", "Infinity":
		return format.Cell{Number: math.Inf(1)}, true
	case "-inf", "-Inf", "-Infinity":
		return format.Cell{Number: math.Inf(-1)}, true
	}
	return format.Cell{}, false
}
