package records

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestNestedRecords(t *testing.T) {
	const list = `[{"text":"a"},{"text":"b"}]`
	const squad = `{"data":[{"title":"T","paragraphs":[{"qas":[{"q":"a","answers":[{"text":"x"}]},` +
		`{"q":"b","answers":[{"text":"y"}]}],"context":"C"}]},{"title":"U","paragraphs":[]}]}`
	ab, at := []string{"a", "b"}, func(path string) Options { return Options{Records: path} }
	cases := []readCase{
		{name: "one list fits", content: `{"version":1,"tags":["x"],"links":[{"to":"]"}],"data":` + list + `,"next":null}`, want: ab},
		{name: "deep and indented", content: "{\"a\": {\n \"b\": {\"Items\":\n" + list + "}}\n}\n", want: ab},
		{name: "two fit", content: `{"train":` + list + `,"test":` + list + `}`, fails: `"train", "test"`},
		{name: "one is chosen", content: `{"train":[{"text":"x"}],"Test":` + list + `}`, options: at("test"), want: ab},
		{name: "the document is the record", content: `{"segments":` + list + `,"text":"c"}`, want: []string{"c"}},
		{name: "it or its items", content: `{"text":"About","data":` + list + `}`, fails: `--records "data" to read the items, or --format jsonl`},
		{name: "it, as told", content: `{"text":"c","data":` + list + `}`, options: Options{Format: JSONLines}, want: []string{"c"}},
		{name: "it, as one of several", content: strings.Repeat(`{"text":"c","data":`+list+"}\n", 2), want: []string{"c", "c"}},
		{name: "lists for columns", content: "{\n\"n\": [1, null],\n\"v\": 3, \"text\": [\"a\", \"b\"]}", fields: []string{"text", "n"}, want: []string{"a|1", "b|<null>"}},
		{name: "lists of lists for columns", content: `{"ids":[["a"],["b"]]}`, fields: []string{"ids"}, want: []string{`["a"]`, `["b"]`}},
		{name: "lists of one record", content: `{"words":["a","b"]}`, fields: []string{"words"}, want: []string{`["a","b"]`}},
		{name: "lists in JSON Lines", content: "{\"text\":[\"a\"]}\n{\"text\":[\"b\"]}", want: []string{`["a"]`, `["b"]`}},
		{name: "uneven lists", content: `{"text":["a","b"],"n":[1]}`, fields: []string{"text", "n"}, want: []string{`line 1: the document has a list for each column, but "text" has 2`}},
		{
			name: "a reply's label comes late", options: at("posts.replies"), fields: []string{"text", "label"},
			content: `{"posts":[{"label":"x","replies":[{"text":"a"}]},{"pad":"` + strings.Repeat("x", 300<<10) +
				`","label":"x","replies":[{"text":"b","label":"y"}]}]}`,
			want: []string{"a|x", `line 1: here the records in "replies" have their own "label"`},
		},
		{name: "a path into it", content: `{"data":` + list + `}`, fields: []string{"data.1.text"}, want: []string{"b"}},
		{name: "JSON Lines stay", content: `{"data":` + list + "}\n" + `{"text":"c"}`, want: []string{"line 1: the record has no field", "c"}},
		{name: "pages", content: `{"data":` + list + "}\n{\"data\":[]}\n{\"data\":null}", options: at("data"), want: ab},
		{name: "a list of pages", content: `[{"data":` + list + `},{"data":null},{}]`, options: at("data"), want: []string{"a", "b", "line 1: the record has no field \"data\""}},
		{name: "an item of a list", content: `{"data":[[],` + list + `]}`, options: at("data[1]"), want: ab},
		{name: "texts", content: `{"lines":["a","b"]}`, options: at("lines"), want: ab},
		{name: "texts are not guessed", content: `{"tags":["a"]}`, want: []string{"line 1: the record has no field \"text\"\nhint: its fields are \"tags\""}},
		{name: "no list fits", content: `{"a":[{}]}`, want: []string{"line 1: the record has no field \"text\"\nhint: its fields are \"a\"; name one of those, or if a list"}},
		{name: "no such list", content: `{"data":[]}`, options: at("rows"), fails: `it has "data"`},
		{name: "no list", content: `{"data":1}`, options: at("data"), fails: "no list or object"},
		{name: "no records", content: `{"data":{"text":"a"}}`, options: at("data"), want: []string{"line 1: --records leads to an object"}},
		{name: "SQuAD", content: squad, fields: []string{"q", "context", "title", "answers.0.text"}, want: []string{"a|C|T|x", "b|C|T|y"}},
		{name: "SQuAD's paragraphs", content: squad, options: at("data.paragraphs"), fields: []string{"context"}, want: []string{"C"}},
		{
			name: "a reply gets no label of its post", options: at("posts.replies"), fields: []string{"text", "label"},
			content: `{"posts":[{"label":"x","replies":[{"text":"a","label":"y"},{"text":"b"}]}]}`,
			want:    []string{"a|y", "line 1: the record has no field \"label\""},
		},
		{
			name: "nor does an only reply", options: at("posts.replies"), fields: []string{"text", "label"},
			content: `{"posts":[{"label":"x","replies":[{"text":"a"}]},{"replies":[{"text":"b","label":"y"}]}]}`,
			want:    []string{"line 1: the record has no field \"label\"", "b|y"},
		},
		{name: "posts before replies", content: `{"posts":[{"text":"a","replies":` + list + `}]}`, want: ab[:1]},
		{name: "wrapped items", content: `{"hits":[{"_source":{"text":"a"}},{"_source":{"text":"b"}}]}`, want: ab},
		{name: "pandas: split", content: `{"columns":["n","text"],"index":[0,1],"data":[[1,"a"],[2,"b"],[3]]}`, want: []string{"a", "b", "line 1: the row has 1 item"}},
		{name: "pandas: index", content: `{"0":{"text":"a"},"7":{"text":"b"}}`, want: ab},
		{name: "pandas: columns", content: `{"text":{"0":"a","7":"b"},"n":{"0":1,"7":null}}`, fields: []string{"text", "n"}, want: []string{"a|1", "b|<null>"}},
		{name: "columns that differ", content: `{"text":{"0":"a"},"n":{"1":1}}`, want: []string{`line 1: "text" is an object of numbered rows`}},
		{name: "records by name", content: `{"x":{"text":"a"},"y":{"text":"b"}}`, options: at("."), want: ab},
		{name: "a bad record", content: "{\"data\":[\n{\"text\":\"a\"},\n{bad},\n{\"text\":\"b\"}]}", want: []string{"a", "line 3: the record is not valid", "b"}},
		{name: "cut off", content: "{\"data\":[\n{\"text\":\"a\"},\n{\"text\":\"b\"}]", fails: "cut off"},
		{name: "too deep", content: `{"a":` + strings.Repeat("[", 1e3), options: at("data"), fails: "nests deeper"},
	}
	for i := range cases {
		cases[i].file = "a.json"
	}
	runReadCases(t, cases)
}

// A document that is too large to hold is surveyed by reading it twice, and a pipe by holding it.
func TestLargeDocuments(t *testing.T) {
	const rows = 40_000
	filler := `"images":[` + strings.Repeat(`{"file":"`+strings.Repeat("x", 70)+`"},`+"\n", rows) + "{}],\n"
	data := `"data":[` + strings.Repeat("{\"qas\":[\n{\"text\":\"a\"}]},", rows) + "{\"qas\":[\n{}]}]"
	for content, want := range map[string][]string{
		"{" + filler + data + "}":                    {fmt.Sprint(rows+3, " a"), fmt.Sprint(2*rows+3, " line")},
		"{\n" + filler + `"text":"own"}`:             {"1 own", "1 own"},
		`{"x":[{"text":"b"}],` + filler + data + "}": nil,
	} {
		for _, file := range []Source{savedFile(t, "a.json", []byte(content)), memoryFile("", content)} {
			got, _, err := placedRows([]Source{file}, Options{}, "text")
			if want == nil {
				wantError(t, err, `"x", "data.qas"`)
			} else if err != nil || got[0] != want[0] || !strings.HasPrefix(got[len(got)-1], want[1]) {
				t.Fatalf("got %d rows, %q, %v, want %q", len(got), slices.Concat(got[:1], got[len(got)-1:]), err, want)
			}
		}
	}
}

func FuzzDocumentIsReadOrRefused(f *testing.F) {
	f.Add(`{"columns":["text"],"data":[["a"],{"b":[{"text":1}]}],"c":{"0":{"text":{"0":2}}}}`, uint8(0))
	f.Add(`[{"data":{"b":[null]}}] {"data":{"b":{"c":{}}}}`, uint8(2))
	f.Fuzz(func(t *testing.T, content string, choice uint8) {
		o := Options{Format: JSON, Records: []string{"", "data", "data.b", ".", "data.0"}[choice%5]}
		if rows, _ := readRows(memoryFile("", " "+content), o, fieldsNamed("text")); len(rows) > len(content) {
			t.Fatalf("%d rows from %d bytes", len(rows), len(content))
		}
	})
}
