// Bench measures the rows of docs/performance.md. For replay, the sandbox runs in this process and
// each contender in one of its own, so a contender's CPU and memory are its alone.
//
//	go run ./internal/bench [-peer PROGRAM] [ROW]...
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/shardscope/shardscope/internal/sandbox"
)

const module = "github.com/shardscope/shardscope"

type bench struct {
	shardscope string
	// peers are command lines that take a format and print the stream "orders" in it.
	peers [][]string
	table *tabwriter.Writer
}

var rows = []struct {
	name    string
	measure func(*bench, context.Context) error
}{
	{"throughput", (*bench).throughput},
	{"sinks", (*bench).sinks},
	{"pace", (*bench).pace},
	{"fan-out", (*bench).fanOut},
	{"memory", (*bench).memory},
	{"inspect", goBenchmark("internal/ops", "Inspect$", 3)},
	{"idle-batch", goBenchmark("consume", "IdleBatch", 8)},
	{"console", goBenchmark("ui", ".", 100)},
}

func main() {
	peer := flag.String("peer", "", "another `PROGRAM` to compare: given raw or jsonl, it prints the stream orders and exits")
	stock := flag.Bool("stock-sdk", false, "be the stock-SDK contender")
	flag.Parse()
	run := func(ctx context.Context) error { return measure(ctx, *peer, flag.Args()) }
	if *stock {
		run = func(ctx context.Context) error { return stockLoop(ctx, flag.Arg(0)) }
	}
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func measure(ctx context.Context, peer string, only []string) error {
	folder, err := os.MkdirTemp("", "shardscope-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	self, err := os.Executable()
	if err != nil {
		return err
	}
	b := &bench{
		shardscope: filepath.Join(folder, "shardscope"), peers: [][]string{{self, "-stock-sdk"}},
		table: tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0),
	}
	if peer != "" {
		b.peers = append(b.peers, []string{peer})
	}
	if out, err := exec.CommandContext(ctx, "go", "build", "-o", b.shardscope, module).CombinedOutput(); err != nil {
		return fmt.Errorf("build: %w: %s", err, out)
	}
	for _, row := range rows {
		if len(only) == 0 || slices.Contains(only, row.name) {
			fmt.Printf("\n== %s\n", row.name)
			if err := errors.Join(row.measure(b, ctx), b.table.Flush()); err != nil {
				return fmt.Errorf("%s: %w", row.name, err)
			}
		}
	}
	return nil
}

// goBenchmark is a row that is measured inside a package, with the sandbox in the same process.
func goBenchmark(pkg, pattern string, times int) func(*bench, context.Context) error {
	return func(b *bench, ctx context.Context) error {
		out, err := exec.CommandContext(ctx, "go", "test", module+"/"+pkg, "-run", "-", "-bench", pattern, "-benchtime", fmt.Sprint(times, "x")).CombinedOutput()
		if err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
		for line := range strings.Lines(string(out)) {
			if result, ok := strings.CutPrefix(line, "Benchmark"); ok {
				fmt.Fprint(b.table, result)
			}
		}
		return nil
	}
}

// backlog serves a stream "orders" whose shards each hold that many records from the last hour.
func backlog(config sandbox.Config, shards, records int, payloads [][]byte) (*sandbox.Server, error) {
	server := sandbox.New(config)
	now := server.Now()
	server.CreateStreamAt(now.Add(-2*time.Hour), "orders", shards).
		Fill(sandbox.Backlog{Records: records, From: now.Add(-time.Hour), To: now.Add(-time.Minute), Key: "user-1234", Payloads: payloads})
	_, err := server.Listen()
	return server, err
}

// orders makes JSON payloads of one size that differ from each other.
func orders(size int) [][]byte {
	payloads := make([][]byte, 4096)
	for i := range payloads {
		payload := fmt.Appendf(nil, `{"id":%d,"amount":%d.5,"note":"`, i, i%500)
		for n := i; len(payload) < size; n++ {
			payload = fmt.Appendf(payload, "%x ", n*n*2654435761)
		}
		payloads[i] = append(payload[:size-2], `"}`...)
	}
	return payloads
}

func command(ctx context.Context, server *sandbox.Server, line ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, line[0], line[1:]...)
	cmd.Env, cmd.Stderr = append(server.Env(), "AWS_EC2_METADATA_DISABLED=true"), os.Stderr
	return cmd
}
