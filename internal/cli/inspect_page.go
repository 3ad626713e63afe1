package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/shardscope/shardscope/internal/diagnose"
	"github.com/shardscope/shardscope/internal/text"
)

// reportPage is a markup that reports are laid out in. Whatever it is given may
// come from a checkpoint or a payload, and stays text.
type reportPage interface {
	fmt.Stringer
	title(verdict, subject string)
	facts(pairs [][2]string)
	paragraph(words string)
	gap()
	// finding begins a root cause, and symptom adds to it.
	finding(f diagnose.Finding)
	symptom(f diagnose.Finding)
	steps(steps []diagnose.Step)
	// table takes its heading as the first row.
	table(rows [][]string)
}

// writeFindings gives each root cause with its symptoms, then one list of steps for them all.
func writeFindings(page reportPage, findings []diagnose.Finding) {
	var steps []diagnose.Step
	for i, f := range findings {
		if f.CausedBy == "" {
			page.finding(f)
			steps = slices.Clone(f.Steps)
		} else {
			const brief = 3
			f.Evidence = f.Evidence[:min(len(f.Evidence), brief)]
			page.symptom(f)
			for _, step := range f.Steps {
				if f.Severity == diagnose.Critical && step.Command != "" && !slices.ContainsFunc(steps, func(s diagnose.Step) bool { return s.Command == step.Command }) {
					steps = append(steps, step)
				}
			}
		}
		if i == len(findings)-1 || findings[i+1].CausedBy == "" {
			page.steps(steps)
		}
	}
}

func findingName(f diagnose.Finding) string {
	if f.Line > 0 {
		return fmt.Sprintf("%s, line %d", f.ID, f.Line)
	}
	return string(f.ID)
}

// filledColumns escapes the cells, and drops the columns that have only a heading.
func filledColumns(rows [][]string) [][]string {
	kept := make([][]string, len(rows))
	for column := range rows[0] {
		if slices.ContainsFunc(rows[1:], func(row []string) bool { return row[column] != "" }) {
			for i, row := range rows {
				kept[i] = append(kept[i], text.Safe(row[column]))
			}
		}
	}
	return kept
}

func alignColumns(rows [][]string) string {
	rows = filledColumns(rows)
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], ansi.StringWidth(cell))
		}
	}
	var table strings.Builder
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString(cell + strings.Repeat(" ", widths[i]-ansi.StringWidth(cell)+2))
		}
		table.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
	return table.String()
}

// terminalPage is plain text. Commands are never wrapped, so that they can be pasted.
type terminalPage struct {
	strings.Builder

	// width is 0 for no wrapping, which suits grep.
	width int
	bold  bool
}

func (p *terminalPage) emphasis(words string) string {
	if p.bold {
		return ansi.Style{}.Bold().Styled(words)
	}
	return words
}

// hang writes words after a lead, and wraps them under their own start. It breaks only
// at spaces, so that a sequence number or an option's name stays whole.
func (p *terminalPage) hang(lead, words string) {
	indent := ansi.StringWidth(lead)
	p.WriteString(lead)
	column := indent
	for i, word := range strings.Split(text.Safe(words), " ") {
		width := ansi.StringWidth(word)
		switch {
		case i == 0:
		case p.width > 0 && column+1+width > p.width:
			p.WriteString("\n" + strings.Repeat(" ", indent))
			column = indent
		default:
			p.WriteByte(' ')
			column++
		}
		p.WriteString(word)
		column += width
	}
	p.gap()
}

func (p *terminalPage) gap() { p.WriteByte('\n') }

func (p *terminalPage) title(verdict, subject string) {
	fmt.Fprintf(p, "%s  %s\n", p.emphasis(strings.ToUpper(verdict)), text.Safe(subject))
}

func (p *terminalPage) facts(pairs [][2]string) {
	for _, pair := range pairs {
		p.hang(fmt.Sprintf("  %-10s", pair[0]), pair[1])
	}
}

func (p *terminalPage) paragraph(words string) {
	p.gap()
	p.hang("", words)
}

func (p *terminalPage) finding(f diagnose.Finding) {
	p.gap()
	p.WriteString(p.emphasis(strings.ToUpper(string(f.Severity))+"  "+findingName(f)) + "\n")
	p.hang("  ", f.Summary)
	for _, line := range f.Evidence {
		p.hang("    - ", line)
	}
}

func (p *terminalPage) symptom(f diagnose.Finding) {
	p.hang("  ", fmt.Sprintf("As a result (%s): %s", f.ID, f.Summary))
	for _, line := range f.Evidence {
		p.hang("    - ", line)
	}
}

func (p *terminalPage) steps(steps []diagnose.Step) {
	if len(steps) == 1 && steps[0].Command == "" {
		p.hang("  ", steps[0].Text)
		return
	}
	p.WriteString("  " + p.emphasis("What to do:") + "\n")
	for i, step := range steps {
		p.hang(fmt.Sprintf("    %d. ", i+1), step.Text)
		if step.Command != "" {
			p.WriteString("         " + text.Safe(step.Command) + "\n")
		}
	}
}

func (p *terminalPage) table(rows [][]string) { p.WriteString("\n" + alignColumns(rows)) }

// markdownPage keeps to what both chat tools and issue trackers draw, so its tables are preformatted.
type markdownPage struct{ strings.Builder }

func (p *markdownPage) fence(indent, content string) {
	fence := "```"
	for strings.Contains(content, fence) {
		fence += "`"
	}
	for line := range strings.Lines(fence + "\n" + content + fence + "\n") {
		p.WriteString(indent + line)
	}
}

func (p *markdownPage) gap() { p.WriteByte('\n') }

func (p *markdownPage) title(verdict, subject string) {
	fmt.Fprintf(p, "**%s**: %s\n\n", strings.ToUpper(verdict), text.Markdown(subject))
}

func (p *markdownPage) facts(pairs [][2]string) {
	for _, pair := range pairs {
		fmt.Fprintf(p, "- %s: %s\n", pair[0], text.Markdown(pair[1]))
	}
}

func (p *markdownPage) paragraph(words string) { fmt.Fprintf(p, "\n%s\n", text.Markdown(words)) }

func (p *markdownPage) finding(f diagnose.Finding) {
	fmt.Fprintf(p, "\n**%s `%s`**: %s\n\n", strings.ToUpper(string(f.Severity)), findingName(f), text.Markdown(f.Summary))
	for _, line := range f.Evidence {
		fmt.Fprintf(p, "- %s\n", text.Markdown(line))
	}
}

func (p *markdownPage) symptom(f diagnose.Finding) {
	fmt.Fprintf(p, "- As a result (`%s`): %s\n", f.ID, text.Markdown(f.Summary))
}

func (p *markdownPage) steps(steps []diagnose.Step) {
	p.WriteString("\nWhat to do:\n\n")
	for i, step := range steps {
		fmt.Fprintf(p, "%d. %s\n", i+1, text.Markdown(step.Text))
		if step.Command != "" {
			p.fence("   ", text.Safe(step.Command)+"\n")
		}
	}
}

func (p *markdownPage) table(rows [][]string) {
	p.gap()
	p.fence("", alignColumns(rows))
}
