package ui

import (
	"context"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/shardscope/shardscope/checkpoint"
	"github.com/shardscope/shardscope/consumer"
	"github.com/shardscope/shardscope/internal/ops"
	"github.com/shardscope/shardscope/internal/text"
	"github.com/shardscope/shardscope/replay/payload"
	"github.com/shardscope/shardscope/ui/widget"
)

const (
	// latestSpan is where a look at a stream starts, and tailPause the rest between two looks at its tip.
	latestSpan, tailPause = "-5m", time.Second
	// The screen reads firstRecords by itself, and then a page whenever the selection is within readAhead of the end.
	firstRecords, readAhead = 200, 40
)

// recordsScreen pages through what a replay request would read.
type recordsScreen struct {
	page
	name    string
	request ops.Replay
	// openFirst opens the first record as soon as it is there.
	openFirst bool

	// feed belongs to the page's task while that is busy.
	feed           *ops.Feed
	opening        task
	records        recordList
	atStart, atEnd bool
	losses         []consumer.Loss
	marks          []*record
}

func newRecords(name string, request ops.Replay) *recordsScreen {
	s := &recordsScreen{name: name, request: request}
	s.records.owner = &s.page
	s.records.table = widget.Table[*record]{
		Same: func(a, b *record) bool { return a == b }, Moved: s.moved,
		Open: func(*record) tea.Cmd { return s.c.push(newRecordScreen(s)) },
		Columns: []widget.Column[*record]{
			{Title: "ARRIVED", Width: 13, Cell: s.arrivalCell},
			{Title: "SHARD", Width: 5, Cell: func(r *record, _ int) widget.Line { return widget.Plain.Text(r.Shard.Short()) }},
			{Title: "SEQUENCE", Width: sequenceWidth + 3, From: 90, Cell: s.sequenceCell},
			{Title: "KEY", Width: 14, Cell: func(r *record, _ int) widget.Line { return widget.Plain.Text(r.PartitionKey) }},
			{Title: "SIZE", Width: 7, Right: true, From: 90, Cell: func(r *record, _ int) widget.Line { return widget.Muted.Text(text.Bytes(int64(len(r.Data)))) }},
			{Title: "PAYLOAD", Width: 10, Grow: true, Cell: previewCell},
		},
	}
	return s
}

func latest(stream string) ops.Replay { return ops.Replay{Stream: stream, From: latestSpan} }

func newStreamRecords(stream string) screen {
	s := newRecords(checkpoint.StreamName(stream), latest(stream))
	s.records.pinned = true
	return s
}

func newUnprocessedRecords(c *Console) screen {
	s := c.subject()
	return newRecords("unread records", s.unprocessed(s.current().Stream))
}

// newShardRecords starts where the consumer resumes, or at the beginning of a shard that it has finished.
func newShardRecords(s *subject, shard ops.ShardReport) screen {
	request := s.unprocessed(shard.Stream, shard.Shard)
	if shard.State == ops.ShardFinished {
		request = ops.Replay{Stream: s.stream(shard.Stream).Stream, Shards: request.Shards}
	}
	return newRecords("shard "+shard.Shard.Short(), request)
}

func (s *recordsScreen) title() string    { return s.name }
func (s *recordsScreen) list() filterable { return &s.records }
func (s *recordsScreen) args() []string   { return s.selection(false).Args() }
func (s *recordsScreen) ticking() bool    { return s.records.pinned }

// load goes on from where the screen is, so a retry loses nothing.
func (s *recordsScreen) load() tea.Cmd {
	if s.feed == nil {
		return s.restart(s.request, s.later)
	}
	return s.later()
}

// restart leaves the old feed alone until the new one is open, so a mistyped position costs nothing.
func (s *recordsScreen) restart(request ops.Replay, then func() tea.Cmd) tea.Cmd {
	session := s.c.session
	open := func(ctx context.Context) (*ops.Feed, error) { return session.OpenFeed(ctx, request) }
	show := func(feed *ops.Feed) tea.Cmd {
		s.task.stop()
		s.request, s.feed, s.records.stream = request, feed, feed.Stream
		s.atStart, s.atEnd, s.losses = false, false, nil
		s.records.clear()
		return then()
	}
	if s.feed == nil {
		return fetch(s.ctx, s.task, open, show)
	}
	return attempt(s.ctx, s.c, &s.opening, "Cannot go there", open, show)
}

// read asks the feed for a page, unless it is being asked.
func (s *recordsScreen) read(next func(context.Context) (ops.FeedPage, error), apply func(records []*record, end bool) tea.Cmd) tea.Cmd {
	if s.task.busy {
		return nil
	}
	var records []*record
	return fetch(s.ctx, s.task, func(ctx context.Context) (ops.FeedPage, error) {
		page, err := next(ctx)
		for _, source := range page.Records {
			records = append(records, newRecord(source))
		}
		return page, err
	}, func(page ops.FeedPage) tea.Cmd {
		s.losses = append(s.losses, page.Losses...)
		return apply(records, page.End)
	})
}

func (s *recordsScreen) later() tea.Cmd {
	return s.read(s.feed.Next, func(records []*record, end bool) tea.Cmd {
		s.atEnd = end
		var more tea.Cmd
		if len(records) > 0 {
			more = s.records.append(records)
		}
		if s.openFirst && len(records) > 0 && s.c.top() == screen(s) {
			s.openFirst = false
			more = tea.Batch(more, s.c.push(newRecordScreen(s)))
		}
		if !end && (len(records) == 0 || s.records.pinned || len(s.records.all) < firstRecords && !s.records.full()) {
			return tea.Batch(more, s.later())
		}
		return more
	})
}

func (s *recordsScreen) earlier() tea.Cmd {
	if s.task.busy {
		return nil
	}
	if s.records.pinned = false; s.records.dropped > 0 || s.records.full() {
		return s.restart(s.from(consumer.AtTime(s.records.all[0].Arrival).String()), s.earlier)
	}
	return s.read(s.feed.Earlier, func(records []*record, end bool) tea.Cmd {
		if s.atStart = end; len(records) == 0 && !end {
			return s.earlier()
		}
		cmd := s.records.prepend(records)
		s.records.table.MoveTo(s.records.table.Cursor() - min(len(records), 1))
		return cmd
	})
}

// moved reads on as the selection nears the end. Moving up stops the tail.
func (s *recordsScreen) moved() tea.Cmd {
	table := &s.records.table
	s.records.pinned = s.records.pinned && table.Cursor() >= table.Len()-1
	if !s.atEnd && s.task.err == nil && table.Cursor() >= table.Len()-readAhead {
		return s.later()
	}
	return nil
}

func (s *recordsScreen) tick() tea.Cmd {
	pause := tailPause
	if s.task.err != nil {
		pause = refreshPause
	}
	if s.feed == nil || s.opening.busy || time.Since(s.task.ended) < pause {
		return nil
	}
	return s.later()
}

// from is the same shards from another position.
func (s *recordsScreen) from(position string) ops.Replay {
	return ops.Replay{Stream: s.feed.Stream, Shards: s.request.Shards, From: position}
}

// follow jumps to the tip, since reading a backlog up to it would take the consumer's quota for nothing.
func (s *recordsScreen) follow() tea.Cmd {
	if s.records.pinned = !s.records.pinned; !s.records.pinned {
		return nil
	}
	if s.atEnd && s.request.To+s.request.Batch == "" {
		s.records.table.MoveTo(s.records.table.Len())
		return s.later()
	}
	return s.restart(s.from("-1m"), s.later)
}

func (s *recordsScreen) askPosition() tea.Cmd {
	s.c.ask("Go to", "", "a time such as -15m, a sequence number, or earliest", func(position string) tea.Cmd {
		s.records.pinned = false
		return s.restart(s.from(position), s.later)
	}).input.Choices = []string{"earliest", "now", "-15m", "-1h"}
	return nil
}

func (s *recordsScreen) askShards() tea.Cmd {
	s.c.ask("Shards", strings.Join(s.request.Shards, " "), "numbers, or key:K; none for all", func(shards string) tea.Cmd {
		request := s.request
		request.Shards = splitList(shards)
		return s.restart(request, s.later)
	})
	return nil
}

func splitList(list string) []string { return strings.Fields(strings.ReplaceAll(list, ",", " ")) }

func (s *recordsScreen) mark(r *record) tea.Cmd {
	if i := slices.IndexFunc(s.marks, r.is); i >= 0 {
		s.marks = slices.Delete(s.marks, i, i+1)
	} else {
		s.marks = append(s.marks[max(len(s.marks)-1, 0):], r)
	}
	return nil
}

// selection is the screen's records as a replay: all of them, or else those between the marks, or from the cursor on.
// In one shard the ends are sequence numbers. Across shards they can only be times.
func (s *recordsScreen) selection(narrowed bool) ops.Replay {
	request := s.request
	ends := slices.Clone(s.marks)
	if r, ok := s.records.table.Selected(); ok && len(ends) == 0 {
		ends = append(ends, r)
	}
	if narrowed && len(ends) > 0 {
		slices.SortFunc(ends, func(a, b *record) int {
			if a.Shard == b.Shard {
				return 2*a.Sequence.Compare(b.Sequence) + max(min(a.Sub-b.Sub, 1), -1)
			}
			return a.Arrival.Compare(b.Arrival)
		})
		first, last := ends[0], ends[len(ends)-1]
		request = s.from(consumer.AtTime(first.Arrival).String())
		to := consumer.AtTime(last.Arrival.Add(time.Millisecond)).String()
		if len(request.Shards) == 1 && first.Shard == last.Shard {
			request.Shards, request.From, to = []string{first.Shard.Short()}, first.Before().String(), last.position()
		}
		if len(ends) > 1 {
			request.To = to
		}
	}
	request.Filter, request.Limit = s.records.filter.jq(), 0
	return request
}

// is reports whether both are one record, as they are after a jump that reads it again.
func (r *record) is(other *record) bool {
	return r.Sequence == other.Sequence && r.Sub == other.Sub && r.Shard == other.Shard
}

// position names the record alone, as --from and --to take it.
func (r *record) position() string {
	if r.Parts > 0 {
		return consumer.At(r.Sequence).WithSub(r.Sub).String()
	}
	return consumer.At(r.Sequence).String()
}

func (s *recordsScreen) actions() widget.Actions {
	table := &s.records.table
	return append(widget.Actions{
		table.On("enter", "open", table.Open, nil),
		s.c.replayAction("r", []string{"replay from here", "replay from mark", "replay marked"}[len(s.marks)], s.selection(true)),
		table.On("m space", "mark", s.mark, nil),
		{Keys: "f", Label: either(s.records.pinned, "stop tail", "tail"), Run: s.follow},
		{Keys: "[", Label: "earlier", Off: s.atStart && s.records.dropped == 0, Run: s.earlier},
		{Keys: "]", Label: "later", Run: func() tea.Cmd {
			table.MoveTo(table.Len())
			return s.later()
		}},
		{Keys: "t", Label: "go to", Run: s.askPosition},
		{Keys: "s", Label: "shards", Run: s.askShards},
		s.c.replayAction("a", "replay all", s.selection(false)),
		s.c.copyRecord(table),
	}, table.Actions()...)
}

func (c *Console) copyRecord(table *widget.Table[*record]) widget.Action {
	action := table.On("C", "copy sequence", func(r *record) tea.Cmd { return c.copy("the sequence number", r.position()) }, nil)
	action.Quiet = true
	return action
}

func (s *recordsScreen) arrivalCell(r *record, _ int) widget.Line {
	arrival := r.Arrival.UTC().Format("15:04:05.000")
	if slices.ContainsFunc(s.marks, r.is) {
		return (widget.Warning | widget.Bold).Text(arrival + "◆")
	}
	return widget.Muted.Text(arrival)
}

func (s *recordsScreen) sequenceCell(r *record, _ int) widget.Line {
	all := s.records.all
	var line widget.Line
	if first, last := all[0], all[len(all)-1]; first.Shard == last.Shard && len(s.request.Shards) == 1 {
		line = sequenceFrom(r.Sequence, firstDifference(first.Sequence, last.Sequence))
	} else {
		line = sequenceFrom(r.Sequence, 0)
	}
	if r.Parts > 0 {
		return widget.Join(line, widget.Accent.Textf(":%d", r.Sub))
	}
	return line
}

func previewCell(r *record, _ int) widget.Line {
	switch {
	case len(r.Data) == 0:
		return widget.Muted.Text("empty")
	case r.kind == payload.Binary:
		return widget.Muted.Textf("% x", r.Data[:min(len(r.Data), 40)])
	case r.kind == payload.Text:
		return widget.Plain.Text(r.preview)
	default:
		return widget.JSONLine(r.preview)
	}
}

func (s *recordsScreen) view(width, height int) widget.Block {
	list := &s.records
	switch {
	case len(list.all) > 0:
		list.table.Empty = "None of the " + text.Count(len(list.all), "record") + " in hand matches.\n] reads more, and esc clears the filter."
	case s.task.busy:
		list.table.Empty = "Reading…"
	default:
		list.table.Empty = "There is no record from here on.\n[ looks earlier, f waits for new ones, and t goes elsewhere."
	}
	panel := widget.Panel{Title: widget.Plain.Text(describeRequest(s.request, s.feed.Stream)), Note: s.state(), Footer: s.filterState(), Focused: true}
	var warnings widget.Block
	if len(s.losses) > 0 {
		warnings = append(warnings, widget.Critical.Text(" ✖ "+s.losses[0].Error()).Truncate(2*width-20).Wrap(width)...)
	}
	if s.feed.LeftOut > 0 {
		warnings = append(warnings, widget.Warning.Textf(" ▲ %s not shown, past the first %d. Press s to choose.", text.Count(s.feed.LeftOut, "shard"), ops.FeedShards))
	}
	return widget.Stack(warnings, list.table.Draw(panel, width, height-len(warnings)))
}

func describeRequest(request ops.Replay, stream string) string {
	words := checkpoint.StreamName(stream)
	if len(request.Shards) > 0 {
		words += ", shard " + strings.Join(request.Shards, ", ")
	}
	switch {
	case request.Batch != "":
		return words + ", batch " + request.Batch
	case request.Checkpoint != "":
		return words + ", from the checkpoint"
	case request.From == "":
		return words + ", from the start"
	case len(request.From) > len(time.RFC3339Nano):
		return words + ", from a record"
	default:
		return words + ", from " + request.From
	}
}

func (s *recordsScreen) state() widget.Line {
	var day, end, dropped widget.Line
	if r, ok := s.records.table.Selected(); ok {
		day = widget.Muted.Text(r.Arrival.UTC().Format("Jan 02") + " UTC")
	}
	switch {
	case s.records.pinned:
		end = widget.Good.Text("● tailing")
	case s.atEnd:
		end = widget.Muted.Text("read to the end")
	default:
		end = widget.Muted.Text("more follow")
	}
	if s.records.dropped > 0 {
		dropped = widget.Muted.Text(text.Number(s.records.dropped) + " older dropped")
	}
	return widget.Facts(dropped, day, end)
}

func (s *recordsScreen) filterState() widget.Line {
	list := &s.records
	switch {
	case list.problem != nil:
		return widget.Warning.Text("▲ " + list.problem.Error()).Truncate(minWidth - 25)
	case list.filter.source == "":
		return nil
	case list.sifting.busy:
		return widget.Muted.Text("filtering…")
	default:
		return widget.Join(widget.Accent.Text("/"+list.typed).Truncate(40), widget.Muted.Text(" hides "+text.Number(len(list.all)-list.table.Len())))
	}
}
