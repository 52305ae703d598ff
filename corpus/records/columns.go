package records

import (
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"strings"
)

// findName returns the index of the column with this name, or -1. Letter case
// and spaces around a name count only where they tell columns apart.
func findName(names []string, name string) (int, error) {
	loosely := func(a, b string) bool { return strings.EqualFold(strings.TrimSpace(a), strings.TrimSpace(b)) }
	for _, equal := range []func(a, b string) bool{func(a, b string) bool { return a == b }, loosely} {
		found := -1
		for i, candidate := range names {
			if !equal(candidate, name) {
				continue
			}
			if found >= 0 {
				return -1, fmt.Errorf("columns %d and %d are both named %q\nhint: give the column's number instead", found+1, i+1, name)
			}
			found = i
		}
		if found >= 0 {
			return found, nil
		}
	}
	return -1, nil
}

// findColumn resolves a field against a schema's top level: by name, by number,
// or by the first step of a path, whose rest it returns. The column is -1 if absent.
func findColumn(names []string, name string) (column int, rest []string, err error) {
	column, err = findName(names, name)
	number := columnNumber(name)
	switch numbered := number > 0 && number <= len(names); {
	case numbered && column >= 0 && column != number-1:
		return -1, nil, nameIsNumber(name, column, "give the columns names that are not numbers")
	case column >= 0 || err != nil:
		return column, nil, err
	case numbered:
		return number - 1, nil, nil
	}
	path := splitPath(name)
	column, err = findName(names, path[0])
	return column, path[1:], err
}

func nameIsNumber(name string, column int, hint string) error {
	return fmt.Errorf("%q is both the name of column %d and the number of another\nhint: %s", name, column+1, hint)
}

func noSuchColumn(name string, names []string) error {
	return fmt.Errorf("there is no column %q\nhint: the columns, numbered from 1, are %s", name, QuoteAll(names))
}

// QuoteAll lists the first few of users' names for a message.
func QuoteAll(names []string) string {
	const limit = 20
	if len(names) == 0 {
		return "none"
	}
	quoted := make([]string, min(len(names), limit))
	for i := range quoted {
		quoted[i] = Quote(names[i])
	}
	if len(names) > limit {
		return fmt.Sprintf("%s and %d more", strings.Join(quoted, ", "), len(names)-limit)
	}
	return strings.Join(quoted, ", ")
}

// classNames finds a column's ClassLabel in the features that Hugging Face
// datasets stores with a schema. The path holds the names of nested columns.
func classNames(metadata string, path []string) []string {
	var stored struct{ Info struct{ Features any } }
	if json.Unmarshal([]byte(metadata), &stored) != nil {
		return nil
	}
	feature, _ := stored.Info.Features.(map[string]any)
	for _, name := range path {
		feature = itemFeature(feature[name])
	}
	if feature["_type"] != "ClassLabel" {
		return nil
	}
	list, _ := feature["names"].([]any)
	names := make([]string, len(list))
	for i, name := range list {
		names[i] = fmt.Sprint(name)
	}
	return names
}

// itemFeature looks through the ways in which features spell a list.
func itemFeature(feature any) map[string]any {
	if list, ok := feature.([]any); ok && len(list) == 1 {
		return itemFeature(list[0])
	}
	object, _ := feature.(map[string]any)
	if _, typed := object["_type"].(string); typed && object["feature"] != nil {
		return itemFeature(object["feature"])
	}
	return object
}

// guarded opens a file with a library, under catchDamage.
func guarded[T any](open func() (T, error)) (opened T, err error) {
	defer catchDamage(&err)
	return open()
}

// catchDamage turns a panic into an error. The Parquet and Arrow libraries
// trust the offsets in a file, and so panic on some damaged ones.
func catchDamage(err *error) {
	switch cause := recover().(type) {
	case nil:
	case runtime.Error:
		*err = errors.New("one of its offsets or sizes is out of range")
	default:
		*err = fmt.Errorf("%v", cause)
	}
}
