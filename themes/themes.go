// Package themes holds the console's palettes: the built-in ones, and people's own from files.
package themes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lucasb-eyer/go-colorful"
)

// Auto names whichever of Dark and Light suits the terminal's background.
const Auto = "auto"

// Theme is a named palette.
type Theme struct {
	Name string
	Palette
}

// Palette gives each role a colour, written #rrggbb.
type Palette struct {
	// Background and Text are painted only on a terminal whose own background does not suit the theme.
	Background string `toml:"background"`
	Text       string `toml:"text"`

	Muted     string `toml:"muted"`
	Border    string `toml:"border"`
	Selection string `toml:"selection"`
	Accent    string `toml:"accent"`
	Good      string `toml:"good"`
	Warning   string `toml:"warning"`
	Critical  string `toml:"critical"`

	// Key, String and Number highlight payloads.
	Key    string `toml:"key"`
	String string `toml:"string"`
	Number string `toml:"number"`
}

// IsDark reports whether the palette is made for a dark background.
func (p Palette) IsDark() bool {
	background, _ := colorful.Hex(p.Background) // checked when the theme was read
	lightness, _, _ := background.Lab()
	return lightness < 0.5
}

// The themes that Auto picks from.
var (
	Dark = Theme{"dark", Palette{
		Background: "#14161f", Text: "#d7dbe8", Muted: "#8d95ad", Border: "#41475e", Selection: "#272c40",
		Accent: "#82aaff", Good: "#7fd6a0", Warning: "#f2c26b", Critical: "#ff7a8a",
		Key: "#7fd0e8", String: "#b5d98a", Number: "#e5a5f5",
	}}
	Light = Theme{"light", Palette{
		Background: "#fcfcfa", Text: "#23283a", Muted: "#5d6478", Border: "#b9becd", Selection: "#e4eafa",
		Accent: "#2456c9", Good: "#14713f", Warning: "#8f5500", Critical: "#c01c38",
		Key: "#08678a", String: "#3f6b0c", Number: "#8a34ad",
	}}
)

// Builtin lists the themes that need no file. The colour-blind pair sets blue against
// yellow and orange, where the others set green against red.
func Builtin() []Theme {
	return []Theme{
		Dark,
		Light,
		{"high-contrast", Palette{
			Background: "#000000", Text: "#ffffff", Muted: "#d6d6d6", Border: "#a8a8a8", Selection: "#002a66",
			Accent: "#5ce1ff", Good: "#5cff8f", Warning: "#ffe74d", Critical: "#ffa3a3",
			Key: "#8ce8ff", String: "#c4ff9e", Number: "#ffbdff",
		}},
		{"high-contrast-light", Palette{
			Background: "#ffffff", Text: "#000000", Muted: "#2e2e2e", Border: "#5c5c5c", Selection: "#d6e6ff",
			Accent: "#002db3", Good: "#004d1a", Warning: "#5c3600", Critical: "#8f0014",
			Key: "#00435c", String: "#264700", Number: "#61008a",
		}},
		{"colour-blind", Palette{
			Background: "#14161f", Text: "#d7dbe8", Muted: "#8d95ad", Border: "#41475e", Selection: "#272c40",
			Accent: "#c9c2ff", Good: "#56b4e9", Warning: "#f0e442", Critical: "#ff8a3d",
			Key: "#8fcdf2", String: "#e8dfa8", Number: "#e3a3c7",
		}},
		{"colour-blind-light", Palette{
			Background: "#fcfcfa", Text: "#23283a", Muted: "#5d6478", Border: "#b9becd", Selection: "#e4eafa",
			Accent: "#45379c", Good: "#00659e", Warning: "#736400", Critical: "#a83800",
			Key: "#00659e", String: "#5c5420", Number: "#94386b",
		}},
	}
}

// Find looks a theme up by name, in any letter case and either spelling of colour.
func Find(themes []Theme, name string) (Theme, error) {
	plain := func(s string) string {
		return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(s)), "colour", "color")
	}
	if i := slices.IndexFunc(themes, func(t Theme) bool { return plain(t.Name) == plain(name) }); i >= 0 {
		return themes[i], nil
	}
	return Theme{}, fmt.Errorf("there is no theme %.60q; choose from %s", name, strings.Join(Names(themes), ", "))
}

// Names lists the themes' names.
func Names(themes []Theme) []string {
	names := make([]string, len(themes))
	for i, theme := range themes {
		names[i] = theme.Name
	}
	return names
}
