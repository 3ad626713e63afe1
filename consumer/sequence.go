package consumer

import (
	"cmp"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"
)

const maxSequenceDigits = 129

// Sequence is a Kinesis sequence number: decimal digits with no leading zero.
// Numbers are ordered only within one shard.
type Sequence string

// ParseSequence checks text and drops its leading zeros.
func ParseSequence(text string) (Sequence, error) {
	text = strings.TrimSpace(text)
	if !isDigits(text) {
		return "", fmt.Errorf("%.140q is not a sequence number, which has only decimal digits", text)
	}
	digits := trimZeros(text)
	if len(digits) > maxSequenceDigits {
		return "", fmt.Errorf("a sequence number has at most %d digits, and this one has %d", maxSequenceDigits, len(digits))
	}
	return Sequence(digits), nil
}

// Compare orders two sequence numbers as numbers.
func (s Sequence) Compare(other Sequence) int {
	if byLength := cmp.Compare(len(s), len(other)); byLength != 0 {
		return byLength
	}
	return strings.Compare(string(s), string(other))
}

// Origin is what a sequence number says about where it came from. AWS does not
// document the layout, so these are estimates; the times are good to OriginSlack.
type Origin struct {
	Shard        ShardID
	ShardCreated time.Time
	Written      time.Time
}

// OriginSlack is how much earlier than its record's arrival Origin.Written can be.
const OriginSlack = 3 * time.Second

// Origin decodes the number. It reports false for any layout but the known one,
// which many emulators do not use.
func (s Sequence) Origin() (Origin, bool) {
	number, ok := new(big.Int).SetString(string(s), 10)
	if !ok {
		return Origin{}, false
	}
	hex := number.Text(16)
	// Digit 10 repeats the low digit of the shard index, and the last is a version.
	if len(hex) != 47 || hex[0] != '2' || hex[46] != '2' || hex[10] != hex[45] {
		return Origin{}, false
	}
	field := func(from, to int) int64 {
		value, _ := strconv.ParseInt(hex[from:to], 16, 64)
		return value
	}
	return Origin{
		Shard:        ShardAt(field(38, 46)),
		ShardCreated: time.Unix(field(1, 10), 0).UTC(),
		Written:      time.Unix(field(29, 38), 0).UTC(),
	}, true
}

func isDigits(text string) bool {
	for i := range len(text) {
		if text[i]-'0' > 9 {
			return false
		}
	}
	return text != ""
}

func trimZeros(digits string) string {
	for len(digits) > 1 && digits[0] == '0' {
		digits = digits[1:]
	}
	return digits
}
