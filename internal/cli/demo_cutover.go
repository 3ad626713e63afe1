package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardscope/shardscope/internal/awsconn"
	"github.com/shardscope/shardscope/internal/ops"
	"github.com/shardscope/shardscope/internal/sandbox/scenario"
	"github.com/shardscope/shardscope/internal/text"
)

func cutoverNamed(name string) (scenario.Cutover, bool) {
	all := scenario.Cutovers()
	if i := slices.IndexFunc(all, func(c scenario.Cutover) bool { return strings.EqualFold(c.Name, strings.TrimSpace(name)) }); i >= 0 {
		return all[i], true
	}
	return scenario.Cutover{}, false
}

func listCutovers(w io.Writer) {
	for _, c := range scenario.Cutovers() {
		fmt.Fprintf(w, "%s\t%s\n", c.Name, c.Description)
	}
}

func (d *demo) runCutover(cmd *cobra.Command, chosen scenario.Cutover, readOnly bool) error {
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	stage := chosen.Build(ctx)
	url, err := stage.Listen()
	if err != nil {
		return err
	}
	request := ops.Watch{Stream: stage.Stream, Start: text.Time(stage.Start), Baseline: text.Duration(scenario.CutoverBaseline), Spark: []string{stage.Progress}}
	if request.Checkpoint = stage.Incumbent; chosen.Sole {
		request.ExpectStopped = []string{stage.Incumbent}
	}
	if d.serve {
		stage.Quicken(ctx)
		printExports(cmd.OutOrStdout(), stage.Env())
		fmt.Fprintf(cmd.ErrOrStderr(), "# Playing %q until interrupted, at first a minute each second. With the lines above, try:\n#   shardscope %s\n", chosen.Name, text.Command(request.Args()...))
		<-ctx.Done()
		return nil
	}
	account := ops.Context{Name: "demo", ReadOnly: readOnly, Settings: awsconn.Settings{EndpointURL: url}}
	cfg := stage.AWSConfig()
	cfg.BaseEndpoint = &url
	if !hasTerminal(cmd) {
		stage.Play(ctx, stage.Start.Add(12*time.Minute))
		return printOneLook(cmd, account.Session(cfg), request)
	}
	stage.Quicken(ctx)
	d.options.Context, d.options.ReadOnly, d.options.Watch, d.options.WatchInterval = account, readOnly, request, time.Second/2
	d.options.Connect = func(next ops.Context, _ context.Context, _ func() (string, error)) (*ops.Session, error) {
		if next.Settings != account.Settings {
			return nil, errors.New("the demo has one account; run shardscope without demo to reach your own")
		}
		return next.Session(cfg), nil
	}
	return runConsole(ctx, d.options)
}

func printOneLook(cmd *cobra.Command, session *ops.Session, request ops.Watch) error {
	watcher, err := request.Open(cmd.Context(), session)
	if err != nil {
		return err
	}
	report, err := watcher.Look(cmd.Context())
	if err != nil {
		return err
	}
	return writeWatch(cmd.OutOrStdout(), report)
}
