package replay

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"time"

	"github.com/shardscope/shardscope/consumer"
	"github.com/shardscope/shardscope/internal/awsconn"
	"github.com/shardscope/shardscope/internal/text"
	"github.com/shardscope/shardscope/metrics"
)

// writeQuota is the most that a shard takes in a second.
const writeQuota = 1 << 20

// Estimate is the size of a replay by CloudWatch's incoming figures, and its time under the quota.
type Estimate struct {
	Bytes   int64   `json:"bytes"`
	Records int64   `json:"records"`
	Seconds float64 `json:"seconds"`
	// Dollars is what AWS would charge for fan-out, at its list prices.
	Dollars float64 `json:"dollars,omitempty"`
}

// Duration is the estimated time.
func (e *Estimate) Duration() time.Duration { return time.Duration(e.Seconds * float64(time.Second)) }

// RaceError predicts that retention will delete records faster than the replay reads them.
type RaceError struct {
	Shard consumer.ShardID `json:"shard"`
	// Seconds is how long after the start the horizon overtakes the replay.
	Seconds float64 `json:"after_seconds"`
	Pace    string  `json:"pace"`
	// Extend is the command that extends the stream's retention.
	Extend string `json:"extend_retention"`
}

func (e *RaceError) Error() string {
	return fmt.Sprintf("at the %s pace, retention is estimated to delete records of %s before the replay reaches them, about %s after it starts; use a faster pace (--pace full), or extend retention first: %s",
		e.Pace, e.Shard, text.Duration(time.Duration(e.Seconds)*time.Second), e.Extend)
}

// bytesPerSecond is what the job reads from one shard.
func (j *Job) bytesPerSecond() float64 {
	if j.request.FanOut > 0 {
		return float64(j.request.FanOut) * consumer.QuotaBytesPerSecond
	}
	return j.pace.BytesPerSecond()
}

// paceName is the pace, or the fan-out that takes its place.
func (j *Job) paceName() string {
	if j.request.FanOut > 0 {
		return fmt.Sprintf("fan-out ×%d", j.request.FanOut)
	}
	return j.pace.String()
}

// couldLoseRace reports whether retention could win if the shards had been written to at their limit.
func (j *Job) couldLoseRace() bool {
	slowdown := writeQuota / j.bytesPerSecond()
	return slices.ContainsFunc(j.Plan().Streams, func(part StreamPlan) bool {
		return part.oldest().Seconds()*slowdown > part.stream.Info().Retention.Seconds()
	})
}

// traffic is what was written to a shard, as a share of a series.
type traffic struct {
	bytes, records metrics.Series
	share          float64
}

func (j *Job) estimate(ctx context.Context, part *StreamPlan) {
	if len(part.Ranges) == 0 {
		part.Estimate = &Estimate{}
		return
	}
	trafficOf, err := j.fetchTraffic(ctx, part)
	if err != nil {
		part.Unknown = awsconn.Explain(err)
		return
	}
	lineage, horizon := part.stream.Lineage(), part.stream.Horizon()
	ranges := map[consumer.ShardID][]consumer.Range{}
	for _, r := range part.Ranges {
		ranges[r.Shard] = append(ranges[r.Shard], r)
	}
	var bytes, records, seconds float64
	finish := map[consumer.ShardID]float64{} // in seconds from the start
	for _, shard := range lineage.Shards() {
		elapsed := 0.0
		for _, parent := range shard.Parents {
			elapsed = max(elapsed, finish[parent])
		}
		for _, r := range ranges[shard.ID] {
			from, to := part.span(r)
			written := trafficOf(shard)
			eachOverlap(written.records, from, to, func(count float64, _ time.Time) { records += count * written.share })
			eachOverlap(written.bytes, from, to, func(size float64, until time.Time) {
				bytes += size * written.share
				elapsed += size * written.share / j.bytesPerSecond()
				// A second's grace: a range from "earliest" starts at the horizon itself.
				if elapsed > until.Sub(horizon).Seconds()+1 && (part.Race == nil || elapsed < part.Race.Seconds) {
					part.Race = &RaceError{shard.ID, elapsed, j.paceName(), extendRetention(part.stream.Info())}
				}
			})
		}
		finish[shard.ID], seconds = elapsed, max(seconds, elapsed)
	}
	part.Estimate = &Estimate{Bytes: int64(bytes + 0.5), Records: int64(records + 0.5), Seconds: seconds}
	if j.request.FanOut > 0 {
		part.Estimate.addFanOut(j.request.FanOut, part.stream)
	}
}

// eachOverlap visits the part of each period's value that falls between from and to.
func eachOverlap(series metrics.Series, from, to time.Time, visit func(value float64, until time.Time)) {
	for _, point := range series.Between(from, to).Points {
		start, end := point.Time, point.Time.Add(series.Period)
		if from.After(start) {
			start = from
		}
		if to.Before(end) {
			end = to
		}
		visit(point.Value*max(end.Sub(start).Seconds(), 0)/series.Period.Seconds(), end)
	}
}

// fetchTraffic uses each shard's own series where there are some and they cost little, and
// otherwise divides the stream's by the shards' shares of the hash keys.
func (j *Job) fetchTraffic(ctx context.Context, part *StreamPlan) (func(consumer.Shard) traffic, error) {
	const maxShardSeries = 32
	info, now := part.stream.Info(), part.stream.Now()
	queries := []metrics.Query{metrics.OfStream(info.Name, "IncomingBytes", metrics.Sum), metrics.OfStream(info.Name, "IncomingRecords", metrics.Sum)}
	own := map[consumer.ShardID]int{}
	if len(part.Ranges) <= maxShardSeries && info.HasShardMetric("IncomingBytes") && info.HasShardMetric("IncomingRecords") {
		for _, r := range part.Ranges {
			own[r.Shard] = len(queries)
			queries = append(queries, metrics.OfShard(info.Name, r.Shard, "IncomingBytes", metrics.Sum), metrics.OfShard(info.Name, r.Shard, "IncomingRecords", metrics.Sum))
		}
	}
	series, err := j.metrics(part.stream).Fetch(ctx, now.Add(-part.oldest()-time.Minute), now, queries...)
	if err != nil {
		return nil, err
	}
	if len(series[0].Points) == 0 {
		return nil, errors.New("CloudWatch has no incoming figures for that time")
	}
	return func(shard consumer.Shard) traffic {
		if i, ok := own[shard.ID]; ok && len(series[i].Points) > 0 {
			return traffic{series[i], series[i+1], 1}
		}
		width, _ := new(big.Int).Sub(shard.HashEnd, shard.HashStart).Float64()
		return traffic{series[0], series[1], width / (1 << 128)}
	}, nil
}

// extendRetention is the command that gives a stream a week more, or as much as it can have.
func extendRetention(info consumer.Info) string {
	const week, year = 168, 8760
	hours := min(int(info.Retention.Hours())+week, year)
	return text.Command("aws", "kinesis", "increase-stream-retention-period", "--stream-name", info.Name,
		"--retention-period-hours", strconv.Itoa(hours), "--region", info.Region)
}
