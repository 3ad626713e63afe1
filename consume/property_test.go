package consume_test

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/shardscope/shardscope/internal/sandbox"
)

func TestAFolderGetsEachRecordOnceThroughReshardsAndCrashes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			w := newWorld(sandbox.Config{Quotas: true, EarlyZeroLag: rapid.Bool().Draw(t, "early zero lag")}, 2)
			request := requestFor(fromStart, "kinesis.executor.maxFetchRecordsPerShard=3")
			request.Sink = "s3://jobs/out/"
			want := map[byte][]string{}
			for step := range rapid.IntRange(1, 30).Draw(t, "steps") {
				time.Sleep(time.Second)
				open := slices.DeleteFunc(w.orders.Shards(), func(s sandbox.Shard) bool { return s.EndSequence != "" })
				slices.SortFunc(open, func(a, b sandbox.Shard) int { return a.HashStart.Cmp(b.HashStart) })
				switch i, action := rapid.IntRange(0, len(open)-1).Draw(t, "shard"), rapid.IntRange(0, 9).Draw(t, "action"); {
				case action == 0:
					w.orders.Split(open[i].ID)
				case action == 1 && i > 0:
					w.orders.Merge(open[i-1].ID, open[i].ID)
				case action >= 7:
					dieAtCall(w, rapid.Int64Range(0, 90).Draw(t, "last call"))
					_, _, _ = drain(context.Background(), w.AWSConfig(), request)
				default:
					key := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "key")
					data := fmt.Sprint(key, step)
					w.orders.Put(key, []byte(data))
					want[key[0]] = append(want[key[0]], data)
				}
			}
			w.Intercept(nil)
			_, _, err := drain(context.Background(), w.AWSConfig(), request)
			require.NoError(t, err)

			got := map[byte][]string{}
			for _, key := range w.Keys("jobs", "out/") {
				if content, _ := w.Object("jobs", key); !strings.HasPrefix(path.Base(key), "_") {
					for data := range strings.FieldsSeq(string(content)) {
						got[data[0]] = append(got[data[0]], data)
					}
				}
			}
			require.Equal(t, want, got)
		})
	})
}

// dieAtCall lets nothing through after that many calls, which to the servers is a kill -9.
func dieAtCall(w world, last int64) {
	var calls atomic.Int64
	w.Intercept(func(sandbox.Call) sandbox.Fault {
		if calls.Add(1) > last {
			return sandbox.AccessDenied
		}
		return sandbox.NoFault
	})
}
