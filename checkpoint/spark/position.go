package spark

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/shardscope/shardscope/checkpoint"
	"github.com/shardscope/shardscope/consumer"
)

// storedPosition is a shard's entry in an offsets line, or a shard commit. The last
// two fields are aws-kinesis's: strings in the one, a number and a boolean in the other.
type storedPosition struct {
	Shard    consumer.ShardID `json:"shardId"`
	Type     string           `json:"iteratorType"`
	Position string           `json:"iteratorPosition"`
	Sub      json.RawMessage  `json:"subSequenceNumber"`
	IsLast   json.RawMessage  `json:"isLast"`
}

func (s storedPosition) decode() (consumer.Position, error) {
	switch kind := consumer.PositionType(strings.ToUpper(s.Type)); kind {
	case consumer.TrimHorizon, consumer.Latest, consumer.ShardEnd:
		return consumer.Position{Type: kind}, nil
	case consumer.AtTimestamp:
		millis, err := strconv.ParseInt(s.Position, 10, 64)
		if err != nil || millis < 0 || millis > maxEpochMillis {
			return consumer.Position{}, fmt.Errorf("%.40q is not a time in epoch milliseconds", s.Position)
		}
		return consumer.AtTime(time.UnixMilli(millis)), nil
	case consumer.AtSequence, consumer.AfterSequence:
		return s.decodeSequence(kind)
	default:
		return consumer.Position{}, fmt.Errorf("%.40q is not an iteratorType", s.Type)
	}
}

// maxEpochMillis is the end of the year 9999.
const maxEpochMillis = 253402300799999

func (s storedPosition) decodeSequence(kind consumer.PositionType) (consumer.Position, error) {
	sequence, err := consumer.ParseSequence(s.Position)
	if err != nil {
		return consumer.Position{}, err
	}
	position := consumer.Position{Type: kind, Sequence: sequence}
	if s.Sub == nil {
		return position, nil
	}
	sub, err := strconv.Atoi(bare(s.Sub))
	if err != nil {
		return consumer.Position{}, fmt.Errorf("%.40q is not a subSequenceNumber", bare(s.Sub))
	}
	if sub >= 0 && !strings.EqualFold(bare(s.IsLast), "true") {
		position = position.WithSub(sub)
	}
	return position, nil
}

func bare(value json.RawMessage) string { return strings.Trim(string(value), `"`) }

// offsetLine is one Kinesis source's line of an offsets file: where its batch starts.
type offsetLine struct {
	origin checkpoint.Origin
	inner  int64
	starts map[consumer.ShardID]consumer.Position
}

var errOtherSource = errors.New("it has no metadata.streamName")

// parseLine reads a source's offset, and gives errOtherSource for one that is not Kinesis's.
func parseLine(line string) (offsetLine, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal([]byte(line), &fields); err != nil {
		if strings.HasPrefix(line, "{") {
			return offsetLine{}, fmt.Errorf("it is not valid JSON (%w)", err)
		}
		return offsetLine{}, errOtherSource
	}
	var meta struct {
		StreamName *string         `json:"streamName"`
		BatchID    json.RawMessage `json:"batchId"`
	}
	if json.Unmarshal(fields["metadata"], &meta) != nil || meta.StreamName == nil {
		return offsetLine{}, errOtherSource
	}
	inner, err := strconv.ParseInt(bare(meta.BatchID), 10, 64)
	if err != nil {
		return offsetLine{}, errors.New("its metadata.batchId is not a number")
	}
	delete(fields, "metadata")
	parsed := offsetLine{
		origin: checkpoint.Origin{Kind: checkpoint.SparkKinesis, Stream: *meta.StreamName},
		inner:  inner,
		starts: make(map[consumer.ShardID]consumer.Position, len(fields)),
	}
	for shard, raw := range fields {
		var stored storedPosition
		if json.Unmarshal(raw, &stored) != nil {
			return offsetLine{}, fmt.Errorf("its entry for %.40q is not a position", shard)
		}
		if parsed.starts[consumer.ShardID(shard)], err = stored.decode(); err != nil {
			return offsetLine{}, fmt.Errorf("for %.40s, %w", shard, err)
		}
		if stored.Sub != nil {
			parsed.origin.Kind = checkpoint.SparkAWSKinesis
		}
	}
	return parsed, nil
}

// ParseStartingPosition reads the startingPosition option of the connector of that kind.
func ParseStartingPosition(kind checkpoint.Kind, value string) (checkpoint.Start, error) {
	value = strings.TrimSpace(value)
	start := checkpoint.Start{Position: consumer.Position{Type: consumer.Latest}}
	word, rest, _ := strings.Cut(value, " ")
	switch {
	case strings.EqualFold(value, "latest"):
	case strings.EqualFold(value, "trim_horizon"), strings.EqualFold(value, "earliest"):
		start.Position.Type = consumer.TrimHorizon
	case strings.EqualFold(word, "at_timestamp") && kind == checkpoint.SparkAWSKinesis:
		at, err := time.Parse(time.RFC3339, strings.TrimSpace(rest))
		if err != nil {
			return start, errors.New("AT_TIMESTAMP takes a time like 2026-01-31T10:00:00Z")
		}
		start.Position = consumer.AtTime(at)
	case strings.HasPrefix(value, "{"):
		line, err := parseLine(value)
		if err != nil {
			return start, fmt.Errorf("the JSON is not an offsets line: %w", err)
		}
		start.Shards = line.starts
	case kind == checkpoint.SparkAWSKinesis:
		return start, errors.New("use latest, trim_horizon, earliest, AT_TIMESTAMP and a time, or per-shard JSON")
	default:
		return start, errors.New("use latest, trim_horizon, earliest, or per-shard JSON")
	}
	return start, nil
}
