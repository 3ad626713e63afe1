package ops

import (
	"context"
	"io"
	"strconv"
	"strings"

	"github.com/shardscope/shardscope/replay"
	"github.com/shardscope/shardscope/replay/sink"
)

// Replay is a request to replay. Its fields are the flags, as typed.
type Replay replay.Request

// Args is the request as a command line, after the program's name.
func (r Replay) Args() []string {
	args := arguments{"replay"}
	args.word(r.Stream)
	args.flag("checkpoint", r.Checkpoint)
	args.flag("batch", r.Batch)
	args.flag("failure", r.Failure)
	args.flag("shard", r.Shards...)
	args.flag("from", r.From)
	args.flag("to", r.To)
	args.toggle("follow", r.Follow)
	args.flag("filter", r.Filter)
	args.flag("map", r.Map)
	args.flag("proto", r.Proto)
	if r.Limit > 0 {
		args.flag("limit", strconv.FormatInt(r.Limit, 10))
	}
	args.flag("sink", r.Sink)
	args.flag("format", r.Format)
	args.flag("journal", r.Journal)
	args.toggle("overwrite", r.Overwrite)
	args.options(r.Options)
	args.flag("pace", r.Pace)
	if r.FanOut > 0 {
		args.flag("fan-out", strconv.Itoa(r.FanOut))
	}
	args.flag("part", r.Part)
	args.toggle("allow-data-loss", r.AllowDataLoss)
	args.toggle("yes", r.Yes)
	return args
}

// options adds those of a Kinesis sink or a connector, but no secret.
func (a *arguments) options(pairs []string) {
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		if forSink, _ := new(sink.KinesisOptions).Set(strings.TrimSpace(name), value); forSink {
			a.flag("option", pair)
		} else {
			*a = append(*a, Inspect{Options: []string{pair}}.optionFlags()...)
		}
	}
}

// Stdio is the standard streams that an operation may use. The console has none to give.
type Stdio struct {
	In       io.Reader
	Out, Err io.Writer
}

// PlanReplay checks the request and resolves its range. It reads no record and writes nothing.
func (s *Session) PlanReplay(ctx context.Context, request Replay, stdio Stdio) (*replay.Job, error) {
	return replay.Prepare(ctx, s.cfg, replay.Request(request),
		replay.Environment{Stdin: stdio.In, Stdout: stdio.Out, Stderr: stdio.Err, OpenStream: s.Stream})
}

// Put is a request to put lines into a stream.
type Put = replay.PutRequest

// Put sends the lines of input.
func (s *Session) Put(ctx context.Context, request Put, input io.Reader) (replay.PutResult, error) {
	return replay.Put(ctx, s.cfg, request, input)
}
