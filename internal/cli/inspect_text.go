package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shardscope/shardscope/checkpoint"
	"github.com/shardscope/shardscope/consumer"
	"github.com/shardscope/shardscope/internal/ops"
	"github.com/shardscope/shardscope/internal/text"
)

// shownShards keeps the findings on the screen, however many shards there are.
const shownShards = 16

// writeReport lays a report out in any markup: the verdict, the findings, then the shards.
func writeReport(page reportPage, report *ops.InspectReport, all bool) {
	page.title(string(report.Health), report.Location)
	page.facts(reportFacts(report))
	writeFindings(page, report.Findings)
	if len(report.Findings) == 0 && report.Health == ops.Healthy {
		page.paragraph("Nothing is wrong.")
	}
	shards := report.ByLag()
	if !all && len(shards) > shownShards {
		shards = shards[:shownShards]
	}
	if len(shards) > 0 {
		page.table(shardTable(report, shards))
	}
	if hidden := len(report.Shards) - len(shards); hidden > 0 {
		page.paragraph(fmt.Sprintf("And %s, none further behind; --all lists them.", text.Count(hidden, "more shard")))
	}
	if rows := loadTable(report, all); len(rows) > 1 {
		page.table(rows)
	}
	var remarks [][2]string
	for _, unknown := range report.Unknowns {
		remarks = append(remarks, [2]string{"Unknown", unknown.What + ": " + unknown.Why})
	}
	for _, note := range report.Notes {
		remarks = append(remarks, [2]string{"Note", note})
	}
	if len(remarks) > 0 {
		page.gap()
		page.facts(remarks)
	}
}

var kindNames = map[checkpoint.Kind]string{
	checkpoint.SparkKinesis:    "Spark, kinesis connector",
	checkpoint.SparkAWSKinesis: "Spark, aws-kinesis connector",
	checkpoint.Spark:           "Spark",
	checkpoint.KCL:             "KCL lease table",
	checkpoint.Lambda:          "Lambda; its position is an estimate from IteratorAge",
}

func reportFacts(report *ops.InspectReport) [][2]string {
	facts := [][2]string{{"Consumer", kindNames[report.Kind]}}
	for _, stream := range report.Streams {
		about := cmp.Or(checkpoint.StreamName(stream.Stream), "not named by the checkpoint")
		if stream.Lineage != nil {
			about += fmt.Sprintf(" in %s, %s, %s of retention", stream.Region, text.Count(stream.OpenShards, "open shard"), msDuration(stream.RetentionMs))
		}
		facts = append(facts, [2]string{"Stream", about})
		if stream.Mapping != nil {
			facts = append(facts, mappingFacts(stream.Mapping)...)
		}
	}
	if log := report.Progress.Log; log != nil && log.Last != nil {
		state := "is committed"
		if !log.Last.Committed {
			state = "is not committed"
		}
		facts = append(facts, [2]string{"Batch", fmt.Sprintf("%d began %s ago and %s", log.Last.ID, text.Duration(max(report.At.Sub(log.Last.Planned), 0)), state)})
	}
	return append(facts, [2]string{"Lag", describeLag(report)}, [2]string{"As of", text.Time(report.At)})
}

func mappingFacts(m *checkpoint.Mapping) [][2]string {
	retries, age, bisect := "unlimited retries", "no age limit", "no bisecting"
	if m.MaxRetries >= 0 {
		retries = fmt.Sprintf("retries limited to %d", m.MaxRetries)
	}
	if m.MaxRecordAgeSeconds >= 0 {
		age = "age limit " + text.Duration(time.Duration(m.MaxRecordAgeSeconds)*time.Second)
	}
	if m.Bisect {
		bisect = "bisecting"
	}
	return [][2]string{
		{"Mapping", fmt.Sprintf("%s is %s; last result %q", m.UUID, m.State, m.LastResult)},
		{"On error", strings.Join([]string{retries, age, bisect, "destination " + cmp.Or(m.OnFailure, "none")}, ", ")},
	}
}

func describeLag(report *ops.InspectReport) string {
	lag, known := report.WorstLag()
	if !known {
		return "unknown"
	}
	about := "none"
	if lag > 0 {
		about = text.Duration(lag)
	}
	var expiries []int64
	unmeasured := 0
	for _, shard := range report.Shards {
		if shard.ExpiresInMs != nil {
			expiries = append(expiries, *shard.ExpiresInMs)
		}
		if !shard.Measured() {
			unmeasured++
		}
	}
	if unmeasured > 0 {
		about += fmt.Sprintf(" as far as is known (%s not measured)", text.Count(unmeasured, "shard"))
	}
	if len(expiries) > 0 {
		about += "; the oldest unread record expires in " + msDuration(slices.Min(expiries))
	}
	return about
}

func msDuration(ms int64) string { return text.Duration(time.Duration(ms) * time.Millisecond) }

func shardTable(report *ops.InspectReport, shards []ops.ShardReport) [][]string {
	rows := [][]string{{"STREAM", "SHARD", "STATE", "LAG", "EXPIRES IN", "TREND", "RESUMES", "OWNER", "LEASE", "KCL METRICS"}}
	for _, shard := range shards {
		stream, state, expires := "", string(shard.State), ""
		if len(report.Streams) > 1 {
			stream = shard.Stream
		}
		if shard.Closed && shard.State != ops.ShardFinished && shard.State != ops.ShardExpired {
			state += ", closed"
		}
		if shard.ExpiresInMs != nil {
			expires = msDuration(*shard.ExpiresInMs)
		}
		rows = append(rows, append([]string{stream, shard.Shard.Short(), state, shard.LagText(), expires, trendCell(shard), resumeCell(shard)}, leaseCells(shard.Lease)...))
	}
	return rows
}

func trendCell(shard ops.ShardReport) string {
	if shard.Trend() == ops.CatchingUp {
		return "current in ~" + msDuration(*shard.CatchUpMs)
	}
	return string(shard.Trend())
}

var basisWords = map[checkpoint.Basis]string{
	checkpoint.BatchStart: " (batch's start)",
	checkpoint.Floating:   " (no fixed position)",
	checkpoint.Dropped:    " (dropped)",
	checkpoint.Unseen:     " (no position)",
	checkpoint.Estimated:  " (estimate)",
	checkpoint.Unreadable: " (unreadable)",
}

func resumeCell(shard ops.ShardReport) string {
	position := shard.Resume
	if position.Type == consumer.AtTimestamp {
		return text.Time(position.Time) + basisWords[shard.Basis]
	}
	if s := position.Sequence; len(s) > 16 {
		position.Sequence = s[:4] + "…" + s[len(s)-10:]
	}
	return position.String() + basisWords[shard.Basis]
}

func leaseCells(lease *ops.LeaseReport) []string {
	if lease == nil {
		return []string{"", "", ""}
	}
	var movement, own string
	switch {
	case lease.Renewed == nil:
	case lease.PreviousOwner != "":
		movement = "left " + lease.PreviousOwner
	case *lease.Moved:
		movement = "checkpointed"
	case *lease.Renewed:
		movement = "renewed"
	default:
		movement = "not renewed"
	}
	if lease.BehindMs != nil {
		own = msDuration(*lease.BehindMs) + " behind"
	}
	if lease.BehindMs != nil && lease.PerMinute != nil {
		own += ", " + text.Number(int64(*lease.PerMinute)) + "/min"
	}
	return []string{cmp.Or(lease.Owner, "nobody"), movement, own}
}

func loadTable(report *ops.InspectReport, all bool) [][]string {
	rows := [][]string{{"STREAM", "SHARD", "RECORDS/S", "SAMPLED", "TOP KEYS"}}
	for _, stream := range report.Streams {
		for i, load := range stream.Loads {
			if i == shownShards && !all {
				break
			}
			var keys []string
			for _, key := range load.TopKeys {
				keys = append(keys, fmt.Sprintf("%.40s %.0f%%", key.Key, 100*key.Share))
			}
			rows = append(rows, []string{checkpoint.StreamName(stream.Stream), load.Shard.Short(), fmt.Sprintf("~%.1f", load.PerSecond), text.Number(load.Sampled), strings.Join(keys, ", ")})
		}
	}
	return rows
}

func writeSurvey(page reportPage, survey *ops.Survey) {
	page.title(string(survey.Health()), fmt.Sprintf("%s under %s", text.Count(len(survey.Consumers), "checkpoint"), survey.Location))
	rows := [][]string{{"HEALTH", "CHECKPOINT", "STREAM", "BATCH", "LAG", "FINDING"}}
	for _, entry := range survey.Consumers {
		row := []string{string(entry.Health), strings.TrimLeft(strings.TrimPrefix(entry.Location, survey.Location), `/\`), "", "", "", entry.Error}
		if report := entry.Report; report != nil {
			var streams []string
			for _, stream := range report.Streams {
				streams = append(streams, checkpoint.StreamName(stream.Stream))
			}
			row[2] = strings.Join(streams, ", ")
			if report.LastPlanned != nil {
				row[3] = fmt.Sprint(*report.LastPlanned)
			}
			if lag, known := report.WorstLag(); known {
				row[4] = text.Duration(lag)
			}
			if len(report.Findings) > 0 {
				row[5] = string(report.Findings[0].ID)
			}
		}
		rows = append(rows, row)
	}
	page.table(rows)
	if survey.Partial {
		page.paragraph("Some folders could not be searched, so there may be more.")
	}
	page.paragraph("For the findings and their remedies, inspect one of them, such as " + survey.Consumers[0].Location)
}

// writeBatch gives positions in full, since they are there to be pasted.
func writeBatch(page reportPage, batch *checkpoint.Batch) {
	state := "not committed"
	if batch.Committed {
		state = "committed"
	}
	page.title(state, fmt.Sprint("batch ", batch.ID))
	facts := [][2]string{{"Planned", text.Time(batch.Planned) + " in " + batch.Path}}
	if finished, ok := batch.Finished(); ok {
		facts = append(facts, [2]string{"Took", text.Duration(max(finished.Sub(batch.Planned), 0))})
	}
	if !batch.Committed {
		facts = append(facts, [2]string{"Note", "The ends are those of the last attempt; a restart runs the batch again from its starts."})
	}
	for _, fault := range batch.Faults {
		facts = append(facts, [2]string{"Damaged", fault.String()})
	}
	page.facts(facts)
	for _, source := range batch.Sources {
		page.gap()
		facts = [][2]string{{"Source", fmt.Sprintf("%s reads %s; the connector calls this its batch %d", source.Name, source.Stream, source.InnerID)}}
		if source.Idle {
			facts = append(facts, [2]string{"Note", "It read nothing in this batch. The positions are those of the earlier batch that had this number."})
		}
		for _, note := range source.Read().Notes {
			facts = append(facts, [2]string{"Note", note})
		}
		page.facts(facts)
		rows := [][]string{{"SHARD", "FROM", "POSITION"}}
		for _, span := range source.Spans {
			end := cmp.Or(span.End.String(), "not recorded")
			if span.End == span.Start {
				end = "the same"
			}
			endFrom := string(span.EndBasis)
			if span.EndBasis == checkpoint.NoEnd {
				endFrom = string(checkpoint.FromCommit)
			}
			rows = append(rows, []string{span.Shard.Short(), "offsets", cmp.Or(span.Start.String(), "not planned")}, []string{"", endFrom, end})
		}
		page.table(rows)
	}
}
