package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/shardscope/shardscope/internal/sandbox"
)

const (
	throughputShards = 4
	repeats          = 5
)

type timing struct{ wall, cpu time.Duration }

// timeRun runs a contender with its output discarded, and checks that it read the whole stream.
func timeRun(ctx context.Context, server *sandbox.Server, records int, line ...string) (timing, error) {
	server.ResetCounters()
	cmd := command(ctx, server, line...)
	started := time.Now()
	if err := cmd.Run(); err != nil {
		return timing{}, err
	}
	took := timing{time.Since(started), cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()}
	if read := server.Stream("orders").Reads("", "").Records; read < records {
		return timing{}, fmt.Errorf("%s read %d of %d records", line[0], read, records)
	}
	return took, nil
}

func median(runs []timing) timing {
	slices.SortFunc(runs, func(a, b timing) int { return cmp.Compare(a.wall, b.wall) })
	return runs[len(runs)/2]
}

func (b *bench) throughput(ctx context.Context) error {
	fmt.Fprintln(b.table, "record\tformat\tcontender\trecords/s\tCPU ns/record\tshardscope's speed\tits CPU")
	for _, c := range []struct{ size, records int }{{100, 2_000_000}, {1024, 600_000}} {
		server, err := backlog(sandbox.Config{}, throughputShards, c.records/throughputShards, orders(c.size))
		if err != nil {
			return err
		}
		for _, format := range []string{"raw", "jsonl"} {
			if err := b.race(ctx, server, c.records, fmt.Sprintf("%d B\t%s", c.size, format), format); err != nil {
				return err
			}
		}
		server.Close()
	}
	return nil
}

// race takes turns among the contenders, so that a busy moment hits them all.
func (b *bench) race(ctx context.Context, server *sandbox.Server, records int, label, format string) error {
	contenders := append([][]string{{b.shardscope, "replay", "orders", "--quiet", "--pace", "full", "--format"}}, b.peers...)
	runs := make([][]timing, len(contenders))
	for range repeats {
		for i, line := range contenders {
			took, err := timeRun(ctx, server, records, append(slices.Clone(line), format)...)
			if err != nil {
				return err
			}
			runs[i] = append(runs[i], took)
		}
	}
	ours := median(runs[0])
	for i, line := range contenders {
		name, took := filepath.Base(line[0]), median(runs[i])
		if slices.Contains(line, "-stock-sdk") {
			name = "stock SDK"
		}
		fmt.Fprintf(b.table, "%s\t%s\t%.0f\t%d\t%.1f×\t%.2f×\n", label, name, float64(records)/took.wall.Seconds(),
			took.cpu.Nanoseconds()/int64(records), took.wall.Seconds()/ours.wall.Seconds(), ours.cpu.Seconds()/took.cpu.Seconds())
	}
	return nil
}

func (b *bench) sinks(ctx context.Context) error {
	const records = 200_000
	server, err := backlog(sandbox.Config{}, throughputShards, records/throughputShards, orders(1024))
	if err != nil {
		return err
	}
	defer server.Close()
	server.CreateBucket("lake")
	folder, err := os.MkdirTemp("", "shardscope-sinks")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	fmt.Fprintln(b.table, "1 KB records with\trecords/s\tCPU ns/record")
	for _, flags := range []string{
		"--sink -", "--sink DIR/file.jsonl", "--sink DIR/jsonl/", "--sink DIR/parquet/ --format parquet", "--sink s3://lake/out/",
		"--filter .value.amount>100", "--map {id:.value.id}",
	} {
		line := []string{b.shardscope, "replay", "orders", "--quiet", "--pace", "full"}
		for flag := range strings.FieldsSeq(flags) {
			line = append(line, strings.Replace(flag, "DIR", folder, 1))
		}
		took, err := timeRun(ctx, server, records, line...)
		if err != nil {
			return err
		}
		fmt.Fprintf(b.table, "%s\t%.0f\t%d\n", flags, records/took.wall.Seconds(), took.cpu.Nanoseconds()/records)
	}
	return nil
}
