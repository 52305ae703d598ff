package json

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tokenfeed/tokenfeed/corpus/records/internal/record"
)

// A fieldPath finds one Field in JSON records.
type fieldPath struct {
	record.Field
	path   []string
	number int // of an item, in a record that is a list; 0 if Name is no number
}

func newFieldPaths(fields []record.Field) []fieldPath {
	out := make([]fieldPath, len(fields))
	for i, field := range fields {
		out[i] = fieldPath{Field: field, path: record.SplitPath(field.Name), number: record.ColumnNumber(field.Name)}
	}
	return out
}

// A match is the best member so far. Of equals the last wins, as in Python.
type match struct {
	member record.JSONSpan
	rank   int
}

const (
	rankFoldedStep = 1 + iota
	rankStep
	rankFoldedName
	rankName
)

func (f *fieldPath) rank(key []byte, item int) int {
	switch {
	case f.Whole:
		return 0
	case key == nil && item == f.number, key != nil && string(key) == f.Name:
		return rankName
	case key == nil:
		return 0
	case equalFold(key, f.Name):
		return rankFoldedName
	case len(f.path) == 1:
		return 0
	default:
		return stepRank(key, f.path[0])
	}
}

func stepRank(key []byte, step string) int {
	switch {
	case string(key) == step:
		return rankStep
	case equalFold(key, step):
		return rankFoldedStep
	default:
		return 0
	}
}

func equalFold(key []byte, name string) bool {
	return len(key) == len(name) && bytes.EqualFold(key, []byte(name))
}

// matchMembers finds the fields in the value at text[start], and returns its end. unused may be nil.
func matchMembers(text []byte, start int, fields []fieldPath, found []match, unused *record.ColumnSet) (int, error) {
	item := 0
	clear(found)
	return record.WalkJSON(text, start, 0, func(key []byte, member record.JSONSpan) {
		item++
		read := false
		for i := range fields {
			if rank := fields[i].rank(key, item); rank > 0 && rank >= found[i].rank {
				found[i], read = match{member, rank}, true
			}
		}
		switch {
		case read || unused == nil:
		case key != nil:
			unused.AddKey(key)
		case len(fields) > 0 && fields[0].number > 0: // else the whole list is the value
			unused.AddKey(strconv.AppendInt(nil, int64(item), 10))
		}
	})
}

func notJSON(err error) error {
	return fmt.Errorf("the record is not valid JSON: %w\nhint: mend or remove it", err)
}

var errByColumn = errors.New("is an object of numbered rows, as pandas writes a whole column")

// readRecord fills the record from its Raw text. found is scratch space, with an entry for each field.
// around, if not nil, has the values of fields that the record takes from the objects around it.
func readRecord(
	rec *record.Record, fields []fieldPath, found []match, unused *record.ColumnSet, around []record.JSONSpan,
) {
	text, start := rec.Raw, record.SkipSpace(rec.Raw, 0)
	end, err := matchMembers(text, start, fields, found, unused)
	if rest := record.SkipSpace(text, end); err == nil && rest < len(text) {
		err = record.UnexpectedJSON(text, rest)
	}
	if err != nil {
		rec.Err = notJSON(err)
		return
	}
	for i := range fields {
		field, member := &fields[i], fields[i].follow(found[i])
		if member.Text == nil && around != nil {
			member = around[i]
		}
		// A record that is just a string or a list is itself the value of the Plain field.
		if field.Whole ||
			field.Plain && member.Text == nil && (text[start] == '"' || text[start] == '[' && field.number == 0) {
			member = record.JSONSpan{Text: text[start:end], Escaped: true}
		}
		switch {
		case len(member.Text) > 0 && member.Text[0] == '{' && !field.Optional && keyedByRow(member.Text):
			rec.Err = fmt.Errorf("%q %w\n"+
				`hint: save the frame with to_json(path, orient="records", lines=True)`, field.Name, errByColumn)
			return
		case member.Text != nil:
			rec.Values[i] = member.Value(&rec.Scratch.Bytes)
		case field.Optional || field.Sparse:
			rec.Values[i] = record.Value{}
		default:
			rec.Err = noSuchField(field.Name, text[start:end])
			return
		}
	}
}

// Locate returns where in a record of valid JSON the value is that a field of this name reads, or -1 and -1.
func Locate(rec []byte, name string) (start, end int) {
	field := fieldPath{Field: record.Field{Name: name}, path: []string{name}, number: record.ColumnNumber(name)}
	if strings.ContainsAny(name, ".[]") {
		field.path = record.SplitPath(name)
	}
	var best match
	item := 0
	_, _ = record.WalkJSON(rec, record.SkipSpace(rec, 0), 0, func(key []byte, member record.JSONSpan) {
		item++
		if rank := field.rank(key, item); rank > 0 && rank >= best.rank {
			best = match{member, rank}
		}
	})
	member := field.follow(best)
	if member.Text == nil {
		return -1, -1
	}
	start = cap(rec) - cap(member.Text)
	return start, start + len(member.Text)
}

// follow goes down the rest of the path, if a match is of its first step.
func (f *fieldPath) follow(found match) record.JSONSpan {
	if found.rank > 0 && found.rank <= rankStep {
		return descend(found.member, f.path[1:])
	}
	return found.member
}

// descend follows keys, and list indexes counted from 0.
func descend(span record.JSONSpan, path []string) record.JSONSpan {
	for _, step := range path {
		wanted, item := record.ListIndex(step), 0
		var best match
		_, _ = record.WalkJSON(span.Text, 0, 0, func(key []byte, member record.JSONSpan) { // checked already
			if key == nil && item == wanted {
				best.member = member
			} else if rank := stepRank(key, step); key != nil && rank > 0 && rank >= best.rank {
				best = match{member, rank}
			}
			item++
		})
		span = best.member
	}
	return span
}

func noSuchField(name string, object []byte) error {
	if object[0] != '{' {
		return fmt.Errorf("the record %s has no field %q\n"+
			"hint: records are JSON objects, or lists whose items are numbered from 1",
			record.Quote(object), name)
	}
	var keys []string
	lists := ""
	_, _ = record.WalkJSON(object, 0, 0, func(key []byte, member record.JSONSpan) {
		keys = append(keys, string(key))
		if member.Text[0] == '[' && member.Text[record.SkipSpace(member.Text, 1)] == '{' {
			lists = "; name one of those, or if a list holds the records, name it with --records"
		}
	})
	return fmt.Errorf("the record has no field %q\nhint: its fields are %s%s",
		name, record.QuoteAll(keys), cmp.Or(record.FlagsHint(name, keys), lists))
}
