package spark_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shardscope/shardscope/checkpoint"
	"github.com/shardscope/shardscope/checkpoint/spark"
	"github.com/shardscope/shardscope/consumer"
	"github.com/shardscope/shardscope/internal/sandbox/fixture"
)

func TestAnOffsetIsEncodedByteForByteAsSparkWroteIt(t *testing.T) {
	for _, set := range []fixture.Set{fixture.Spark, fixture.Spark42} {
		for _, name := range set.Names() {
			scenario := set.Load(t, name)
			reader, err := spark.Open(t.Context(), aws.Config{}, scenario.Checkpoint, checkpoint.Options{})
			require.NoError(t, err)
			for id := range scenario.Truth.Delivered {
				batch, err := reader.Batch(t.Context(), id)
				require.NoError(t, err)
				source, starts := batch.Sources[0], consumer.Positions{}
				for _, span := range source.Spans {
					starts[span.Shard] = span.Start
				}
				assert.Equal(t, strings.TrimPrefix(strings.Split(batch.Raw, "\n")[2], "0:"), spark.EncodeOffset(source.Stream, source.InnerID, starts))
			}
		}
	}
}

func TestAnOffsetForSpark3HasTheKeyOrderOfScala212(t *testing.T) {
	// As a mutable.HashMap of Scala 2.12 gave them, after growing twice.
	const want = "29 20 17 2 23 26 11 5 8 14 metadata 25 7 28 13 1 22 16 4 19 10 24 18 6 12 27 9 21 0 15 3"
	restart := spark.Restart{Origin: checkpoint.Origin{Kind: checkpoint.SparkAWSKinesis, Stream: "orders"}, Starts: consumer.Positions{}}
	for i := range int64(30) {
		restart.Starts[consumer.ShardAt(i)] = consumer.Position{Type: consumer.TrimHorizon}
	}
	dir := t.TempDir()
	require.NoError(t, spark.NewQuery(aws.Config{}, restart, time.Now()).SaveAs(t.Context(), dir))
	offsets, err := os.ReadFile(filepath.Join(dir, "offsets/0"))
	require.NoError(t, err)
	var keys []string
	for _, match := range regexp.MustCompile(`"(?:shardId-0*(\d+)|(metadata))"`).FindAllStringSubmatch(string(offsets), -1) {
		keys = append(keys, match[1]+match[2])
	}
	assert.Equal(t, want, strings.Join(keys, " "))
}
