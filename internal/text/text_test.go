package text_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/shardscope/shardscope/internal/text"
)

func TestSafeShowsWhatATerminalWouldObey(t *testing.T) {
	assert.Equal(t, `\x1b]52;c;x\a\n\u009b\u202e\xff 世界`, text.Safe("\x1b]52;c;x\a\n\u009b\u202e\xff 世界"))
	assert.Equal(t, "a\\r\nb", text.SafeLines("a\r\nb"))
}

func TestDecodeReadsFilesAsTheyAreSaved(t *testing.T) {
	for _, saved := range []string{"é\n", "\xef\xbb\xbfé\r\n", "\xff\xfe\xe9\x00\r\x00\n\x00", "\xfe\xff\x00\xe9\x00\n"} {
		assert.Equal(t, "é\n", text.Decode([]byte(saved)))
	}
}

func TestDuration(t *testing.T) {
	for want, d := range map[string]time.Duration{
		"0s": 0, "250ms": 250 * time.Millisecond, "4.2s": 4210 * time.Millisecond, "59s": 59900 * time.Millisecond,
		"2m5s": 125 * time.Second, "1h30m": 90 * time.Minute, "24h": 24 * time.Hour, "3d1h": 73 * time.Hour, "-5m": -5 * time.Minute,
	} {
		assert.Equal(t, want, text.Duration(d))
	}
}
