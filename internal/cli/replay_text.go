package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/term"

	"github.com/shardscope/shardscope/consumer"
	"github.com/shardscope/shardscope/internal/text"
	"github.com/shardscope/shardscope/internal/wait"
	"github.com/shardscope/shardscope/replay"
	"github.com/shardscope/shardscope/replay/sink"
)

// say prints one line that may hold untrusted text.
func say(w io.Writer, line string) { fmt.Fprintln(w, text.Safe(line)) }

func printIntro(w io.Writer, job *replay.Job) {
	plan, progress := job.Plan(), job.Progress()
	if progress.Complete {
		say(w, "The journal shows that this replay is complete, so there is nothing to do.")
		return
	}
	verb := "Replaying"
	if progress.Resumed {
		verb = "Resuming"
	}
	for _, part := range plan.Streams {
		say(w, fmt.Sprintf("%s %s to %s: %s, %s pace.", verb, part.Stream, plan.Sink, describeRanges(part.Ranges), plan.Pace))
	}
	for _, note := range plan.Notes {
		say(w, note)
	}
}

func describeRanges(ranges []consumer.Range) string {
	if len(ranges) == 0 {
		return "nothing to read"
	}
	shards := map[consumer.ShardID]bool{}
	from, to := rangeEnds(ranges[0])
	for _, r := range ranges {
		shards[r.Shard] = true
		start, end := rangeEnds(r)
		if start != from {
			from = "each one's position"
		}
		if end != to {
			to = "each one's own end"
		}
	}
	return fmt.Sprintf("%s from %s until %s", text.Count(len(shards), "shard"), from, to)
}

func rangeEnds(r consumer.Range) (from, to string) {
	from, to = r.From.String(), r.To.String()
	if r.From.Type == consumer.AtTimestamp && r.Since.After(r.From.Time) {
		from = consumer.AtTime(r.Since).String()
	}
	switch {
	case r.To.Sequence != "":
		to = strings.TrimPrefix(to, "after:")
	case !r.Until.IsZero():
		to = consumer.AtTime(r.Until).String()
	case r.To.IsZero():
		to = "the shard's end"
	}
	return from, to
}

func printDryRun(w io.Writer, plan replay.Plan) {
	for _, part := range plan.Streams {
		say(w, fmt.Sprintf("Replay %s to %s as %s, %s pace: %s.", part.Stream, plan.Sink, plan.Format, plan.Pace, describeRanges(part.Ranges)))
		table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "\n  SHARD\tFROM\tTO")
		for _, r := range part.Ranges {
			from, to := rangeEnds(r)
			fmt.Fprintf(table, "  %s\t%s\t%s\n", text.Safe(string(r.Shard)), from, to)
		}
		_ = table.Flush()
		fmt.Fprintln(w)
		if estimate := part.Estimate; estimate != nil {
			say(w, fmt.Sprintf("Estimate: about %s in %s, taking %s (from CloudWatch's incoming figures).",
				text.Bytes(estimate.Bytes), text.Count(estimate.Records, "Kinesis record"), text.Duration(max(estimate.Duration(), time.Second))))
			if estimate.Dollars > 0 {
				say(w, "Fan-out would cost "+estimate.Cost()+" at us-east-1 list prices.")
			}
		} else {
			say(w, "Estimate: size and time unknown: "+part.Unknown+".")
		}
		if part.Race != nil {
			say(w, "Warning: "+part.Race.Error())
		}
		say(w, "Other readers:")
		for _, reader := range part.Readers {
			say(w, "  "+reader)
		}
		fmt.Fprintln(w)
	}
	for _, note := range plan.Notes {
		say(w, note)
	}
	say(w, "This was a dry run: nothing was read or written.")
}

// printSummary sends to warnings what even --quiet must show.
func printSummary(w, warnings io.Writer, p replay.Progress, target sink.Target) {
	lost := "nothing lost"
	if len(p.Losses) > 0 {
		lost = text.Count(len(p.Losses), "stretch") + " lost"
	} else if !p.Complete {
		lost = "stopped before the end"
	}
	say(w, fmt.Sprintf("Read %s (%s), filtered out %s, wrote %s to %s; %s. %s, %s.",
		text.Count(p.Read, "record"), text.Bytes(p.Bytes), text.Number(p.Filtered), text.Number(p.Written), target, lost,
		text.Duration(p.Elapsed), text.Count(p.Throttles, "throttle")))
	const mostLosses = 20
	for loss := range slices.Values(p.Losses[:min(len(p.Losses), mostLosses)]) {
		say(warnings, "Skipped, "+loss.Error()+".")
	}
	if more := len(p.Losses) - mostLosses; more > 0 {
		say(warnings, "Skipped "+text.Count(more, "more stretch")+".")
	}
	mishaps := func(m replay.Mishaps, what string) {
		if m.Count > 0 {
			say(warnings, strings.TrimSuffix(fmt.Sprintf("%s %s; first: %s", text.Count(m.Count, "record"), what, m.First), "; first: ")+".")
		}
	}
	mishaps(p.Undecoded, "reached jq undecoded")
	mishaps(p.FilterErrors, "made --filter fail, which counts as no match")
	printDoubtful(warnings, p.Doubtful)
}

func printDoubtful(w io.Writer, count int64) {
	if count > 0 {
		say(w, text.Count(count, "record")+" had to be sent again without a clear answer, and may be in the stream twice.")
	}
}

// showProgressBar redraws one line until the function that it returns is called.
func showProgressBar(w io.Writer, job *replay.Job) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var drawing sync.WaitGroup
	drawing.Go(func() {
		for wait.Sleep(ctx, 250*time.Millisecond) == nil {
			width := 80
			if file, ok := w.(*os.File); ok {
				if columns, _, err := term.GetSize(file.Fd()); err == nil && columns > 0 {
					width = columns
				}
			}
			fmt.Fprint(w, "\r", ansi.Truncate(progressLine(job.Progress()), width-1, ""), ansi.EraseLineRight)
		}
		fmt.Fprint(w, "\r", ansi.EraseLineRight)
	})
	return func() { cancel(); drawing.Wait() }
}

func progressLine(p replay.Progress) string {
	const cells = 14
	filled, left := int(p.Fraction*cells), ""
	if p.Left > 0 {
		left = "  " + text.Duration(max(p.Left.Round(time.Second), time.Second)) + " left"
	}
	return fmt.Sprintf("%s%s %2.0f%%  %s  %s/s%s  %s", strings.Repeat("█", filled), strings.Repeat("░", cells-filled), 100*p.Fraction,
		text.Count(p.Written, "record"), text.Bytes(int64(p.BytesPerSecond)), left, text.Count(p.Throttles, "throttle"))
}
