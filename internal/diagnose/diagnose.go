package diagnose

import (
	"cmp"
	"slices"
)

// The ids of the findings about a consumer.
const (
	WrongStream       ID = "wrong-stream"
	WrongFormat       ID = "wrong-format"
	OffsetLog         ID = "offset-log"
	CommitMissing     ID = "commit-missing"
	KPLNotDecoded     ID = "kpl-not-decoded"
	Poison            ID = "poison"
	BatchUncommitted  ID = "batch-uncommitted"
	LambdaFailing     ID = "lambda-failing"
	ShardExpired      ID = "shard-expired"
	PastRetention     ID = "past-retention"
	ReshardSkip       ID = "reshard-skip"
	FloatingPosition  ID = "floating-position"
	ParentBlocksChild ID = "parent-blocks-child"
	QuietGap          ID = "quiet-gap"
	OwnedNotMoving    ID = "owned-not-moving"
	TwoWriters        ID = "two-writers"
	Stopped           ID = "stopped"
	LeaseChurn        ID = "lease-churn"
	ReadThrottle      ID = "read-throttle"
	HotShard          ID = "hot-shard"
	TooSlow           ID = "too-slow"
	CatchingUp        ID = "catching-up"
	StaleCheckpoint   ID = "stale-checkpoint"
	Expiring          ID = "expiring"
	MaxLag            ID = "max-lag"
	CannotRewind      ID = "cannot-rewind"
	KPLPosition       ID = "kpl-position"
	FalseAge          ID = "false-age"
	Access            ID = "access"
	ClockSkew         ID = "clock-skew"
)

// A rule looks for one kind of finding.
type rule struct {
	id    ID
	check func(*Evidence) []Finding
	// causes are the findings that this one is a symptom of, the likeliest first.
	causes []ID
}

var (
	cannotStart = []ID{WrongStream, WrongFormat, OffsetLog, CommitMissing, ShardExpired}
	blocks      = slices.Concat([]ID{Poison, BatchUncommitted, ParentBlocksChild, QuietGap, OwnedNotMoving}, cannotStart)
)

// rules has causes before their symptoms, which is also the order of equally severe findings.
var rules = []rule{
	{WrongStream, perStream(wrongStream), nil},
	{WrongFormat, once(wrongFormat), nil},
	{OffsetLog, once(offsetLog), nil},
	{CommitMissing, perStream(commitMissing), nil},
	{CommitMissing, perStream(leftoverCommits), nil},
	{KPLNotDecoded, perStream(kplNotDecoded), nil},
	{Poison, perStream(poison), nil},
	{Poison, perStream(emptyRecord), nil},
	{ShardExpired, perStream(shardExpired), []ID{WrongStream}},
	{BatchUncommitted, once(batchUncommitted), []ID{Poison, WrongStream, WrongFormat}},
	{BatchUncommitted, perStream(lambdaBlocked), []ID{Poison, KPLNotDecoded}},
	{LambdaFailing, perStream(lambdaFailing), nil},
	{PastRetention, perStream(pastRetention), []ID{WrongStream}},
	{ReshardSkip, perStream(unseenShards), []ID{WrongStream}},
	{ReshardSkip, perStream(closedUnread), nil},
	{FloatingPosition, perStream(floatingPosition), nil},
	{ParentBlocksChild, perStream(parentBlocksChild), nil},
	{QuietGap, perStream(quietGap), nil},
	{OwnedNotMoving, perStream(ownedNotMoving), nil},
	{TwoWriters, once(twoWriters), nil},
	{Stopped, perStream(sparkStopped), cannotStart},
	{Stopped, perStream(kclStopped), cannotStart},
	{Stopped, perStream(lambdaStopped), nil},
	{LeaseChurn, perStream(leaseChurn), nil},
	{ReadThrottle, perStream(readThrottle), nil},
	{HotShard, perStream(hotShard), nil},
	{TooSlow, perStream(tooSlow), []ID{ReadThrottle, HotShard, LeaseChurn}},
	{CatchingUp, perStream(catchingUp), nil},
	{StaleCheckpoint, perStream(staleCheckpoint), nil},
	{Expiring, perStream(expiring), slices.Concat([]ID{PastRetention}, blocks)},
	{MaxLag, perStream(maxLag), blocks},
	{CannotRewind, perStream(cannotRewind), nil},
	{KPLPosition, perStream(kplPosition), nil},
	{FalseAge, perStream(falseAge), nil},
	{Access, once(access), nil},
	{ClockSkew, once(clockSkew), nil},
}

// IDs lists every kind of finding about a consumer.
func IDs() []ID {
	var ids []ID
	for _, r := range rules {
		if !slices.Contains(ids, r.id) {
			ids = append(ids, r.id)
		}
	}
	return ids
}

func once(check func(*Evidence) *Finding) func(*Evidence) []Finding {
	return func(e *Evidence) []Finding {
		if finding := check(e); finding != nil {
			return []Finding{*finding}
		}
		return nil
	}
}

func perStream(check func(*Evidence, *Stream) *Finding) func(*Evidence) []Finding {
	return func(e *Evidence) (findings []Finding) {
		for _, stream := range e.Streams {
			if finding := check(e, stream); finding != nil {
				finding.Stream = stream.name()
				findings = append(findings, *finding)
			}
		}
		return findings
	}
}

// Consumer applies every rule. Root causes come by severity, each followed by its symptoms.
func Consumer(e *Evidence) []Finding {
	var families [][]Finding
	for _, r := range rules {
		for _, finding := range r.check(e) {
			finding.ID = r.id
			if i := familyOf(families, finding, r.causes); i >= 0 {
				finding.CausedBy = families[i][0].ID
				families[i] = append(families[i], finding)
			} else {
				families = append(families, []Finding{finding})
			}
		}
	}
	slices.SortStableFunc(families, func(a, b []Finding) int { return cmp.Compare(a[0].Severity.Rank(), b[0].Severity.Rank()) })
	findings := orEmpty(slices.Concat(families...))
	buyTimeFirst(findings)
	return findings
}

// familyOf finds the cause of a finding. Nothing folds under what is less severe than itself.
func familyOf(families [][]Finding, finding Finding, causes []ID) int {
	for _, cause := range causes {
		i := slices.IndexFunc(families, func(family []Finding) bool {
			return family[0].Severity.Rank() <= finding.Severity.Rank() && slices.ContainsFunc(family, func(f Finding) bool {
				return f.ID == cause && (f.Stream == "" || finding.Stream == "" || f.Stream == finding.Stream)
			})
		})
		if i >= 0 {
			return i
		}
	}
	return -1
}

// buyTimeFirst makes extending retention the report's first step when time is short.
func buyTimeFirst(findings []Finding) {
	for _, finding := range findings {
		if finding.ID == Expiring && !slices.ContainsFunc(findings[0].Steps, func(s Step) bool { return s.Command == finding.Steps[0].Command }) {
			findings[0].Steps = slices.Concat(finding.Steps[:1], findings[0].Steps)
		}
	}
}
