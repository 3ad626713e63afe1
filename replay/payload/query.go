package payload

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/itchyny/gojq"
	"github.com/segmentio/asm/base64"

	"github.com/shardscope/shardscope/consumer"
)

// TimeLayout is how a record's arrival is written, in UTC.
const TimeLayout = "2006-01-02T15:04:05.000Z"

// A jq expression that passes one of these on a single record is stopped.
const (
	MaxQueryTime    = 10 * time.Second
	MaxQueryResults = 100_000
)

// Input is a record as jq sees it: the fields of a jsonl line, and the decoded payload as "value".
type Input map[string]any

// NewInput makes the input for a record and its decoded payload.
func NewInput(stream string, shard consumer.ShardID, record *consumer.Record, value Value) Input {
	input := Input{
		"streamName":                  stream,
		"shardId":                     string(shard),
		"sequenceNumber":              string(record.Sequence),
		"subSequenceNumber":           record.Sub,
		"partitionKey":                record.PartitionKey,
		"approximateArrivalTimestamp": record.Arrival.UTC().Format(TimeLayout),
		"data":                        base64.StdEncoding.EncodeToString(record.Data),
		"value":                       value.Data,
	}
	if record.ExplicitHashKey != "" {
		input["explicitHashKey"] = record.ExplicitHashKey
	}
	return input
}

// Query is a compiled jq expression. It is safe for concurrent use, and cannot see the environment.
type Query struct{ code *gojq.Code }

// Compile parses a jq expression.
func Compile(expression string) (*Query, error) {
	parsed, err := gojq.Parse(expression)
	var code *gojq.Code
	if err == nil {
		code, err = gojq.Compile(parsed)
	}
	if err != nil {
		hint := ""
		if strings.ContainsAny(expression, "'“”‘’") {
			hint = `; jq strings take plain "double quotes"`
		}
		return nil, fmt.Errorf("%.200q is not a jq expression: %w%s", expression, err, hint)
	}
	return &Query{code}, nil
}

// ErrRunaway is a jq expression that passed its limit of time or results.
var ErrRunaway = fmt.Errorf("the jq expression ran for more than %s, or gave more than %d results, on one record", MaxQueryTime, MaxQueryResults)

// each calls visit with every result until it returns false.
func (q *Query) each(ctx context.Context, input Input, visit func(any) bool) error {
	ctx, cancel := context.WithTimeoutCause(ctx, MaxQueryTime, ErrRunaway)
	defer cancel()
	results := q.code.RunWithContext(ctx, map[string]any(input))
	for range MaxQueryResults + 1 {
		result, ok := results.Next()
		if err, failed := result.(error); failed {
			if halt, ok := errors.AsType[*gojq.HaltError](err); ok && halt.Value() == nil {
				return nil
			}
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return err
		}
		if !ok || !visit(result) {
			return nil
		}
	}
	return ErrRunaway
}

// Matches reports whether any result is neither false nor null.
func (q *Query) Matches(ctx context.Context, input Input) (matched bool, err error) {
	err = q.each(ctx, input, func(result any) bool {
		matched = result != nil && result != false
		return !matched
	})
	return matched, err
}

// Results gives each result as a payload: a string as its text, anything else as JSON.
func (q *Query) Results(ctx context.Context, input Input) (payloads [][]byte, err error) {
	err = q.each(ctx, input, func(result any) bool {
		if text, ok := result.(string); ok {
			payloads = append(payloads, []byte(text))
		} else {
			encoded, _ := gojq.Marshal(result) // it fails only for types that jq never makes
			payloads = append(payloads, encoded)
		}
		return true
	})
	return payloads, err
}
