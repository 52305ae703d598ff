package loader

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// decodeOptions reads a JSON object into a struct. Its errors use the words that users type.
func decodeOptions(text string, into any) error {
	if text == "" {
		return nil
	}
	var given map[string]json.RawMessage
	if err := json.Unmarshal([]byte(text), &given); err != nil {
		return fmt.Errorf("options must be a JSON object: %w", err)
	}
	known, offered := optionNames(into)
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(known, name) {
			return fmt.Errorf("unknown option %q\nhint: %sthe options here are %s",
				name, whereItBelongs(name, into), strings.Join(offered, ", "))
		}
	}
	err := json.Unmarshal([]byte(text), into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		name := wrong.Field[strings.LastIndex(wrong.Field, ".")+1:]
		return fmt.Errorf("%s must be %s, not %.80s", name, describeType(wrong.Type), cmp.Or(string(given[name]), wrong.Value))
	}
	return err
}

// plainOptions lacks the methods of [Options], and so has the usual JSON.
type plainOptions Options

// UnmarshalJSON takes for max_length either a number, or an object with one for each text.
func (o *Options) UnmarshalJSON(data []byte) error {
	var given map[string]json.RawMessage
	if err := json.Unmarshal(data, &given); err != nil {
		return err
	}
	if given["max_lengths"] != nil {
		return errors.New("unknown option \"max_lengths\"\nhint: give max_length a length for each text")
	}
	if bytes.HasPrefix(given["max_length"], []byte("{")) {
		var lengths map[string]*int64
		if json.Unmarshal(given["max_length"], &lengths) != nil {
			return fmt.Errorf("max_length must have a whole number for each text, not %.80s", given["max_length"])
		}
		maps.DeleteFunc(lengths, func(_ string, length *int64) bool { return length == nil })
		given["max_lengths"] = json.RawMessage(mustJSON(lengths))
		delete(given, "max_length")
		data = []byte(mustJSON(given))
	}
	return json.Unmarshal(data, (*plainOptions)(o))
}

// MarshalJSON writes max_length as it was given.
func (o Options) MarshalJSON() ([]byte, error) {
	if len(o.MaxLengths) == 0 {
		return json.Marshal(plainOptions(o))
	}
	values := optionValues(plainOptions(o))
	values["max_length"] = values["max_lengths"]
	delete(values, "max_lengths")
	return json.Marshal(values)
}

// optionNames lists the options in a pointer to a struct, and those of them that are for users to give.
func optionNames(options any) (known, offered []string) {
	for _, field := range reflect.VisibleFields(reflect.TypeOf(options).Elem()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			known = append(known, name)
			if field.Tag.Get("flag") != "none" { // those come from a state
				offered = append(offered, name)
			}
		}
	}
	return known, offered
}

// whereItBelongs starts the hint for a loader's option that was given to a dataset, or the reverse.
func whereItBelongs(name string, givenTo any) string {
	var other any
	var hint string
	switch givenTo.(type) {
	case *Options:
		other, hint = new(Schedule), "give it to loader(); "
	case *Schedule:
		other, hint = new(Options), "give it to the Dataset; "
	default:
		return ""
	}
	if _, offered := optionNames(other); !slices.Contains(offered, name) {
		return ""
	}
	return hint
}

func describeType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Bool:
		return "true or false"
	case reflect.String:
		return "a string"
	case reflect.Slice:
		return "a list"
	case reflect.Float64:
		return "a number"
	case reflect.Uint64:
		return "a whole number, 0 or more"
	}
	return "a whole number"
}

// choose gives an option its default, the first choice, or checks it.
func choose(name string, value *string, choices ...string) error {
	if *value == "" {
		*value = choices[0]
	}
	if !slices.Contains(choices, *value) {
		return fmt.Errorf("%s is %q\nhint: choose one of %q", name, *value, choices)
	}
	return nil
}

// within checks an option, if it was given.
func within(name string, value *int64, least, most int64) error {
	if value != nil && (*value < least || *value > most) {
		return fmt.Errorf("%s is %d, and must be from %d to %d", name, *value, least, most)
	}
	return nil
}

// optionValues has, by name, the JSON of each option that a struct does not omit.
func optionValues(options any) (values map[string]json.RawMessage) {
	_ = json.Unmarshal([]byte(mustJSON(options)), &values)
	return values
}

// valueOr reads an option that may be absent.
func valueOr[T any](value *T, absent T) T {
	if value == nil {
		return absent
	}
	return *value
}

func mustJSON(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // only plain structs come here
	}
	return string(data)
}

func ceilDiv[T int | int64](a, b T) T { return (a + b - 1) / b }
