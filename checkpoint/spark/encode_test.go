package spark_test

import (
	"strings"
	"testing"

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
