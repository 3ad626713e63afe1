package widget

import (
	"strings"

	"charm.land/lipgloss/v2"

	"github.com/shardscope/shardscope/themes"
)

// Painter turns blocks into terminal output in one theme's colours.
type Painter struct {
	// codes holds the escape sequences that go before and after text of each tone.
	codes [attributes + Bold]struct{ on, off string }
}

// NewPainter makes a painter. Unless opaque, it leaves plain text and the background to the terminal.
func NewPainter(palette themes.Palette, opaque bool) *Painter {
	colors := map[Tone]string{
		Muted: palette.Muted, Border: palette.Border, Accent: palette.Accent,
		Good: palette.Good, Warning: palette.Warning, Critical: palette.Critical,
		Key: palette.Key, String: palette.String, Number: palette.Number,
	}
	p := &Painter{}
	for i := range p.codes {
		tone := Tone(i)
		style := lipgloss.NewStyle().Bold(tone&Bold != 0).Reverse(tone&Inverse != 0)
		if color, ok := colors[tone&^attributes]; ok {
			style = style.Foreground(lipgloss.Color(color))
		} else if opaque || tone&Selected != 0 {
			style = style.Foreground(lipgloss.Color(palette.Text))
		}
		if tone&Selected != 0 {
			style = style.Background(lipgloss.Color(palette.Selection))
		} else if opaque {
			style = style.Background(lipgloss.Color(palette.Background))
		}
		p.codes[i].on, p.codes[i].off, _ = strings.Cut(style.Render("|"), "|")
	}
	return p
}

// Paint draws a block.
func (p *Painter) Paint(block Block) string {
	var out strings.Builder
	for y, line := range block {
		if y > 0 {
			out.WriteByte('\n')
		}
		for i, s := range line {
			if i == 0 || line[i-1].tone != s.tone {
				out.WriteString(p.codes[s.tone].on)
			}
			out.WriteString(s.text)
			if i == len(line)-1 || line[i+1].tone != s.tone {
				out.WriteString(p.codes[s.tone].off)
			}
		}
	}
	return out.String()
}
