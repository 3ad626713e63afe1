package replay_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/shardscope/shardscope/consumer"
	"github.com/shardscope/shardscope/internal/sandbox"
	"github.com/shardscope/shardscope/replay"
)

// written is a user record as the model knows it.
type written struct {
	key, data string
	arrival   time.Time
}

// history fills the stream over the last hour with plain and aggregated records, splits and merges.
func history(t *rapid.T, w world) []written {
	var all []written
	at := w.Now().Add(-time.Hour)
	keys := rapid.SampledFrom([]string{"a", "b", "c", "d", "e"})
	for range rapid.IntRange(0, 40).Draw(t, "steps") {
		at = at.Add(time.Duration(rapid.IntRange(1, 60).Draw(t, "seconds")) * time.Second)
		open := slices.DeleteFunc(w.orders.Shards(), func(s sandbox.Shard) bool { return s.EndSequence != "" })
		slices.SortFunc(open, func(a, b sandbox.Shard) int { return a.HashStart.Cmp(b.HashStart) })
		i := rapid.IntRange(0, len(open)-1).Draw(t, "shard")
		switch step := rapid.IntRange(0, 9).Draw(t, "step"); {
		case step == 8:
			w.orders.SplitAt(at, open[i].ID)
		case step == 9 && i > 0:
			w.orders.MergeAt(at, open[i-1].ID, open[i].ID)
		default:
			key := keys.Draw(t, "key")
			var parts []sandbox.UserRecord
			for range 1 + step/5*rapid.IntRange(0, 3).Draw(t, "parts") {
				all = append(all, written{key, fmt.Sprint(len(all)), at})
				parts = append(parts, sandbox.UserRecord{Key: key, Data: []byte(all[len(all)-1].data)})
			}
			if len(parts) == 1 {
				w.orders.PutAt(at, key, parts[0].Data)
			} else {
				w.orders.PutAt(at, key, sandbox.Aggregate(parts...))
			}
		}
	}
	return all
}

// process is one run's connection. After its last call nothing more gets through, which
// to the servers is a kill -9.
type process struct {
	aws.HTTPClient
	calls atomic.Int64
	kill  context.CancelFunc
}

func (p *process) Do(request *http.Request) (*http.Response, error) {
	if p.calls.Add(-1) < 0 {
		p.kill()
		return nil, errors.New("the process is dead")
	}
	return p.HTTPClient.Do(request)
}

// flaky fails a share of all calls, and of the entries of PutRecords.
func flaky(w world, seed uint64) {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(seed, 0))
	pick := func(oneIn int, faults ...sandbox.Fault) sandbox.Fault {
		mu.Lock()
		defer mu.Unlock()
		if random.IntN(oneIn) > 0 {
			return sandbox.NoFault
		}
		return faults[random.IntN(len(faults))]
	}
	w.Intercept(func(call sandbox.Call) sandbox.Fault {
		if call.Operation == "SubscribeToShard" {
			return pick(4, sandbox.Throttle, sandbox.InternalError, sandbox.CutShort, sandbox.Hang)
		}
		if call.Operation == "GetRecords" {
			return pick(6, sandbox.Throttle, sandbox.InternalError, sandbox.ConnectionReset, sandbox.CutShort, sandbox.EmptyReply, sandbox.Hang, sandbox.ExpiredIterator)
		}
		return pick(12, sandbox.InternalError, sandbox.ConnectionReset, sandbox.ReplyLost, sandbox.CutShort)
	})
	w.InterceptPuts(func(sandbox.PutEntry) sandbox.Fault { return pick(4, sandbox.Throttle, sandbox.InternalError) })
}

// runThroughCrashes repeats a request until it completes, killing its first runs at random calls.
func runThroughCrashes(t *rapid.T, w world, request replay.Request) {
	flaky(w, rapid.Uint64().Draw(t, "faults"))
	for _, lastCall := range rapid.SliceOfN(rapid.Int64Range(0, 120), 0, 4).Draw(t, "crashes") {
		ctx, kill := context.WithCancel(context.Background())
		cfg := w.AWSConfig()
		doomed := &process{HTTPClient: cfg.HTTPClient, kill: kill}
		doomed.calls.Store(lastCall)
		cfg.HTTPClient = doomed
		_, _ = run(ctx, cfg, request, nil)
		kill()
	}
	w.Intercept(nil)
	progress, err := run(context.Background(), w.AWSConfig(), request, nil)
	require.NoError(t, err)
	require.True(t, progress.Complete)
	require.Empty(t, w.orders.Consumers())
}

// scene draws a stream and a request for a stretch of it, and gives each key's records in that stretch.
func scene(t *rapid.T) (world, replay.Request, map[string][]string) {
	w := newWorld(sandbox.Config{
		Quotas: true, Latency: 200 * time.Millisecond, EmptyPageSpan: 20 * time.Minute,
		EarlyZeroLag: rapid.Bool().Draw(t, "early zero lag"), NoChildShards: rapid.Bool().Draw(t, "no child shards"),
	}, rapid.IntRange(1, 3).Draw(t, "shards"))
	all := history(t, w)
	from := w.Now().Add(-time.Duration(rapid.IntRange(45*60, 3700).Draw(t, "from")) * time.Second)
	to := w.Now().Add(-time.Duration(rapid.IntRange(0, 45*60).Draw(t, "to")) * time.Second)
	want := map[string][]string{}
	for _, record := range all {
		if !record.arrival.Before(from) && record.arrival.Before(to) {
			want[record.key] = append(want[record.key], record.data)
		}
	}
	return w, replay.Request{
		Stream: "orders", From: consumer.AtTime(from).String(), To: consumer.AtTime(to).String(),
		Pace:   rapid.SampledFrom([]string{"polite", "full"}).Draw(t, "pace"),
		FanOut: rapid.SampledFrom([]int{0, 0, 1, 3}).Draw(t, "fan-out"), Yes: true,
	}, want
}

func byKey(rows []row) map[string][]string {
	keys := map[string][]string{}
	for _, r := range rows {
		keys[r.PartitionKey] = append(keys[r.PartitionKey], string(r.Data))
	}
	return keys
}

func check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) { rapid.SyncTest(t, property) })
}

func TestAFolderGetsEachRecordOnceAndInOrderThroughCrashes(t *testing.T) {
	root, folders := t.TempDir(), 0
	check(t, func(t *rapid.T) {
		w, request, want := scene(t)
		request.Sink = "s3://lake/out/"
		if rapid.Bool().Draw(t, "on disk") {
			// A journal on S3 lets a crash fall between any two steps of a commit.
			folders++
			request.Sink, request.Journal = fmt.Sprintf("%s/%d/", root, folders), "s3://lake/journal"
		}
		runThroughCrashes(t, w, request)
		require.Equal(t, want, byKey(parseRows(t, w.dataFiles(t, request.Sink))))
	})
}

func TestThePartsTogetherEqualOneRun(t *testing.T) {
	check(t, func(t *rapid.T) {
		w, request, want := scene(t)
		request.Sink = "s3://lake/out/"
		for _, part := range rapid.Permutation([]int{0, 1, 2}).Draw(t, "order") {
			request.Part = fmt.Sprintf("%d/3", part)
			runThroughCrashes(t, w, request)
		}
		got := byKey(parseRows(t, w.dataFiles(t, request.Sink)))
		require.Len(t, got, len(want))
		for key := range want {
			require.ElementsMatch(t, want[key], got[key])
		}
	})
}

func TestAKinesisSinkLosesNothingAndKeepsEachKeysOrder(t *testing.T) {
	check(t, func(t *rapid.T) {
		w, request, want := scene(t)
		w.CreateStream("copy", 2)
		request.Sink, request.Journal = "kinesis://copy", "s3://lake/journal"
		request.Options = []string{fmt.Sprint("aggregationEnabled=", rapid.Bool().Draw(t, "aggregate"))}
		parts := rapid.IntRange(1, 2).Draw(t, "parts")
		for part := range parts {
			request.Part = fmt.Sprintf("%d/%d", parts-1-part, parts)
			runThroughCrashes(t, w, request)
		}
		var out bytes.Buffer
		_, err := run(context.Background(), w.AWSConfig(), replay.Request{Stream: "copy"}, &out)
		require.NoError(t, err)
		seen := map[string]bool{}
		firsts := slices.DeleteFunc(parseRows(t, out.Bytes()), func(r row) bool {
			repeat := seen[string(r.Data)]
			seen[string(r.Data)] = true
			return repeat
		})
		require.Equal(t, want, byKey(firsts))
	})
}
