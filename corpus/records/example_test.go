package records_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/tokenfeed/tokenfeed/corpus/records"
)

func Example() {
	file := "Survey of May\n\nLabel;Text\nhappy;\"Good; very good\"\nsad;Bad\n"
	fields := []records.Field{{Name: "text"}, {Name: "label"}}
	reader, err := records.Open(records.Streamed(strings.NewReader(file), "the survey"), records.Options{}, fields, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer reader.Close()
	chunk, err := reader.Next()
	if err != nil {
		log.Fatal(err)
	}
	var record records.Record
	_ = chunk.Scan(&record, func() bool {
		fmt.Printf("line %d: %s is %s\n", record.Line, record.Values[0].Bytes, record.Values[1].Bytes)
		return true
	})
	// Output:
	// line 4: Good; very good is happy
	// line 5: Bad is sad
}
