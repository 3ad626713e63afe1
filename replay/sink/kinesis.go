package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"
	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/shardscope/shardscope/consumer"
	"github.com/shardscope/shardscope/internal/awsconn"
	"github.com/shardscope/shardscope/internal/text"
	"github.com/shardscope/shardscope/internal/wait"
)

// A shard's write quota.
const (
	quotaRecordsPerSecond = 1000
	quotaBytesPerSecond   = 1 << 20
)

const (
	putTimeout = 30 * time.Second
	// refusalTime is how long Kinesis may refuse every record before the write fails.
	refusalTime = 2 * time.Minute
)

// Kinesis puts records into a stream, at least once and in order for each partition key.
// Write returns when Kinesis has taken every record of the batch.
type Kinesis struct {
	cfg         aws.Config
	client      *kinesis.Client
	stream      *consumer.Stream
	name, arn   *string
	options     KinesisOptions
	connections *semaphore.Weighted

	paced               atomic.Bool
	doubtful, throttles atomic.Int64

	mu     sync.Mutex
	quotas map[consumer.ShardID]writeQuota
}

type writeQuota struct{ records, bytes *rate.Limiter }

func openKinesis(ctx context.Context, cfg aws.Config, stream string, options Options) (Sink, error) {
	return OpenKinesis(ctx, cfg, stream, options.Kinesis)
}

// OpenKinesis opens a sink on a stream, given by name or ARN.
func OpenKinesis(ctx context.Context, cfg aws.Config, stream string, options KinesisOptions) (*Kinesis, error) {
	cfg = awsconn.Pooled(cfg)
	opened, err := consumer.Open(ctx, cfg, stream, consumer.Options{})
	if err != nil {
		return nil, err
	}
	cfg.Region = opened.Info().Region
	k := &Kinesis{
		cfg: cfg, stream: opened, options: options,
		client:      kinesis.NewFromConfig(cfg, func(o *kinesis.Options) { o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0 }),
		connections: semaphore.NewWeighted(int64(max(options.MaxConnections, 1))),
		quotas:      map[consumer.ShardID]writeQuota{},
	}
	k.name, k.arn = opened.Address()
	k.paced.Store(!options.Eager)
	if options.Aggregate && !opened.Info().KeysPickShards {
		return nil, errors.New("the stream spreads records by itself, so KCL would drop aggregates; leave aggregationEnabled off")
	}
	return k, nil
}

// Doubtful counts records that were sent again although they may have landed.
func (k *Kinesis) Doubtful() int64 { return k.doubtful.Load() }

// Throttles counts the calls in which Kinesis refused records for their rate.
func (k *Kinesis) Throttles() int64 { return k.throttles.Load() }

// Close implements Sink.
func (k *Kinesis) Close(context.Context, bool) error { return nil }

// Check fails for a record that the stream cannot take.
func (k *Kinesis) Check(record *consumer.Record) error {
	const maxKey = 256
	info, key := k.stream.Info(), keyOf(record)
	if size := len(record.Data) + len(key); size > info.MaxRecordBytes {
		return fmt.Errorf("it is %s bytes with its key, and stream %s takes at most %s; raise that with `aws kinesis update-max-record-size`",
			text.Number(size), info.Name, text.Number(info.MaxRecordBytes))
	}
	if key == "" || len(key) > maxKey && len([]rune(key)) > maxKey {
		return fmt.Errorf("a partition key has 1 to %d characters", maxKey)
	}
	return nil
}

// Write implements Sink.
func (k *Kinesis) Write(ctx context.Context, batch Batch) error {
	records := make([]*consumer.Record, len(batch.Records))
	for i := range batch.Records {
		records[i] = &batch.Records[i]
		if err := k.Check(records[i]); err != nil {
			return fmt.Errorf("cannot put record %s of %s: %w", records[i].Before(), batch.Shard, err)
		}
	}
	if err := k.deliver(ctx, records); err != nil {
		return fmt.Errorf("put records into %s: %w", k.stream.Info().Name, err)
	}
	return nil
}

func (k *Kinesis) deliver(ctx context.Context, records []*consumer.Record) error {
	shards, aggregate := newShardMap(k.stream.Lineage()), k.options.Aggregate
	lanes := splitIntoLanes(records, shards, aggregate)
	waits := backoff.NewExponentialBackOff()
	waits.InitialInterval, waits.MaxInterval = max(k.options.FlushWait, time.Millisecond), max(k.options.FlushWait, 2*time.Second)
	progressed := time.Now()
	for len(lanes) > 0 {
		entries := nextCall(lanes, shards, aggregate)
		results, err := k.put(ctx, entries)
		if err != nil {
			return err
		}
		outcome := k.settle(entries, results)
		lanes = dropFinished(lanes, len(entries))
		if outcome.landed > 0 {
			progressed = time.Now()
			waits.Reset()
		} else if time.Since(progressed) > refusalTime {
			return fmt.Errorf("every record was refused for %s, last with %s", text.Duration(refusalTime), outcome.refusal)
		}
		if outcome.refusal != "" {
			if err := wait.Sleep(ctx, waits.NextBackOff()); err != nil {
				return err
			}
		}
		if outcome.resharded {
			if err := k.stream.Refresh(ctx); err != nil {
				return err
			}
			// While the listing lags, each aggregate would go astray again. Plain records cannot.
			stale := shards
			shards = newShardMap(k.stream.Lineage())
			aggregate = aggregate && !slices.EqualFunc(stale, shards, func(a, b consumer.Shard) bool { return a.ID == b.ID })
			lanes = splitIntoLanes(remaining(lanes), shards, aggregate)
		}
	}
	return nil
}

type callOutcome struct {
	landed    int
	refusal   string
	resharded bool
}

// settle moves on each lane whose entry landed.
func (k *Kinesis) settle(entries []entry, results []types.PutRecordsResultEntry) callOutcome {
	var outcome callOutcome
	lineage, throttled := k.stream.Lineage(), false
	for i, result := range results {
		sent, landedOn := &entries[i], consumer.ShardID(aws.ToString(result.ShardId))
		_, listed := lineage.Shard(landedOn)
		switch code := aws.ToString(result.ErrorCode); {
		case code != "" || result.SequenceNumber == nil:
			outcome.refusal = cmp.Or(code, "no reason")
			throttled = throttled || code == "ProvisionedThroughputExceededException"
		case sent.count > 1 && landedOn != sent.shard:
			// After a reshard some of its keys belong elsewhere, and KCL drops such an aggregate whole.
			outcome.resharded, outcome.refusal = true, "an aggregate on the wrong shard"
			k.doubtful.Add(int64(sent.count))
		default:
			outcome.landed++
			outcome.resharded = outcome.resharded || !listed
			sent.lane.records = sent.lane.records[sent.count:]
		}
	}
	if throttled {
		k.noteThrottle()
	}
	return outcome
}

func (k *Kinesis) noteThrottle() {
	k.throttles.Add(1)
	k.paced.Store(true)
}

// dropFinished removes the empty lanes among the first n.
func dropFinished(lanes []*lane, n int) []*lane {
	open := slices.DeleteFunc(slices.Clone(lanes[:n]), func(l *lane) bool { return len(l.records) == 0 })
	lanes = lanes[n-len(open):]
	copy(lanes, open)
	return lanes
}

func remaining(lanes []*lane) []*consumer.Record {
	var records []*consumer.Record
	for _, l := range lanes {
		records = append(records, l.records...)
	}
	return records
}

func (k *Kinesis) put(ctx context.Context, entries []entry) ([]types.PutRecordsResultEntry, error) {
	input := &kinesis.PutRecordsInput{StreamName: k.name, StreamARN: k.arn}
	count := 0
	for _, e := range entries {
		input.Records, count = append(input.Records, e.request), count+e.count
	}
	if err := wait.Sleep(ctx, k.reserve(entries)); err != nil {
		return nil, err
	}
	if err := k.connections.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer k.connections.Release(1)
	return awsconn.Retry(ctx, k.cfg, awsconn.Steady, func() ([]types.PutRecordsResultEntry, error) {
		ctx, cancel := context.WithTimeout(ctx, putTimeout)
		defer cancel()
		reply, err := k.client.PutRecords(ctx, input)
		if err == nil && len(reply.Records) == len(entries) {
			return reply.Records, nil
		}
		if err = cmp.Or(err, awsconn.ErrIncomplete); awsconn.Throttled(err) {
			k.noteThrottle()
		} else if awsconn.Transient(err) {
			k.doubtful.Add(int64(count))
		}
		return nil, err
	})
}

// reserve takes the entries out of their shards' quotas, and says how long they must wait.
func (k *Kinesis) reserve(entries []entry) (delay time.Duration) {
	if !k.paced.Load() {
		return 0
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	now := time.Now()
	for _, e := range entries {
		quota, ok := k.quotas[e.shard]
		if !ok {
			quota = writeQuota{rate.NewLimiter(quotaRecordsPerSecond, quotaRecordsPerSecond), rate.NewLimiter(quotaBytesPerSecond, quotaBytesPerSecond)}
			k.quotas[e.shard] = quota
		}
		delay = max(delay, quota.records.ReserveN(now, 1).DelayFrom(now))
		for size := e.size(); size > 0; size -= quotaBytesPerSecond {
			delay = max(delay, quota.bytes.ReserveN(now, min(size, quotaBytesPerSecond)).DelayFrom(now))
		}
	}
	return delay
}
