package consume_test

import (
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/require"

	"github.com/shardscope/shardscope/consume"
	"github.com/shardscope/shardscope/internal/sandbox"
)

// BenchmarkIdleBatch goes over loopback, with the sandbox in the same process and on the same cores.
func BenchmarkIdleBatch(b *testing.B) {
	const roundTrip, trigger = 20 * time.Millisecond, time.Second
	for _, shards := range []int{16, 64, 256} {
		b.Run(fmt.Sprint(shards, " shards"), func(b *testing.B) {
			w := newWorld(sandbox.Config{Latency: roundTrip, Quotas: true}, shards)
			url, err := w.Listen()
			require.NoError(b, err)
			defer w.Close()
			request := requestFor()
			request.Trigger = trigger.String()
			cfg := aws.Config{Region: sandbox.Region, Credentials: w.AWSConfig().Credentials, BaseEndpoint: &url}
			job, err := consume.Start(b.Context(), cfg, request, consume.Environment{Stdout: io.Discard})
			require.NoError(b, err)
			defer job.Close(b.Context())
			_, err = job.Step(b.Context())
			require.NoError(b, err)
			w.ResetCounters()
			for b.Loop() {
				b.StopTimer()
				time.Sleep(trigger)
				b.StartTimer()
				_, err = job.Step(b.Context())
				require.NoError(b, err)
			}
			b.ReportMetric(b.Elapsed().Seconds()/roundTrip.Seconds()/float64(b.N), "RTT/op")
			b.ReportMetric(float64(w.Calls("GetRecords", "GetShardIterator"))/float64(b.N*shards), "calls/shard")
		})
	}
}
