package ops

import (
	"context"

	"github.com/shardscope/shardscope/consume"
)

// Consume is a request to run the embedded consumer. Its fields are the flags, as typed.
type Consume consume.Request

// Args is the request as a command line, without the program's name or any secret.
func (r Consume) Args() []string {
	args := arguments{"consume"}
	args.word(r.Stream)
	args.flag("checkpoint", r.Checkpoint)
	args.flag("sink", r.Sink)
	args.flag("format", r.Format)
	args.flag("trigger", r.Trigger)
	args.flag("pace", r.Pace)
	args.options(r.Options)
	args.toggle("take-over", r.TakeOver)
	return args
}

// StartConsumer takes the checkpoint over. report is called after each batch.
func (s *Session) StartConsumer(ctx context.Context, request Consume, stdio Stdio, report func(consume.Progress)) (*consume.Job, error) {
	if s.readOnly { // the checkpoint may be on disk, where the SDK cannot stop it
		return nil, ErrReadOnly
	}
	return consume.Start(ctx, s.cfg, consume.Request(request), consume.Environment{Stdout: stdio.Out, Stderr: stdio.Err, Report: report})
}
