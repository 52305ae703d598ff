package report

import (
	"html"
	"strings"
)

// A style has what goes around each kind of span, and says how text is made harmless.
type style struct {
	escape  func(string) string
	heading [2]string
	around  map[Kind][2]string
}

// marks are escaped in data, so that data cannot pass for a label or a boundary.
var marks = strings.NewReplacer("⟦", `\u27e6`, "⟧", `\u27e7`, "⟪", `\u27ea`, "⟫", `\u27eb`)

func inert(text string) string { return marks.Replace(oneLine(text)) }

// Text renders the step for a terminal. Labelled tokens are green, or without colour ⟦bracketed⟧.
func (s *Step) Text(colour bool) string {
	if !colour {
		return s.render(style{escape: inert, around: map[Kind][2]string{Labelled: {"⟦", "⟧"}, Note: {"⟪", "⟫"}}})
	}
	const reset = "\x1b[0m"
	return s.render(style{inert, [2]string{"\x1b[1m", reset}, map[Kind][2]string{Labelled: {"\x1b[32m", reset}, Note: {"\x1b[2m⟪", "⟫" + reset}}})
}

// HTML renders the step for a notebook.
func (s *Step) HTML() string {
	escape := func(text string) string { return html.EscapeString(inert(text)) }
	return `<pre style="white-space: pre-wrap">` + s.render(style{escape, [2]string{"<b>", "</b>"}, map[Kind][2]string{
		Labelled: {`<span style="background: rgba(46, 160, 67, 0.3)">`, "</span>"},
		Note:     {`<span style="opacity: 0.6">⟪`, "⟫</span>"},
	}}) + "</pre>"
}

func (s *Step) render(st style) string {
	var out strings.Builder
	write := func(around [2]string, text string) { out.WriteString(around[0] + st.escape(text) + around[1]) }
	write(st.heading, s.Title)
	for _, row := range s.Rows {
		out.WriteString("\n\n")
		write(st.heading, row.Heading)
		out.WriteString("\n")
		for _, span := range row.Spans {
			write(st.around[span.Kind], span.Text)
		}
	}
	return out.String() + "\n"
}
