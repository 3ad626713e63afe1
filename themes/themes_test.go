package themes_test

import (
	"testing"

	"github.com/lucasb-eyer/go-colorful"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shardscope/shardscope/themes"
)

// contrast is the ratio that WCAG 2 defines.
func contrast(t *testing.T, a, b string) float64 {
	luminance := func(hex string) float64 {
		color, err := colorful.Hex(hex)
		require.NoError(t, err)
		_, y, _ := color.Xyz()
		return y + 0.05
	}
	return max(luminance(a), luminance(b)) / min(luminance(a), luminance(b))
}

func TestBuiltinTextIsReadableSelectedOrNot(t *testing.T) {
	for _, theme := range themes.Builtin() {
		least := 4.5
		if theme.Name == "high-contrast" || theme.Name == "high-contrast-light" {
			least = 7
		}
		for _, ink := range []string{theme.Text, theme.Muted, theme.Accent, theme.Good, theme.Warning, theme.Critical, theme.Key, theme.String, theme.Number} {
			for _, ground := range []string{theme.Background, theme.Selection} {
				assert.GreaterOrEqual(t, contrast(t, ink, ground), least, "%s: %s on %s", theme.Name, ink, ground)
			}
		}
	}
}

func TestAFileChangesItsBase(t *testing.T) {
	theme, err := themes.File{Base: " Color-Blind-Light", Palette: themes.Palette{Accent: "#ABC"}}.Theme("mine")
	require.NoError(t, err)
	assert.Equal(t, "#abc", theme.Accent)
	assert.False(t, theme.IsDark())

	_, err = themes.File{Palette: themes.Palette{Good: "green"}}.Theme("mine")
	assert.ErrorContains(t, err, `"green" is not a colour`)
	_, err = themes.File{Base: "solarized"}.Theme("mine")
	assert.ErrorContains(t, err, "choose from dark, light")
}
