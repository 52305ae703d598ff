package sandbox

import (
	"strings"
	"testing"
)

// Random bytes seldom spell a call, so each filter, test and method meets each kind of value here.
func TestNoArgumentsMakeTheEngineCrash(t *testing.T) {
	values := []string{"none", "-1", "0", "1.5", "''", "'é'", "[]", "[1, 'a']", "{'a': 1}", "absent"}
	var calls []string
	for name := range strings.FieldsSeq(`abs batch capitalize center count default dictsort escape first float format indent int items join
		last length list lower map max min reject rejectattr replace reverse round safe select selectattr slice sort string sum title tojson trim
		truncate unique upper wordcount`) {
		calls = append(calls, " | "+name)
	}
	for name := range strings.FieldsSeq("divisibleby eq even ge gt in le lt ne odd sameas") {
		calls = append(calls, " is "+name)
	}
	for name := range strings.FieldsSeq(`append count endswith find format get index items join keys lstrip pop replace rfind rsplit rstrip
		split splitlines startswith strip title update values`) {
		calls = append(calls, "."+name)
	}
	rendered := 0
	for _, call := range calls {
		for _, subject := range values {
			for _, arguments := range append(values, "", "1, 2", "'a', -1", "'a', 'b', 'c'") {
				source := "{{ (" + subject + ")" + call + "(" + arguments + ") }}"
				if _, err := render(source); err == nil {
					rendered++
				} else if strings.Contains(err.Error(), "runtime error") || strings.Contains(err.Error(), "interface conversion") {
					t.Errorf("%s: %v", source, err)
				}
			}
		}
	}
	if rendered < 1000 {
		t.Errorf("only %d calls were made", rendered)
	}
}
