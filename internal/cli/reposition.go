package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardscope/shardscope/checkpoint/reposition"
	"github.com/shardscope/shardscope/internal/ops"
	"github.com/shardscope/shardscope/internal/text"
)

type repositionFlags struct {
	ops.Reposition
	execute, asJSON bool
}

func repositionCommand(a *app) *cobra.Command {
	var f repositionFlags
	cmd := &cobra.Command{
		Use:   "reposition CONSUMER --to POS (--out CONSUMER | --in-place)",
		Short: "Rewind, skip, repair or convert a checkpoint",
		Long: `Rewind, skip, repair or convert a checkpoint.

Without --execute it changes nothing, and prints what each shard would repeat or skip.
POS is current, earliest, now, a time, batch:N (which reads batch N again), SEQ or after:SEQ.`,
		Example: `  shardscope reposition s3://jobs/ck --to -2h --out s3://jobs/ck-rewound --execute
  shardscope reposition s3://jobs/ck --to after:4959… --shard 3 --in-place --allow-data-loss --execute
  shardscope reposition s3://jobs/ck --undo --execute
  shardscope reposition kcl://orders-app --stream orders --to current --as spark-kinesis --out s3://jobs/ck --execute
  shardscope reposition s3://jobs/ck --to current --as starting-position`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			f.Consumer = args[0]
			session, err := a.connect(cmd)
			if err != nil {
				return err
			}
			if f.execute && session.ReadOnly() {
				return errors.New("read-only mode changes no checkpoint; leave --execute out to see the plan")
			}
			return f.run(cmd, session)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.To, "to", "", "the `POS` that the consumer restarts from")
	flags.StringArrayVar(&f.Shards, "shard", nil, "move only this shard, by `ID` or key:K; the others keep their place")
	flags.StringVar(&f.As, "as", "", "convert to this `KIND`: spark-kinesis, spark-aws-kinesis, kcl or starting-position")
	flags.StringVar(&f.Out, "out", "", "write to this empty folder, s3:// prefix or kcl:// table, and leave the `CONSUMER` untouched")
	flags.BoolVar(&f.InPlace, "in-place", false, "change the checkpoint itself, with a backup")
	flags.BoolVar(&f.Undo, "undo", false, "take back what was changed in place since the consumer last ran")
	flags.BoolVar(&f.execute, "execute", false, "carry the plan out")
	flags.BoolVar(&f.AllowDataLoss, "allow-data-loss", false, "go on although records are skipped or have expired")
	flags.BoolVar(&f.Stopped, "stopped", false, "the job is stopped: do not wait until its next batch is overdue")
	flags.StringVar(&f.Stream, "stream", "", "the `STREAM`, where the checkpoint names none or several")
	flags.StringArrayVar(&f.Options, "option", nil, "a `NAME=VALUE` option of the job, such as a moved metadata path")
	flags.BoolVar(&f.asJSON, "json", false, "print the plan as JSON")
	return cmd
}

func (f repositionFlags) run(cmd *cobra.Command, session *ops.Session) error {
	out, messages := cmd.OutOrStdout(), cmd.ErrOrStderr()
	job, err := session.PlanReposition(cmd.Context(), f.Reposition, func(d time.Duration) {
		say(messages, "Watching the checkpoint for "+text.Duration(max(d.Round(time.Second), time.Second))+", to be sure that the consumer has stopped.")
	})
	if err != nil {
		return err
	}
	plan := job.Plan()
	if plan.As == reposition.StartingPosition {
		printMoves(messages, plan)
		if err := job.Check(); err != nil {
			return err
		}
		_, err := fmt.Fprintln(out, plan.StartingPosition)
		return err
	}
	if !f.asJSON {
		printMoves(out, plan)
	} else if err := printJSON(out, plan); err != nil {
		return err
	}
	if !f.execute {
		say(messages, "Nothing was changed. To carry this out, stop the consumer and add "+f.missing(plan)+".")
		return nil
	}
	if err := job.Execute(cmd.Context()); err != nil {
		return err
	}
	say(messages, "Done. Start the consumer on "+plan.Target+".")
	if f.InPlace && !f.Undo {
		say(messages, "Until it has run, this goes back: "+session.Command(f.Undoing().ExecuteArgs()...))
	}
	return nil
}

func (f repositionFlags) missing(plan reposition.Plan) string {
	flags := "--execute"
	if plan.Loses() && !f.AllowDataLoss {
		flags = "--allow-data-loss " + flags
	}
	if plan.Target == "" {
		flags += ", with --out or --in-place"
	}
	return flags
}

func printMoves(w io.Writer, plan reposition.Plan) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "Reads\t%s (%s)\n", text.Safe(plan.Consumer), plan.Kind)
	if plan.Target != "" {
		fmt.Fprintf(table, "Writes\t%s\n", text.Safe(plan.Destination()))
	}
	several := slices.ContainsFunc(plan.Moves, func(m reposition.Move) bool { return m.Stream != plan.Moves[0].Stream })
	for i, m := range plan.Moves {
		if i == 0 {
			fmt.Fprint(table, "\nSHARD\tEFFECT\tFROM\tTO\n")
		}
		shard := m.Shard.Short()
		if several {
			shard = m.Stream + "/" + shard
		}
		to := m.To.String()
		if m.To == m.From {
			to = "the same"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", text.Safe(shard), m.Outcome(), m.From, to)
	}
	_ = table.Flush() // the summary follows on the same writer
	fmt.Fprintf(w, "\n%s\n", plan.Summary())
	for _, note := range plan.Notes {
		fmt.Fprintln(w, "Note:", text.Safe(note))
	}
}
