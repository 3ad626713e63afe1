package diagnose

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/shardscope/shardscope/checkpoint"
	"github.com/shardscope/shardscope/consumer"
	"github.com/shardscope/shardscope/internal/text"
)

const day = 24 * time.Hour

func wrongStream(e *Evidence, s *Stream) *Finding {
	foreign := s.where(func(shard *Shard) bool { return shard.Foreign != nil })
	f := &Finding{Severity: Critical, Shards: ids(foreign), Summary: sentence("the checkpoint does not belong to the stream that is now called %s", s.name())}
	if s.Recorded != "" {
		f.Evidence = append(f.Evidence, sentence("the checkpoint was written for stream %s", s.Recorded))
	}
	if log := e.Progress.Log; log != nil && s.Info.Created.After(log.Last.Planned.Add(time.Minute)) && !slices.ContainsFunc(s.Shards, provesItsStream) {
		f.Evidence = append(f.Evidence, sentence("the stream was created at %s, after the last batch", e.when(s.Info.Created)))
	}
	if !s.StreamCreated.IsZero() && s.Info.Created.After(s.StreamCreated.Add(time.Minute)) {
		f.Evidence = append(f.Evidence, sentence("the leases are for a stream created at %s, and this one was created at %s", text.Time(s.StreamCreated), text.Time(s.Info.Created)))
	}
	f.Evidence = append(f.Evidence, each(foreign, func(shard *Shard) string {
		if owner := shard.Foreign.Owner; owner != "" {
			return sentence("the position of shard %s is a sequence number of shard %s", shard.Shard.Short(), owner.Short())
		}
		return sentence("the position of shard %s did not come from this stream", shard.Shard.Short())
	})...)
	if len(f.Evidence) == 0 {
		return nil
	}
	if s.Info.ARN != "" {
		f.Evidence = append(f.Evidence, sentence("the stream looked at is %s", s.Info.ARN))
	}
	f.Steps = []Step{
		advice("Check the stream's name, region and account."),
		e.ours("See what this stream holds:", "replay", s.Stream, "--limit", "10"),
	}
	if s.Mapping == nil {
		f.Steps = append(f.Steps, e.reposition("If it was deleted and made again, start the consumer at its oldest record:", s, "--to", "earliest", "--in-place"))
	}
	return f
}

// provesItsStream reports whether the shard's position is known to come from this very shard.
func provesItsStream(shard *Shard) bool {
	origin, dated := shard.Resume.Sequence.Origin()
	return dated && shard.Foreign == nil && origin.ShardCreated.Equal(shard.Created)
}

// Lost is the stretch that expired unread, or nil. A lease that is being renewed and
// has nothing old waiting is on an idle shard, unless the loss is certain.
func (e *Evidence) Lost(shard *Shard) *consumer.Loss {
	loss := shard.Probe.Loss
	if loss != nil && !loss.Certain && renewed(shard) && e.Lag(shard) <= longWait {
		return nil
	}
	return loss
}

func pastRetention(e *Evidence, s *Stream) *Finding {
	shards := s.where(func(shard *Shard) bool { return e.Lost(shard) != nil && !shard.Unlisted })
	if len(shards) == 0 {
		return nil
	}
	verdict := "may have expired"
	if slices.ContainsFunc(shards, func(shard *Shard) bool { return shard.Probe.Loss.Certain }) {
		verdict = "have expired"
	}
	f := &Finding{
		Severity: Critical,
		Shards:   ids(shards),
		Summary:  sentence("unread records %s on %s: the position is older than the stream's %s of retention", verdict, named(shards), text.Duration(s.Info.Retention)),
		Evidence: each(shards, func(shard *Shard) string {
			loss := shard.Probe.Loss
			stretch := "before " + text.Time(loss.To)
			if !loss.From.IsZero() {
				stretch = fmt.Sprintf("from %s to %s (%s)", text.Time(loss.From), text.Time(loss.To), text.Duration(loss.To.Sub(loss.From)))
			}
			return sentence("shard %s: the stretch %s is gone; %s", shard.Shard.Short(), stretch, loss.Evidence)
		}),
		Steps: []Step{
			e.extendRetention(s, "Stop more from expiring (longer retention is billed, and brings nothing back):"),
			e.saveUnprocessed("Save what is left:", s, nil),
			advice("Kinesis gives no error for such a position, and goes on from its oldest record. Fill the gap from the producer's side."),
		},
	}
	if s.Mapping == nil {
		f.Steps = append(f.Steps, e.repair("Once the loss is noted, move the checkpoint to the oldest record that remains:", s))
	}
	return f
}

func shardExpired(e *Evidence, s *Stream) *Finding {
	shards := s.where(func(shard *Shard) bool { return shard.Unlisted && !shard.Finished() })
	if len(shards) == 0 {
		return nil
	}
	f := &Finding{
		Severity: Critical,
		Shards:   ids(shards),
		Summary:  sentence("the checkpoint never finished %s, which the stream no longer lists; any unread records there are gone", named(shards)),
		Evidence: each(shards, func(shard *Shard) string {
			if at, ok := shard.Range().Start(); ok {
				return sentence("shard %s was read up to about %s, and not to SHARD_END", shard.Shard.Short(), e.when(at))
			}
			return sentence("shard %s is at %s, and not at SHARD_END", shard.Shard.Short(), shard.Resume)
		}),
		Steps: []Step{e.saveUnprocessed("Save what is left of the stream:", s, nil)},
	}
	why := "The lease can hold its children up."
	switch s.Kind {
	case checkpoint.SparkKinesis:
		why = "A restart fails on that shard."
	case checkpoint.SparkAWSKinesis:
		why = "By default a restart drops that shard in silence."
	default:
	}
	f.Steps = append(f.Steps, e.repair(why+" Once the loss is noted, go on with the children, from their oldest records:", s))
	return f
}

func expiring(e *Evidence, s *Stream) *Finding {
	short := min(s.Info.Retention/4, day)
	shards := s.where(func(shard *Shard) bool {
		left, waiting := e.ExpiresIn(s, shard)
		if !waiting || left >= short || shard.Basis == checkpoint.Unreadable || current(e, shard) {
			return false
		}
		// A consumer that is gaining moves away from the horizon, and a first batch starts on it.
		_, gains := e.CatchUp(s, shard)
		return !gains && (shard.Resume.Type != consumer.TrimHorizon || !s.spark() || e.Stalled() || e.sparkSilent())
	})
	if len(shards) == 0 {
		return nil
	}
	worst, _ := e.worstLag(shards)
	left, _ := e.ExpiresIn(s, worst)
	f := &Finding{
		Severity: Critical,
		Shards:   ids(shards),
		Summary:  sentence("unread records start to expire in %s", text.Duration(left)),
		Evidence: []string{e.waiting(shards), sentence("the stream keeps records for %s", text.Duration(s.Info.Retention))},
		Steps: []Step{
			e.extendRetention(s, "Buy time first (longer retention is billed):"),
			e.saveUnprocessed("Or copy the unread records out:", s, nil),
		},
	}
	if left < time.Minute {
		f.Summary = "Unread records are expiring now."
	}
	if speed, known := e.Speed(s, worst); known && speed > 0 && speed < 1 {
		f.Evidence = append(f.Evidence, sentence("the consumer is moving, and at its speed the horizon overtakes it in about %s", text.Duration(time.Duration(float64(left)/(1-speed)))))
	}
	return f
}

func (e *Evidence) extendRetention(s *Stream, why string) Step {
	const week, year = 7 * day, 365 * day
	if s.Info.Retention >= year {
		return e.saveUnprocessed("Retention is at its maximum, so copy the unread records out first:", s, nil)
	}
	hours := int(min(max(2*s.Info.Retention, week), year).Hours())
	stream := []string{"--stream-name", s.Stream}
	if s.Stream != s.name() {
		stream[0] = "--stream-arn"
	}
	return e.aws(why, s.Info.Region, "kinesis", "increase-stream-retention-period", stream[0], stream[1], "--retention-period-hours", strconv.Itoa(hours))
}

// missed reports whether a running Spark job would have noticed by now what happened at t.
func (e *Evidence) missed(t time.Time) bool {
	log := e.Progress.Log
	if !log.Last.Committed {
		return e.Stalled()
	}
	if t.Before(log.Last.Planned) {
		t = log.Last.Planned
	}
	return e.Now.Sub(t) > max(30*time.Second, 2*rhythmOf(log).interval)
}

// unseenShards is a reshard that a job which starts new shards at LATEST has not seen.
func unseenShards(e *Evidence, s *Stream) *Finding {
	if !s.spark() {
		return nil
	}
	shards := s.where(func(shard *Shard) bool {
		start := s.NewShards.For(shard.Shard).Type
		return shard.Basis == checkpoint.Unseen && (start == "" || start == consumer.Latest)
	})
	if !slices.ContainsFunc(shards, func(shard *Shard) bool { return e.missed(shard.Created) }) {
		return nil
	}
	option := "startingPosition"
	if s.Kind == checkpoint.SparkAWSKinesis {
		option = "kinesis.startingPosition"
	}
	atRisk := slices.DeleteFunc(slices.Clone(shards), (*Shard).Drained)
	f := &Finding{Severity: Critical, Summary: sentence("a restart would skip the records waiting in %s, made by a reshard that the job has not seen", named(atRisk))}
	if len(atRisk) == 0 {
		atRisk = shards
		f.Severity, f.Summary = Warning, sentence("a restart would skip whatever reaches %s before it, as the job has not seen that reshard", named(shards))
	}
	f.Shards = ids(atRisk)
	f.Evidence = each(atRisk, func(shard *Shard) string {
		if record := shard.Unread(); record != nil {
			return sentence("shard %s has no position in the checkpoint, and records since %s", shard.Shard.Short(), e.when(record.Arrival))
		}
		return sentence("shard %s has no position in the checkpoint", shard.Shard.Short())
	})
	f.Evidence = append(f.Evidence, "With LATEST, the connector starts a new shard at the time of the restart.")
	f.Steps = []Step{
		advice("Restart the job with %s=trim_horizon. It counts only for shards with no position, so nothing repeats.", option),
		e.saveUnprocessed("Or save those records before the restart:", s, atRisk),
		e.repair("Or give those shards a position, with the job stopped:", s),
	}
	if s.NewShards.Evidence == "" {
		f.Evidence = append(f.Evidence, "The checkpoint no longer shows the job's startingPosition, so the default, LATEST, is assumed.")
		f.Steps = append(f.Steps, e.inspectAgain("If the job already has trim_horizon, say so:", "--option", option+"=trim_horizon"))
	} else {
		f.Evidence = append(f.Evidence, sentence("the job uses LATEST: %s", s.NewShards.Evidence))
	}
	return f
}

// closedUnread is a closed shard that the connector has given up, or is about to, with records left in it.
func closedUnread(e *Evidence, s *Stream) *Finding {
	dropped := s.where(func(shard *Shard) bool { return shard.Basis == checkpoint.Dropped && shard.Unread() != nil })
	shards := s.where(func(shard *Shard) bool {
		return s.Kind == checkpoint.SparkAWSKinesis && shard.Closed && shard.Unread() != nil && e.missed(shard.Ended)
	})
	f := &Finding{Severity: Critical}
	switch {
	case len(dropped) > 0:
		shards = dropped
		f.Summary = sentence("the job has dropped %s with records still unread, and will not go back", named(shards))
		f.Steps = []Step{e.ours("Recover them now, since the next batch forgets that position:",
			"replay", s.Stream, "--shard", shards[0].Shard.Short(), "--from", shards[0].Resume.String(), "--sink", s.name()+"-skipped.jsonl")}
		if len(shards) > 1 {
			f.Steps[0] = e.saveUnprocessed(f.Steps[0].Text, s, shards)
		}
	case len(shards) > 0:
		f.Summary = sentence("under aws-kinesis 2.0.0, a restart would skip the unread records of closed %s", named(shards))
		f.Steps = []Step{
			e.saveUnprocessed("Save them before the job restarts:", s, shards),
			advice("Or let release 1.4.2 or earlier drain the closed shards."),
		}
	default:
		return nil
	}
	f.Shards = ids(shards)
	f.Evidence = each(shards, func(shard *Shard) string {
		return sentence("shard %s is closed, and its next unread record arrived at %s", shard.Shard.Short(), e.when(shard.Unread().Arrival))
	})
	if s.Kind == checkpoint.SparkAWSKinesis {
		f.Evidence = append(f.Evidence, "From 2.0.0 the connector ends every closed shard, read or not. A checkpoint does not record the release.")
	}
	return f
}

func floatingPosition(e *Evidence, s *Stream) *Finding {
	shards := s.where(func(shard *Shard) bool { return shard.Sentinel == consumer.Latest })
	if len(shards) == 0 {
		return nil
	}
	f := &Finding{
		Severity: Info,
		Shards:   ids(shards),
		Summary:  sentence("the stored position of %s is LATEST, so records that arrive while nothing reads there are skipped", named(shards)),
		Evidence: []string{"LATEST names no place: it means the tip of the shard at each new start."},
	}
	if !s.spark() {
		if e.SampleGap > 0 && !slices.ContainsFunc(shards, renewed) {
			f.Severity = Critical
			f.Evidence = append(f.Evidence, sentence("no worker renewed those leases in %s", text.Duration(e.SampleGap)))
		}
		f.Steps = []Step{e.repair("The first checkpoint on a shard ends this. To skip nothing, stop the workers and start those leases at their oldest record:", s)}
		return f
	}
	if waiting := slices.DeleteFunc(slices.Clone(shards), func(shard *Shard) bool { return shard.Unread() == nil }); len(waiting) > 0 {
		f.Severity = Critical
		f.Evidence = append(f.Evidence, e.waiting(waiting))
	}
	f.Steps = []Step{
		e.saveUnprocessed("Save what has arrived since the last batch:", s, shards),
		e.repair("Or stop the job, and give those shards a fixed place:", s),
		advice("Use a release of the connector that stores AT_TIMESTAMP, and never write LATEST into a checkpoint."),
	}
	return f
}
