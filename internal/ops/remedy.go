package ops

import (
	"io"
	"slices"

	"github.com/spf13/pflag"
)

// ParseReplay reads a remedy's arguments back into a request. It reports false for another
// command, and for a flag that it does not know, rather than start something else than was meant.
func ParseReplay(args []string) (Replay, bool) {
	var r Replay
	ok := parseRemedy("replay", args, &r.Stream, func(flags *pflag.FlagSet) {
		flags.StringArrayVar(&r.Shards, "shard", nil, "")
		flags.StringArrayVar(&r.Options, "option", nil, "")
		flags.StringVar(&r.From, "from", "", "")
		flags.StringVar(&r.To, "to", "", "")
		flags.StringVar(&r.Checkpoint, "checkpoint", "", "")
		flags.StringVar(&r.Batch, "batch", "", "")
		flags.StringVar(&r.Sink, "sink", "", "")
		flags.Int64Var(&r.Limit, "limit", 0, "")
		flags.BoolVar(&r.AllowDataLoss, "allow-data-loss", false, "")
	})
	if !ok {
		return Replay{}, false
	}
	return r, true
}

// ParseInspect is ParseReplay for a remedy that looks at the consumer again.
func ParseInspect(args []string) (Inspect, bool) {
	var r Inspect
	ok := parseRemedy("inspect", args, &r.Consumer, func(flags *pflag.FlagSet) {
		flags.StringVar(&r.Stream, "stream", "", "")
		flags.StringArrayVar(&r.Options, "option", nil, "")
		flags.DurationVar(&r.Wait, "wait", 0, "")
		flags.DurationVar(&r.MaxLag, "max-lag", 0, "")
		flags.BoolVar(&r.Keys, "keys", false, "")
	})
	return r, ok
}

// ParseReposition is ParseReplay for a remedy that moves the checkpoint.
func ParseReposition(args []string) (Reposition, bool) {
	var r Reposition
	ok := parseRemedy("reposition", args, &r.Consumer, func(flags *pflag.FlagSet) {
		flags.StringVar(&r.Stream, "stream", "", "")
		flags.StringArrayVar(&r.Shards, "shard", nil, "")
		flags.StringArrayVar(&r.Options, "option", nil, "")
		flags.StringVar(&r.To, "to", "", "")
		flags.StringVar(&r.As, "as", "", "")
		flags.StringVar(&r.Out, "out", "", "")
		flags.BoolVar(&r.InPlace, "in-place", false, "")
	})
	return r, ok
}

func parseRemedy(command string, args []string, argument *string, declare func(*pflag.FlagSet)) bool {
	if len(args) == 0 || args[0] != command {
		return false
	}
	flags := pflag.NewFlagSet(command, pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	declare(flags)
	err := flags.Parse(args[1:])
	*argument = flags.Arg(0)
	return err == nil && flags.NArg() <= 1
}

// Unprocessed is the replay of all that the consumer has not processed. Secret options are left out.
func (r Inspect) Unprocessed() Replay {
	options := slices.DeleteFunc(r.optionFlags(), func(arg string) bool { return arg == "--option" })
	return Replay{Checkpoint: r.Consumer, Stream: r.Stream, Options: options}
}
