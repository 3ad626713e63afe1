package ops

import (
	"cmp"
	"slices"
	"time"

	"github.com/shardscope/shardscope/checkpoint"
	"github.com/shardscope/shardscope/consumer"
	"github.com/shardscope/shardscope/internal/diagnose"
	"github.com/shardscope/shardscope/internal/text"
)

// Health is a report in one word.
type Health string

// The kinds of health. Unknown is no warning, and no measure of lag either.
const (
	Healthy  Health = "healthy"
	Warning  Health = "warning"
	Critical Health = "critical"
	Unknown  Health = "unknown"
	// NotKinesis is a checkpoint in a Survey that has only other sources.
	NotKinesis Health = "not-kinesis"
)

// ShardState is where a consumer stands on a shard.
type ShardState string

// The states of a shard.
const (
	// ShardBehind has an unread record, however young.
	ShardBehind   ShardState = "behind"
	ShardCaughtUp ShardState = "caught-up"
	// ShardFinished is closed, and read to its end.
	ShardFinished ShardState = "finished"
	// ShardLost has a position that is past retention.
	ShardLost ShardState = "past-retention"
	// ShardExpired is unfinished, and no longer listed.
	ShardExpired ShardState = "expired"
	// ShardForeign has a position from another shard or stream.
	ShardForeign ShardState = "wrong-stream"
	// ShardProbing has given only empty pages so far.
	ShardProbing ShardState = "probing"
	// ShardEstimated has only a Lambda function's iterator age.
	ShardEstimated ShardState = "estimated"
	ShardUnknown   ShardState = "unknown"
)

// InspectReport is what Inspect found. Its JSON is a contract with scripts.
type InspectReport struct {
	Kind     checkpoint.Kind `json:"kind"`
	Location string          `json:"location"`
	// At is the moment that ages are counted from, by AWS's clock where it was reached.
	At            time.Time          `json:"at"`
	Health        Health             `json:"health"`
	LastPlanned   *int64             `json:"last_planned_batch,omitempty"`
	LastCommitted *int64             `json:"last_committed_batch,omitempty"`
	Streams       []StreamReport     `json:"streams"`
	Shards        []ShardReport      `json:"shards"`
	Findings      []diagnose.Finding `json:"findings"`
	Unknowns      []diagnose.Unknown `json:"unknown"`
	Notes         []string           `json:"notes,omitempty"`

	// Final is false for an interim report.
	Final bool `json:"-"`
	// Progress is the checkpoint itself, with its log of batches.
	Progress *checkpoint.Progress `json:"-"`

	scans   []scan
	streams []*diagnose.Stream
}

// StreamReport is one of the consumer's streams. Only its origin is known if Kinesis was not reached.
type StreamReport struct {
	checkpoint.Origin

	ARN         string                 `json:"arn,omitempty"`
	Region      string                 `json:"region,omitempty"`
	RetentionMs int64                  `json:"retention_ms,omitempty"`
	OpenShards  int                    `json:"open_shards,omitempty"`
	FanOut      int                    `json:"fan_out_consumers,omitempty"`
	Mapping     *checkpoint.Mapping    `json:"mapping,omitempty"`
	Loads       []diagnose.Load        `json:"loads,omitempty"`
	Metrics     diagnose.StreamMetrics `json:"-"`
	Lineage     *consumer.Lineage      `json:"-"`
}

// ShardReport is the consumer's place in one shard. What is not known is nil or zero.
type ShardReport struct {
	Stream string            `json:"stream"`
	Source string            `json:"source,omitempty"`
	Shard  consumer.ShardID  `json:"shard"`
	State  ShardState        `json:"state"`
	Closed bool              `json:"closed,omitempty"`
	Resume consumer.Position `json:"resume"`
	Basis  checkpoint.Basis  `json:"resume_basis"`
	// NextSequence is the first record that the consumer has not processed.
	NextSequence consumer.Sequence `json:"next_sequence,omitempty"`
	// LagMs is that record's age, and 0 when there is none.
	LagMs *int64 `json:"lag_ms,omitempty"`
	// LagAtLeastMs and LagAtMostMs bound the lag while the probe is unfinished.
	LagAtLeastMs *int64 `json:"lag_at_least_ms,omitempty"`
	LagAtMostMs  *int64 `json:"lag_at_most_ms,omitempty"`
	ExpiresInMs  *int64 `json:"expires_in_ms,omitempty"`
	// Speed is seconds of the stream per second, and CatchUpMs the time until current. Both are estimates.
	Speed     *float64       `json:"speed,omitempty"`
	CatchUpMs *int64         `json:"catch_up_ms,omitempty"`
	Loss      *consumer.Loss `json:"loss,omitempty"`
	Lease     *LeaseReport   `json:"lease,omitempty"`
}

// LeaseReport is a KCL lease, how it moved between two scans, and the application's own metrics for it.
type LeaseReport struct {
	checkpoint.Lease

	Renewed       *bool    `json:"renewed,omitempty"`
	Moved         *bool    `json:"checkpoint_moved,omitempty"`
	PreviousOwner string   `json:"previous_owner,omitempty"`
	BehindMs      *int64   `json:"millis_behind_latest,omitempty"`
	PerMinute     *float64 `json:"records_per_minute,omitempty"`
}

// Lag is the shard's lag, or its lower bound, and 0 if neither is known.
func (s ShardReport) Lag() time.Duration {
	return time.Duration(*cmp.Or(s.LagMs, s.LagAtLeastMs, new(int64))) * time.Millisecond
}

// LagText is the lag for people, marked where it is an estimate or a bound. It is "" where there is none.
func (s ShardReport) LagText() string {
	span := func(ms *int64) string { return text.Duration(time.Duration(*ms) * time.Millisecond) }
	switch {
	case s.State == ShardFinished:
		return ""
	case s.LagMs != nil && s.Basis == checkpoint.Estimated:
		return "~" + span(s.LagMs)
	case s.LagMs != nil:
		return span(s.LagMs)
	case s.LagAtLeastMs != nil:
		return "≥" + span(s.LagAtLeastMs)
	case s.LagAtMostMs != nil:
		return "≤" + span(s.LagAtMostMs)
	default:
		return ""
	}
}

// Trend is which way a shard's lag is going.
type Trend string

// The trends. An unknown one is "".
const (
	CatchingUp    Trend = "catching up"
	Steady        Trend = "steady"
	FallingBehind Trend = "falling behind"
	NotMoving     Trend = "not moving"
)

// Trend sorts the shard by its speed.
func (s ShardReport) Trend() Trend {
	switch {
	case s.CatchUpMs != nil:
		return CatchingUp
	case s.Speed == nil:
		return ""
	case *s.Speed < 0.05:
		return NotMoving
	case *s.Speed < 0.95:
		return FallingBehind
	default:
		return Steady
	}
}

// Measured reports whether the shard's lag is known.
func (s ShardReport) Measured() bool { return s.LagMs != nil }

// WorstLag is the greatest lag of any shard. It reports false if no unfinished shard's is known.
func (r *InspectReport) WorstLag() (lag time.Duration, known bool) {
	for _, shard := range r.Shards {
		lag = max(lag, shard.Lag())
		known = known || shard.State != ShardFinished && (shard.Measured() || shard.Lag() > 0)
	}
	return lag, known
}

// ByLag lists the shards worst first.
func (r *InspectReport) ByLag() []ShardReport {
	order := []ShardState{ShardForeign, ShardExpired, ShardLost, ShardBehind, ShardEstimated, ShardProbing, ShardUnknown, ShardCaughtUp, ShardFinished}
	return slices.SortedStableFunc(slices.Values(r.Shards), func(a, b ShardReport) int {
		return cmp.Or(slices.Index(order, a.State)-slices.Index(order, b.State), cmp.Compare(b.Lag(), a.Lag()))
	})
}

func (g *inspection) report(final bool) *InspectReport {
	g.mu.Lock()
	defer g.mu.Unlock()
	e := g.evidence
	r := &InspectReport{
		Kind: e.Progress.Kind, Location: e.Progress.Location, At: e.Now.UTC(), Notes: e.Progress.Notes,
		Streams: []StreamReport{}, Shards: []ShardReport{}, Unknowns: append([]diagnose.Unknown{}, e.Unknowns...),
		Findings: diagnose.Consumer(e), Final: final, Progress: e.Progress,
	}
	if final {
		r.streams, r.scans = e.Streams, g.scans
	}
	if log := e.Progress.Log; log != nil {
		if entry, ok := log.LastPlanned(); ok {
			r.LastPlanned = &entry.ID
		}
		if entry, ok := log.LastCommitted(); ok {
			r.LastCommitted = &entry.ID
		}
	}
	for _, s := range e.Streams {
		stream := StreamReport{
			Origin: s.Origin, ARN: s.Info.ARN, Region: s.Info.Region, RetentionMs: s.Info.Retention.Milliseconds(),
			FanOut: s.Info.FanOutConsumers, Mapping: s.Mapping, Loads: s.Loads(), Metrics: s.Metrics, Lineage: s.Lineage,
		}
		if s.Lineage != nil {
			stream.OpenShards = len(s.Lineage.Open())
		}
		r.Streams = append(r.Streams, stream)
		for _, shard := range s.Shards {
			r.Shards = append(r.Shards, reportShard(e, s, shard))
		}
	}
	r.Health = r.health(e.MaxLag)
	return r
}

// health is Unknown while a shard has not been looked at. One that has given only empty
// pages counts as idle, unless that leaves a limit on lag undecided.
func (r *InspectReport) health(maxLag time.Duration) Health {
	undecided := func(shard ShardReport) bool {
		if shard.State == ShardProbing {
			return maxLag > 0 && (shard.LagAtMostMs == nil || *shard.LagAtMostMs > maxLag.Milliseconds())
		}
		return shard.State == ShardUnknown && shard.Basis != checkpoint.Floating
	}
	_, measured := r.WorstLag()
	switch worst := diagnose.Worst(r.Findings); {
	case worst == diagnose.Critical:
		return Critical
	case worst == diagnose.Warning:
		return Warning
	case !measured, slices.ContainsFunc(r.Shards, undecided):
		return Unknown
	default:
		return Healthy
	}
}

func millisOf(d time.Duration) *int64 { return new(max(d, 0).Milliseconds()) }

func reportShard(e *diagnose.Evidence, s *diagnose.Stream, shard *diagnose.Shard) ShardReport {
	r := ShardReport{
		Stream: checkpoint.StreamName(s.Stream), Source: s.Name, Shard: shard.Shard, State: ShardUnknown, Closed: shard.Closed,
		Resume: shard.Resume, Basis: shard.Basis, Loss: e.Lost(shard), Lease: reportLease(shard),
	}
	switch {
	case shard.Finished():
		r.State, r.LagMs = ShardFinished, millisOf(0)
	case shard.Unlisted:
		r.State = ShardExpired
	case shard.Foreign != nil:
		r.State = ShardForeign
	case shard.Probe.Next != nil:
		r.State, r.NextSequence, r.LagMs = ShardBehind, shard.Probe.Next.Sequence, millisOf(e.Lag(shard))
	case shard.Drained():
		r.State, r.LagMs = ShardCaughtUp, millisOf(0)
	case shard.Probed:
		r.State = ShardProbing
		if shard.Witness != nil {
			r.State, r.LagAtLeastMs = ShardBehind, millisOf(e.Lag(shard))
		}
		if !shard.Probe.Reached.IsZero() {
			r.LagAtMostMs = millisOf(e.Now.Sub(shard.Probe.Reached))
		}
	case e.LambdaCurrent(s):
		r.State, r.LagMs = ShardEstimated, &s.Mapping.AgeMillis
	}
	if r.Loss != nil {
		r.State = ShardLost
	}
	if left, waiting := e.ExpiresIn(s, shard); waiting {
		r.ExpiresInMs = millisOf(left)
		if speed, known := e.Speed(s, shard); known {
			r.Speed = &speed
		}
		if eta, gains := e.CatchUp(s, shard); gains {
			r.CatchUpMs = millisOf(eta)
		}
	}
	return r
}

func reportLease(shard *diagnose.Shard) *LeaseReport {
	if shard.Lease == nil {
		return nil
	}
	r := &LeaseReport{Lease: *shard.Lease}
	if m := shard.Movement; m != nil {
		r.Renewed, r.Moved = new(m.Renewed()), new(m.Moved())
		if m.From.Lease.Owner != r.Owner {
			r.PreviousOwner = m.From.Lease.Owner
		}
	}
	if behind, ok := shard.Behind.Last(); ok {
		r.BehindMs = new(int64(behind.Value))
	}
	if processed, ok := shard.Processed.Last(); ok {
		r.PerMinute = &processed.Value
	}
	return r
}
