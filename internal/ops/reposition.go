package ops

import (
	"context"
	"time"

	"github.com/shardscope/shardscope/checkpoint/reposition"
)

// Reposition is a request to move a checkpoint. Its fields are the flags, as typed.
type Reposition reposition.Request

// Args is the command line that prints the plan, without the program's name or any secret.
func (r Reposition) Args() []string {
	args := arguments{"reposition"}
	args.word(r.Consumer)
	args.flag("stream", r.Stream)
	args.flag("to", r.To)
	args.flag("shard", r.Shards...)
	args.flag("as", r.As)
	args.flag("out", r.Out)
	args.toggle("in-place", r.InPlace)
	args.toggle("undo", r.Undo)
	args.options(r.Options)
	args.toggle("allow-data-loss", r.AllowDataLoss)
	args.toggle("stopped", r.Stopped)
	return args
}

// ExecuteArgs is the command line that carries the plan out.
func (r Reposition) ExecuteArgs() []string { return append(r.Args(), "--execute") }

// Undoing is the request that takes this one back, if it was made in place.
func (r Reposition) Undoing() Reposition {
	return Reposition{Consumer: r.Consumer, Options: r.Options, Undo: true}
}

// PlanReposition works out the plan, and changes nothing. watching, which may be nil, is
// told how long the job's Execute will look for signs of life.
func (s *Session) PlanReposition(ctx context.Context, request Reposition, watching func(time.Duration)) (*reposition.Job, error) {
	return reposition.Prepare(ctx, s.cfg, reposition.Request(request), reposition.Environment{OpenStream: s.Stream, Watching: watching})
}

// Repositioning is the move of the consumer that is inspected. Secret options are left out.
func (r Inspect) Repositioning() Reposition {
	return Reposition{Consumer: r.Consumer, Stream: r.Stream, Options: r.Unprocessed().Options}
}
