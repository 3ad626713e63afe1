package ui

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/shardscope/shardscope/checkpoint"
	"github.com/shardscope/shardscope/internal/ops"
	"github.com/shardscope/shardscope/internal/text"
	"github.com/shardscope/shardscope/metrics"
	"github.com/shardscope/shardscope/ui/widget"
)

const cutoverTab = "Cutover"

// watch is a running watch. It belongs to the console, and goes on under other screens until it is ended.
type watch struct {
	c       *Console
	session *ops.Session
	request ops.Watch
	task    task
	ctx     context.Context
	end     context.CancelFunc
	// watcher and report are nil until the first look.
	watcher *ops.Watcher
	report  *ops.WatchReport
	// mark is a start that the watcher has not been given yet.
	mark string
}

func hasCutover(c *Console) bool { return c.currentWatch() != nil || hasStream(c) }

// currentWatch is nil after a switch to another account.
func (c *Console) currentWatch() *watch {
	if c.watch == nil || c.watch.session != c.session {
		return nil
	}
	return c.watch
}

// watching reports whether a probe of the consumer would show in a live watch's series.
func (c *Console) watching(s *subject) bool {
	w := c.currentWatch()
	return w != nil && (w.report == nil || !w.report.Final) && slices.Contains(s.streamNames(), checkpoint.StreamName(w.request.Stream))
}

func (c *Console) newWatch(request ops.Watch) *watch {
	if c.watch != nil {
		c.watch.end()
	}
	c.watch = &watch{c: c, session: c.session, request: request}
	c.watch.ctx, c.watch.end = context.WithCancel(c.ctx)
	return c.watch
}

// openWatch takes the place of any watch that runs, if the request names a stream.
func (c *Console) openWatch(request ops.Watch) tea.Cmd {
	if request.Stream == "" {
		return nil
	}
	if depth := slices.IndexFunc(c.stack, func(s screen) bool { return s.base().tab == cutoverTab }); depth > 0 {
		c.popTo(depth)
	}
	c.newWatch(request)
	return c.goTo(cutoverTab)
}

func (w *watch) look() tea.Cmd {
	type answer struct {
		watcher *ops.Watcher
		report  *ops.WatchReport
	}
	request, session, watcher, mark := w.request, w.session, w.watcher, w.mark
	look := fetch(w.ctx, &w.task, func(ctx context.Context) (a answer, err error) {
		if a.watcher = watcher; watcher == nil {
			a.watcher, err = request.Open(ctx, session)
		} else if mark != "" {
			err = watcher.MarkStart(ctx, mark)
		}
		if err == nil {
			a.report, err = a.watcher.Look(ctx)
		}
		return a, err
	}, func(a answer) tea.Cmd {
		if before := w.report; before != nil && before.Verdict != a.report.Verdict {
			w.c.say(verdictLine(healthOf(a.report.Verdict), "The cutover is now "+string(a.report.Verdict)))
		}
		w.watcher, w.report, w.mark = a.watcher, a.report, ""
		return nil
	})
	// The next look is timed from the end of this one, whether that failed or not.
	stamp := w.task.stamp
	return func() tea.Msg {
		apply := look().(reply)
		return reply(func() tea.Cmd {
			if apply(); stamp != w.task.stamp {
				return nil
			}
			if w.mark = ""; w.report == nil || w.report.Final {
				return nil
			}
			return tea.Tick(cmp.Or(w.c.options.WatchInterval, ops.WatchInterval), func(time.Time) tea.Msg {
				return reply(func() tea.Cmd { return w.lookAgain(stamp) })
			})
		})
	}
}

func (w *watch) lookAgain(stamp int) tea.Cmd {
	if stamp != w.task.stamp || w.c.currentWatch() != w {
		return nil
	}
	return w.look()
}

func healthOf(verdict metrics.Verdict) ops.Health {
	return map[metrics.Verdict]ops.Health{metrics.Clean: ops.Healthy, metrics.Contaminated: ops.Critical, metrics.Inconclusive: ops.Warning}[verdict]
}

// cutoverScreen is a watch's verdict and charts.
type cutoverScreen struct {
	page
	*watch
}

// newCutover shows the running watch, or else begins one with the open consumer as the incumbent.
func newCutover(c *Console) screen {
	w := c.currentWatch()
	if w == nil {
		s := c.subject()
		w = c.newWatch(ops.Watch{Stream: s.current().Stream, Checkpoint: s.report.Location, Options: s.request.Options})
	}
	return &cutoverScreen{watch: w}
}

func (s *cutoverScreen) title() string {
	return "cutover of " + checkpoint.StreamName(s.request.Stream)
}
func (s *cutoverScreen) ticking() bool { return s.report != nil && !s.report.Final }
func (s *cutoverScreen) tick() tea.Cmd { return nil }

func (s *cutoverScreen) load() tea.Cmd {
	s.page.task = &s.watch.task
	return s.look()
}

// current is the request with its start fixed.
func (s *cutoverScreen) current() ops.Watch {
	request := s.request
	if s.report != nil {
		request.Start = text.Time(s.report.Run.From)
	}
	return request
}

func (s *cutoverScreen) args() []string { return s.current().Args() }

func (s *cutoverScreen) actions() widget.Actions {
	c := s.page.c
	change := func(label, value, hint string, set func(*ops.Watch, string)) func() tea.Cmd {
		return widget.Do(func() {
			c.ask(label, value, hint, func(answer string) tea.Cmd {
				if request := s.current(); answer != "" {
					set(&request, answer)
					return s.tryWatch(request)
				}
				return nil
			})
		})
	}
	return widget.Actions{
		{Keys: "m", Label: "mark start", Run: func() tea.Cmd { return s.markStart("now") }},
		{Keys: "s", Label: "save report", Run: s.askReport, Args: func() []string { return append(s.args(), "--report", s.reportName()) }},
		{Keys: "enter", Label: "details", Run: widget.Do(s.showDetails)},
		{Keys: "e", Label: "end watch", Run: s.endWatch},
		{Keys: "M", Label: "start at…", Run: widget.Do(func() { c.ask("Start", "", "a time in UTC, or -15m", s.markStart) })},
		{Keys: "b", Label: "baseline", Run: change("Baseline", s.request.Baseline, "a span such as 1h, or FROM..TO", func(r *ops.Watch, v string) { r.Baseline = v })},
		{Keys: "S", Label: "add Spark", Run: change("Spark", "", "a UI or history server, or a stages, progress or event-log file", func(r *ops.Watch, v string) {
			r.Spark = append(slices.Clip(r.Spark), v)
		})},
		{Keys: "E", Label: "expect stopped", Run: change("Stopped", s.request.Checkpoint, "a consumer that must not write", func(r *ops.Watch, v string) {
			r.ExpectStopped = append(slices.Clip(r.ExpectStopped), v)
		})},
	}
}

// tryWatch changes the request only once it has worked, so that a slip does not end the watch.
func (s *cutoverScreen) tryWatch(request ops.Watch) tea.Cmd {
	c, w, ctx, session := s.page.c, s.watch, s.watch.ctx, s.session
	return func() tea.Msg {
		watcher, err := request.Open(ctx, session)
		if err == nil {
			_, err = watcher.Look(ctx)
		}
		return reply(func() tea.Cmd {
			switch {
			case ctx.Err() != nil:
				return nil
			case err != nil:
				c.explain("The watch goes on unchanged", err)
				return nil
			}
			w.request, w.watcher = request, watcher
			return w.look()
		})
	}
}

func (s *cutoverScreen) markStart(start string) tea.Cmd {
	if start == "" {
		return nil
	}
	s.mark = start
	return s.look()
}

func (s *cutoverScreen) endWatch() tea.Cmd {
	c := s.page.c
	s.end()
	c.watch = nil
	c.say(widget.Muted.Text("The watch has ended"))
	c.popTo(len(c.stack) - 1)
	return nil
}

func (s *cutoverScreen) reportName() string {
	return "cutover-" + s.report.Stream + s.report.Run.From.Format("-20060102-1504") + ".html"
}

func (s *cutoverScreen) askReport() tea.Cmd {
	c := s.page.c
	c.ask("Save report", s.reportName(), "a file that ends in .html or .md", func(path string) tea.Cmd {
		report := s.report
		return func() tea.Msg {
			err := report.Save(path)
			return reply(widget.Do(func() {
				if err != nil {
					c.explain("The report was not saved", err)
				} else {
					c.say(widget.Good.Text("✓ Saved " + filepath.Base(path)))
				}
			}))
		}
	})
	return nil
}
