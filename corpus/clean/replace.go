package clean

import (
	"regexp"
	"strconv"
	"strings"
)

func compileReplace(s *settings) func() worker {
	pattern, err := regexp.Compile(s.Options["pattern"])
	if err != nil {
		s.refuse("pattern", "RE2 syntax, which has no look-around or back-references ("+err.Error()+")")
		return nil
	} else if pattern.MatchString("") {
		s.refuse("pattern", "a regular expression that matches at least one character")
	}
	template := []byte(parseReplacement(s, pattern))
	return stateless(func(r *rewriter) {
		for _, match := range pattern.FindAllSubmatchIndex(r.text, -1) {
			r.replace(match[0], match[1], "")
			r.out = pattern.Expand(r.out, template, r.text, match)
		}
	})(s)
}

// parseReplacement takes groups as Python and sed write them, and as Go does.
// It refuses one that the pattern lacks, which Go would replace by nothing.
func parseReplacement(s *settings, pattern *regexp.Regexp) string {
	marks := regexp.MustCompile(`\\[nt\\]|[\\$](\d+)|\$\{(\w+)\}|\\g<(\w+)>|\$\$?`)
	return marks.ReplaceAllStringFunc(s.Options["with"], func(found string) string {
		group := strings.Join(marks.FindStringSubmatch(found)[1:], "")
		if group == "" {
			return map[string]string{`\n`: "\n", `\t`: "\t", `\\`: `\`, "$": "$$", "$$": "$$"}[found]
		}
		number, err := strconv.Atoi(group)
		if err != nil {
			number = pattern.SubexpIndex(group)
		}
		if number < 0 || number > pattern.NumSubexp() {
			s.refuse("with", "only groups that the pattern has, and $$ for a dollar sign")
		}
		return "${" + strconv.Itoa(number) + "}"
	})
}
