package ui

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/shardscope/shardscope/checkpoint"
	"github.com/shardscope/shardscope/consumer"
	"github.com/shardscope/shardscope/internal/ops"
	"github.com/shardscope/shardscope/internal/text"
	"github.com/shardscope/shardscope/replay"
	"github.com/shardscope/shardscope/ui/widget"
)

// replayAction opens the form on a request.
func (c *Console) replayAction(keys, label string, request ops.Replay) widget.Action {
	return widget.Action{
		Keys: keys, Label: label, Args: func() []string { return withSink(request).Args() },
		Run: func() tea.Cmd { return c.push(newReplayForm(request)) },
	}
}

// replayOf is the replay of a stream or, with none named, of what the open consumer has not processed.
func (c *Console) replayOf(stream string) ops.Replay {
	if s := c.subject(); stream == "" && s != nil && s.report != nil {
		return s.unprocessed(s.current().Stream)
	}
	return ops.Replay{Stream: stream, From: "-15m"}
}

// withSink suggests a file named after what is replayed.
func withSink(request ops.Replay) ops.Replay {
	name := cmp.Or(checkpoint.StreamName(request.Stream), "records") + "-replay"
	if request.Batch != "" {
		name = "batch-" + request.Batch
	} else if request.Checkpoint != "" {
		name = shortName(request.Checkpoint) + "-unprocessed"
	}
	request.Sink = cmp.Or(request.Sink, name+".jsonl")
	return request
}

// replayForm edits a request, and shows it as a command while it does.
type replayForm struct {
	page
	request         ops.Replay
	shards, options string
	form            *widget.Form
}

func newReplayForm(request ops.Replay) *replayForm {
	f := &replayForm{request: withSink(request), shards: strings.Join(request.Shards, " ")}
	r := &f.request
	const position = "A time (2026-12-01T10:00Z, or -15m; UTC unless it says otherwise), a sequence number, earliest or now."
	source := []widget.Field{
		{Label: "Stream", Text: &r.Stream, Help: "The stream's name or ARN."},
		{Label: "From", Text: &r.From, Placeholder: "earliest", Choices: []string{"earliest"}, Help: position},
	}
	if r.Checkpoint != "" {
		source = []widget.Field{
			{Label: "Checkpoint", Text: &r.Checkpoint, Help: "The consumer whose records to replay. Its checkpoint is only read."},
			{Label: "Batch", Text: &r.Batch, Placeholder: "all that is not processed", Help: "N or N..M, for exactly what those batches read."},
		}
	}
	f.form = widget.NewForm(append(source,
		widget.Field{Label: "To", Text: &r.To, Placeholder: "now", Choices: []string{"now"}, Help: position},
		widget.Field{Label: "Shards", Text: &f.shards, Placeholder: "all", Help: "Shard numbers, or key:K for the shards that a partition key hashes to."},
		widget.Field{Label: "Filter", Text: &r.Filter, Placeholder: "every record", Help: "jq that is true for the records to keep, such as .value.amount > 100."},
		widget.Field{Label: "Map", Text: &r.Map, Placeholder: "unchanged", Help: "jq whose results take the place of each payload."},
		widget.Field{Label: "Sink", Text: &r.Sink, Choices: []string{"s3://", "kinesis://", "exec:"},
			Help: "A file, a folder/, s3://bucket/prefix/, kinesis://STREAM or exec:COMMAND. A folder or prefix can be resumed."},
		widget.Field{Label: "Format", Text: &r.Format, Placeholder: "by the sink's name, or jsonl", Choices: []string{"jsonl", "raw", "parquet"}, Help: "jsonl, raw or parquet."},
		widget.Field{Label: "Pace", Text: &r.Pace, Placeholder: "polite", Choices: []string{"polite", "full"},
			Help: "polite leaves most of each shard's quota to its consumers. N% takes that share, and full takes it all."},
		widget.Field{Label: "Options", Text: &f.options, Placeholder: "none", Help: "NAME=VALUE options of a Kinesis sink, with spaces between."},
		widget.Field{Label: "Follow", Toggle: &r.Follow, Help: "Keep running, and write new records as they arrive."},
		widget.Field{Label: "Overwrite", Toggle: &r.Overwrite, Help: "Replace the sink's file if it exists."},
		widget.Field{Label: "Allow loss", Toggle: &r.AllowDataLoss, Help: "Go on past records that retention has taken, and report them."},
	)...)
	f.form.Focus("Sink")
	return f
}

func (f *replayForm) filled() ops.Replay {
	request := f.request
	request.Shards, request.Options = splitList(f.shards), slices.Concat(request.Options, strings.Fields(f.options))
	return request
}

func (f *replayForm) title() string    { return "replay" }
func (f *replayForm) load() tea.Cmd    { return nil }
func (f *replayForm) edit(msg tea.Msg) { f.form.Edit(msg) }
func (f *replayForm) args() []string   { return f.filled().Args() }

func (f *replayForm) actions() widget.Actions {
	return append(widget.Actions{{
		Keys: "enter", Label: "dry run", Args: func() []string { return append(f.args(), "--dry-run") },
		Run: func() tea.Cmd { return f.c.push(&dryRunScreen{request: f.filled()}) },
	}}, f.form.Actions()...)
}

func (f *replayForm) view(width, height int) widget.Block {
	inner, _ := widget.Inside(width, height)
	body := append(f.form.View(inner), widget.Hang(widget.Space(2), widget.Muted.Text(f.form.Help()), inner).Fit(inner, 2)...)
	panel := widget.Panel{Title: widget.Plain.Text("Replay"), Note: widget.Muted.Text("a dry run comes first"), Focused: true}
	command := widget.Hang(widget.Muted.Text(" $ "), widget.String.Text(f.c.session.Command(f.args()...)), width-1)
	return widget.Stack(panel.Draw(body, width, len(body)+2), command)
}

// dryRunScreen is a replay's plan, and the only way to start one.
type dryRunScreen struct {
	page
	request ops.Replay
	job     *replay.Job
	plan    replay.Plan
	pane    widget.Pane
}

func (d *dryRunScreen) title() string  { return "dry run" }
func (d *dryRunScreen) args() []string { return append(d.request.Args(), "--dry-run") }

func (d *dryRunScreen) load() tea.Cmd {
	session, account, request := d.c.session, d.c.context, d.request
	var plan replay.Plan
	return fetch(d.ctx, d.task, func(ctx context.Context) (*replay.Job, error) {
		job, err := session.PlanInBackground(ctx, account, request)
		if err == nil {
			plan = job.Preview(ctx)
		}
		return job, err
	}, func(job *replay.Job) tea.Cmd {
		d.job, d.plan = job, plan
		d.pane.SetLayout(func(width int) widget.Block { return describePlan(plan, job, width) })
		return nil
	})
}

func describePlan(plan replay.Plan, job *replay.Job, width int) widget.Block {
	const labelWidth = 11
	var lines widget.Block
	add := func(label, value widget.Line) {
		lines = append(lines, widget.Hang(label.Fit(labelWidth), value, width)...)
	}
	resume := widget.Muted.Text("it cannot be resumed if it stops; a folder/ sink can")
	if progress := job.Progress(); progress.Resumed {
		resume = widget.Accent.Textf("it resumes an earlier run, which wrote %s", text.Count(progress.Written, "record"))
	} else if job.Resumable() {
		resume = widget.Muted.Text("it can be resumed if it stops")
	}
	add(widget.Muted.Text("Writes to"), widget.Bold.Text(plan.Sink))
	add(widget.Muted.Text("As"), widget.Facts(widget.Plain.Text(plan.Format), resume))
	add(widget.Muted.Text("Pace"), widget.Plain.Text(plan.Pace))
	for _, note := range plan.Notes {
		add(widget.Warning.Text("▲ Note"), widget.Plain.Text(note))
	}
	for _, stream := range plan.Streams {
		lines = append(lines, heading(checkpoint.StreamName(stream.Stream)+", "+text.Count(len(stream.Ranges), "range"))...)
		estimate := widget.Muted.Text("unknown: " + stream.Unknown)
		if e := stream.Estimate; e != nil {
			estimate = widget.Plain.Textf("about %s, %s, in %s", text.Count(e.Records, "record"), text.Bytes(e.Bytes), text.Duration(max(e.Duration(), time.Second)))
		}
		add(widget.Muted.Text("Estimate"), estimate)
		if stream.Race != nil {
			add(widget.Critical.Text("✖ Too slow"), widget.Critical.Text(stream.Race.Error()))
		}
		for _, reader := range stream.Readers {
			add(widget.Muted.Text("Readers"), widget.Plain.Text(reader))
		}
		lines = append(lines, nil, widget.Muted.Textf("%-*s%-*s%s", labelWidth, "SHARD", positionWidth+5, "FROM", "TO"))
		for _, r := range stream.Ranges {
			from, to := rangeEnds(r)
			add(widget.Bold.Text(r.Shard.Short()), widget.Join(from.Fit(positionWidth+5), to))
		}
	}
	return lines
}

func rangeEnds(r consumer.Range) (from, to widget.Line) {
	from, to = shortPosition(r.From, r.To.Sequence), shortPosition(r.To, r.From.Sequence)
	if r.From.Type == consumer.AtTimestamp && r.Since.After(r.From.Time) {
		from = shortPosition(consumer.AtTime(r.Since), "")
	}
	if r.To.IsZero() {
		if to = widget.Muted.Text("no end"); !r.Until.IsZero() {
			to = shortPosition(consumer.AtTime(r.Until), "")
		}
	}
	return from, to
}

func (d *dryRunScreen) actions() widget.Actions {
	start := widget.Action{Keys: "enter", Label: "start", Off: d.task.err != nil || d.task.busy, Args: d.request.Args, Run: d.askToStart}
	return append(widget.Actions{start}, d.pane.Actions()...)
}

func (d *dryRunScreen) askToStart() tea.Cmd {
	body := widget.Block{widget.Join(widget.Plain.Text("It writes to "), widget.Bold.Text(d.plan.Sink))}
	if d.request.Overwrite {
		body = append(body, widget.Warning.Text("▲ It replaces that file if it exists."))
	}
	if d.plan.Pace != consumer.Polite.String() {
		body = append(body, widget.Warning.Textf("▲ The %s pace can throttle the stream's consumers.", d.plan.Pace))
	}
	c := d.c
	c.confirm("Start the replay?", "start", body, func() tea.Cmd {
		c.popTo(len(c.stack) - 2) // this screen and its form
		return c.start(d.request, d.job)
	})
	return nil
}

func (d *dryRunScreen) view(width, height int) widget.Block {
	panel := widget.Panel{Title: widget.Plain.Text("Dry run"), Note: widget.Muted.Text("no record was read or written"), Focused: true}
	return d.pane.Draw(panel, width, height)
}
