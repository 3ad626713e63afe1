package diagnose_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/shardscope/shardscope/checkpoint"
	"github.com/shardscope/shardscope/consumer"
	"github.com/shardscope/shardscope/internal/diagnose"
)

func TestAPositionFromTheShardItselfOverrulesTheStreamsCreationTime(t *testing.T) {
	const sequence consumer.Sequence = "49590338271490256608559692538361571095921575989136588898"
	origin, _ := sequence.Origin()
	evidence := blockedOn(nil)
	stream := evidence.Streams[0]
	stream.Info.Created = evidence.Now
	isWrongStream := func() bool {
		return slices.ContainsFunc(diagnose.Consumer(evidence), func(f diagnose.Finding) bool { return f.ID == "wrong-stream" })
	}
	assert.True(t, isWrongStream())
	stream.Shards = []*diagnose.Shard{{Mark: checkpoint.Mark{Shard: origin.Shard, Resume: consumer.After(sequence)}, Created: origin.ShardCreated}}
	assert.False(t, isWrongStream())
}
