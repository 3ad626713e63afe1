package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"github.com/shardscope/shardscope/internal/sandbox"
)

const (
	mib      = 1 << 20
	paceTime = 15 * time.Second
	shard0   = "shardId-000000000000"
)

var underQuota = sandbox.Config{Quotas: true, Latency: 20 * time.Millisecond}

func (b *bench) pace(ctx context.Context) error {
	fmt.Fprintln(b.table, "pace\trecord\tMiB/s\tthrottles\tlive consumer's MiB/s\tits throttles")
	for _, pace := range []string{"full", "polite"} {
		for _, size := range []int{100, 1024} {
			server, err := backlog(underQuota, 1, 64*mib/size, orders(size))
			if err != nil {
				return err
			}
			running, stop := context.WithTimeout(ctx, paceTime)
			if pace == "polite" {
				go pollLive(running, server, mib/3/(size+len("user-1234")))
			}
			err = command(running, server, b.shardscope, "replay", "orders", "--quiet", "--pace", pace).Run()
			finishedEarly := running.Err() == nil
			stop()
			server.Close()
			if finishedEarly {
				return errors.Join(err, errors.New("the replay ended before its time"))
			}
			ours, live := server.Stream("orders").Reads(shard0, sandbox.AccessKey), server.Stream("orders").Reads(shard0, "live")
			perSecond := func(r sandbox.Reads) float64 { return float64(r.Bytes) / mib / paceTime.Seconds() }
			fmt.Fprintf(b.table, "%s\t%d B\t%.2f\t%d\t%.2f\t%d\n", pace, size, perSecond(ours), ours.Throttles, perSecond(live), live.Throttles)
		}
	}
	return nil
}

// pollLive is a consumer that makes three calls a second.
func pollLive(ctx context.Context, server *sandbox.Server, limit int) {
	client := kinesis.NewFromConfig(server.AWSConfigAs("live"))
	opened, err := client.GetShardIterator(ctx, &kinesis.GetShardIteratorInput{
		StreamName: aws.String("orders"), ShardId: aws.String(shard0), ShardIteratorType: types.ShardIteratorTypeTrimHorizon,
	})
	if err != nil {
		return // its rate of 0 shows that
	}
	iterator := opened.ShardIterator
	for ticks := time.Tick(340 * time.Millisecond); ctx.Err() == nil; <-ticks {
		if page, err := client.GetRecords(ctx, &kinesis.GetRecordsInput{ShardIterator: iterator, Limit: aws.Int32(int32(limit))}); err == nil {
			iterator = page.NextShardIterator
		}
	}
}

func (b *bench) fanOut(ctx context.Context) error {
	const size, records = 1024, 160 << 10
	fmt.Fprintln(b.table, "consumers\tMiB/s once registered\tover 2 MiB/s\tGetRecords calls")
	server, err := backlog(underQuota, 1, records, orders(size))
	if err != nil {
		return err
	}
	defer server.Close()
	var subscribed time.Time
	var first sync.Once
	server.Intercept(func(call sandbox.Call) sandbox.Fault {
		if call.Operation == "SubscribeToShard" {
			first.Do(func() { subscribed = time.Now() })
		}
		return sandbox.NoFault
	})
	out, err := command(ctx, server, b.shardscope, "replay", "orders", "--quiet", "--format", "raw", "--fan-out", "4", "--yes").Output()
	if err != nil {
		return err
	}
	rate := size * records / mib / time.Since(subscribed).Seconds()
	if !bytes.Equal(out, bytes.Repeat(append(bytes.Join(orders(size), []byte("\n")), '\n'), records/len(orders(size)))) {
		return errors.New("the records differ from the stream's")
	}
	fmt.Fprintf(b.table, "4\t%.2f\t%.2f×\t%d\n", rate, rate/2, server.Calls("GetRecords"))
	return nil
}

func (b *bench) memory(ctx context.Context) error {
	var parts []sandbox.UserRecord
	for _, payload := range orders(50)[:500] {
		parts = append(parts, sandbox.UserRecord{Key: "k", Data: payload})
	}
	fmt.Fprintln(b.table, "500 shards of\tflags\tpeak MiB")
	for _, c := range []struct {
		name     string
		payloads [][]byte
		flags    string
	}{
		{"100 B", orders(100), "--pace full"},
		{"1 KB", orders(1024), "--pace full"},
		{"1 KB", orders(1024), "--pace polite"},
		{"1 MB", [][]byte{make([]byte, 1_000_000)}, "--pace full"},
		{"aggregates", [][]byte{sandbox.Aggregate(parts...)}, "--pace full"},
		{"1 KB", orders(1024), "--pace full --format parquet"},
		{"1 KB", orders(1024), "--fan-out 4 --yes"},
	} {
		peak, err := b.stalledPeak(ctx, c.payloads, strings.Fields(c.flags))
		if err != nil {
			return err
		}
		fmt.Fprintf(b.table, "%s\t%s\t%d\n", c.name, c.flags, peak/mib)
	}
	return nil
}

// stalledPeak lets a replay reach its full page size, then stops reading its output.
func (b *bench) stalledPeak(ctx context.Context, payloads [][]byte, flags []string) (int, error) {
	server, err := backlog(sandbox.Config{}, 500, 1_000_000, payloads)
	if err != nil {
		return 0, err
	}
	defer server.Close()
	ctx, stop := context.WithCancel(ctx)
	cmd := command(ctx, server, append([]string{b.shardscope, "replay", "orders", "--quiet"}, flags...)...)
	cmd.Stderr, cmd.WaitDelay = nil, 30*time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // so that it clears up
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	defer func() { stop(); _ = cmd.Wait() }()
	chunk := make([]byte, mib)
	for flowing := time.Now().Add(10 * time.Second); err == nil && time.Now().Before(flowing); {
		_, err = out.Read(chunk)
	}
	if err != nil {
		return 0, err
	}
	time.Sleep(4 * time.Second)
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
	if err != nil {
		return 0, fmt.Errorf("this row needs Linux: %w", err)
	}
	var peakKiB int
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(line, &peakKiB)
	return peakKiB << 10, err
}
