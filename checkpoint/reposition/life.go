package reposition

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shardscope/shardscope/checkpoint"
	"github.com/shardscope/shardscope/internal/text"
	"github.com/shardscope/shardscope/internal/wait"
)

const (
	// A Spark job counts as stopped once it has missed two batches, within these bounds.
	shortestSilence = 5 * time.Second
	longestSilence  = 15 * time.Minute
	// longestWatch is also more than the 10 s in which KCL renews a lease by default.
	longestWatch = 12 * time.Second
)

// checkStopped watches the checkpoint until its consumer's next write is overdue. Neither Spark nor KCL takes a lock.
func (j *Job) checkStopped(ctx context.Context) error {
	watch, err := j.silenceNeeded()
	if err != nil {
		return err
	}
	if watch > 0 && j.env.Watching != nil {
		j.env.Watching(watch)
	}
	planned := pulse(j.progress)
	for until := time.Now().Add(watch); ; {
		last := !time.Now().Before(until)
		progress, err := j.reader.Progress(ctx)
		if err != nil {
			return err
		}
		if pulse(progress) != planned {
			return fmt.Errorf("%w: it is running, for its checkpoint has changed since the plan was made; stop it first", checkpoint.ErrRunning)
		}
		if last {
			return nil
		}
		if err := wait.Sleep(ctx, min(time.Until(until), 2*time.Second)); err != nil {
			return err
		}
	}
}

// pulse is all that a running consumer changes.
func pulse(p *checkpoint.Progress) string {
	var b strings.Builder
	if p.Log != nil {
		last, _ := p.Log.LastPlanned()
		fmt.Fprint(&b, last.ID, last.Committed, last.Written.UnixNano(), lastWrite(p.Log).UnixNano())
	}
	for _, source := range p.Sources {
		for _, mark := range source.Marks {
			if fmt.Fprint(&b, mark.Shard, mark.Resume); mark.Lease != nil {
				fmt.Fprint(&b, *mark.Lease)
			}
		}
	}
	return b.String()
}

func (j *Job) silenceNeeded() (time.Duration, error) {
	log := j.progress.Log
	if log == nil {
		for _, source := range j.progress.Sources {
			if slices.ContainsFunc(source.Marks, func(mark checkpoint.Mark) bool { return mark.Lease.Owner != "" }) {
				return longestWatch, nil
			}
		}
		return 0, nil
	}
	interval, silent := usualInterval(log), max(j.now().Sub(lastWrite(log)), 0)
	left := min(max(2*interval, shortestSilence), longestSilence) - silent
	switch {
	case j.request.Stopped:
		return min(left, shortestSilence), nil
	case left > longestWatch:
		return 0, fmt.Errorf("%w: it may be running, for it wrote its checkpoint %s ago and does so about every %s; stop it, then wait %s or add --stopped",
			checkpoint.ErrRunning, text.Duration(silent.Round(time.Second)), text.Duration(interval.Round(time.Second)), text.Duration(left.Round(time.Second)))
	default:
		return left, nil
	}
}

// lastWrite counts shard commits too, which are all that a batch that keeps failing writes.
func lastWrite(log *checkpoint.Log) time.Time {
	if log.Last == nil || log.Last.Waiting() {
		return time.Time{}
	}
	times := []time.Time{log.Last.Written, log.Last.CommittedAt}
	for _, source := range log.Last.Sources {
		for _, span := range source.Spans {
			times = append(times, span.Written)
		}
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

// usualInterval is the median gap between the last few batches.
func usualInterval(log *checkpoint.Log) time.Duration {
	const recent = 9
	if log.Last == nil || log.Last.Written.Sub(log.Last.Planned) > time.Minute { // a copy or an undo has set the file times
		return 0
	}
	entries, gaps := log.Entries, []time.Duration{}
	for i := max(len(entries)-recent, 1); i < len(entries); i++ {
		gaps = append(gaps, entries[i].Written.Sub(entries[i-1].Written))
	}
	if len(gaps) == 0 {
		return 0
	}
	slices.Sort(gaps)
	return gaps[(len(gaps)-1)/2]
}
