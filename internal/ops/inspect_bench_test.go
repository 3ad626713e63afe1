package ops_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shardscope/shardscope/internal/awsconn"
	"github.com/shardscope/shardscope/internal/ops"
	"github.com/shardscope/shardscope/internal/sandbox"
	"github.com/shardscope/shardscope/internal/sandbox/scenario"
)

const inspectRTT = 20 * time.Millisecond

func requireAllBehind(tb testing.TB, report *ops.InspectReport, shards int) {
	tb.Helper()
	require.Len(tb, report.Shards, shards)
	for _, shard := range report.Shards {
		require.Equal(tb, ops.ShardBehind, shard.State)
	}
}

func TestInspectCostsTheSameHoweverManyBatches(t *testing.T) {
	var calls []int
	for _, batches := range []int{5, 200} {
		synctest.Test(t, func(t *testing.T) {
			server, target := scenario.Wide(20, batches).Build(t.Context(), sandbox.Config{})
			requireAllBehind(t, inspectOnce(t, server, ops.Inspect{Consumer: target.Consumer}), 20)
			calls = append(calls, server.Calls())
		})
	}
	assert.Equal(t, calls[0], calls[1])
}

// BenchmarkInspect goes over loopback, with the sandbox in the same process and on the same cores.
func BenchmarkInspect(b *testing.B) {
	for _, size := range []struct{ shards, batches int }{{1000, 100}, {10_000, 10}} {
		b.Run(fmt.Sprintf("%d shards %d batches", size.shards, size.batches), func(b *testing.B) {
			server, target := scenario.Wide(size.shards, size.batches).Build(b.Context(), sandbox.Config{Latency: inspectRTT, Quotas: true})
			url, err := server.Listen()
			require.NoError(b, err)
			config := aws.Config{Region: sandbox.Region, Credentials: server.AWSConfig().Credentials, BaseEndpoint: &url}
			for b.Loop() {
				report, err := ops.Inspect{Consumer: target.Consumer, Wait: time.Minute}.Run(b.Context(), ops.NewSession(config, awsconn.Settings{}))
				require.NoError(b, err)
				requireAllBehind(b, report, size.shards)
			}
			b.ReportMetric(float64(b.Elapsed()/inspectRTT)/float64(b.N), "RTT/op")
			b.ReportMetric(float64(server.Calls())/float64(b.N), "calls/op")
		})
	}
}
