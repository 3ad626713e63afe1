package widget

import (
	"math"
	"strings"
)

// Bar fills a share of a track, from 0 to 1. Any share above 0 shows.
func Bar(share float64, width int, tone Tone) Line {
	halves := 0
	if share > 0 {
		halves = max(int(min(share, 1)*float64(2*width)), 1)
	}
	return Join(tone.repeat("━", halves/2), tone.repeat("╸", halves%2), Border.repeat("┄", width-(halves+1)/2))
}

// Sparkline is a Chart of one row.
func Sparkline(values []float64, width int, tone Tone) Line { return Chart(values, width, 1, tone)[0] }

var eighths = []rune(" ▁▂▃▄▅▆▇█")

// widestColumn keeps a chart of a few values from turning into slabs.
const widestColumn = 6

// ChartColumn is the cell in which a Chart of count values draws the one at index.
func ChartColumn(index, count, width int) int {
	if count > width {
		return index * width / count
	}
	return index * min(width/count, widestColumn)
}

// Chart draws values as columns from zero up to the largest, with space between them
// where there is room. A NaN is a gap, and looks different from a zero.
func Chart(values []float64, width, height int, tone Tone) Block {
	columns := resample(values, min(width, len(values)))
	step := min(width/max(len(columns), 1), widestColumn)
	peak := 0.0
	for _, value := range columns {
		if value > peak {
			peak = value
		}
	}
	block := make(Block, height)
	for y := range block {
		var row strings.Builder
		below := (height - 1 - y) * 8
		for _, value := range columns {
			level := 0
			if value > 0 {
				level = max(int(math.Round(value/peak*float64(height*8))), 1)
			} else if value == 0 {
				level = 1
			}
			cell := eighths[max(min(level-below, 8), 0)]
			if math.IsNaN(value) && below == 0 {
				cell = '·'
			}
			row.WriteString(strings.Repeat(string(cell), max(step-1, 1)) + strings.Repeat(" ", min(step-1, 1)))
		}
		block[y] = tone.Text(row.String()).Cut(0, width).Fit(width)
	}
	return block
}

// resample keeps the highest value of each stretch, so that no spike is lost.
func resample(values []float64, width int) []float64 {
	columns := make([]float64, max(width, 0))
	for x := range columns {
		columns[x] = math.NaN()
		from := x * len(values) / width
		for _, value := range values[from : (x+1)*len(values)/width] {
			if math.IsNaN(columns[x]) || value > columns[x] {
				columns[x] = value
			}
		}
	}
	return columns
}
