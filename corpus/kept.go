package corpus

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tokenfeed/tokenfeed/corpus/records"
	"github.com/tokenfeed/tokenfeed/shards"
)

const (
	maxKept = 64
	// Numbers are stored as float64, which holds every whole one up to this.
	maxKeptWhole = 1 << 53

	batchKeys = "input_ids attention_mask token_type_ids labels shift_labels completion_mask example_ids source_ids " +
		"position_ids cu_seq_lens_q cu_seq_lens_k max_length_q max_length_k use_cache"
)

func checkKept(names []string) error {
	if len(names) > maxKept {
		return fmt.Errorf("--keep names %d columns\nhint: the limit is %d", len(names), maxKept)
	}
	for i, name := range names {
		switch {
		case name == "" || slices.Contains(names[:i], name):
			return fmt.Errorf("--keep has %q, which is empty or repeated\nhint: name each column once", name)
		case slices.Contains(strings.Fields(batchKeys), name):
			return fmt.Errorf("--keep %q has the name of a batch key\nhint: rename the column", name)
		}
	}
	return nil
}

// addKept comes last, so that the batch has numbers only for its examples.
func (c *converter) addKept() error {
	b := c.batch
	kept, fractional := b.kept, b.tally.fractional
	for i, field := range c.plan.kept {
		number, whole, err := readKept(&c.record.Values[field])
		if err != nil {
			return c.inField(field, err)
		}
		if kept = append(kept, number); !whole {
			fractional |= 1 << i
		}
	}
	b.kept, b.tally.fractional = kept, fractional
	return nil
}

// readKept goes by the spelling, so that a column of scores stays real where they happen to be whole.
func readKept(value *records.Value) (number float64, whole bool, err error) {
	const hint = "\nhint: --keep takes a column with a number in every record"
	if isAbsent(value) || value.Kind != records.Text && value.Kind != records.Number && value.Kind != records.Bool {
		return 0, false, fmt.Errorf("is %s, not a number"+hint, describe(value))
	}
	text := bytes.TrimSpace(value.Bytes)
	number, ok := parseNumber(text)
	switch {
	case bytes.EqualFold(text, []byte("true")):
		return 1, true, nil
	case bytes.EqualFold(text, []byte("false")):
		return 0, true, nil
	case !ok || math.Abs(number) > math.MaxFloat32:
		return 0, false, fmt.Errorf("is %s, not a whole number or a 32-bit real one"+hint, records.Quote(text))
	case bytes.ContainsAny(text, ".eE"):
		return number, false, nil
	}
	if n, err := strconv.ParseInt(string(text), 10, 64); err != nil || n > maxKeptWhole || n < -maxKeptWhole {
		return 0, false, fmt.Errorf("is %s, and whole numbers are kept only up to 2^53\nhint: keep a smaller number that stands for it, such as the row's", records.Quote(text))
	}
	return number, true, nil
}

func (w *writer) keptColumns() (columns []shards.KeptColumn) {
	for i, name := range w.plan.Keep {
		columns = append(columns, shards.KeptColumn{Name: name, Whole: w.tally.fractional&(1<<i) == 0})
	}
	return columns
}
