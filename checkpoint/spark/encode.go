package spark

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/shardscope/shardscope/consumer"
)

// encodePosition gives the kinesis connector's two fields. It cannot name a place
// inside an aggregate, so such a position goes back to the aggregate's start.
func encodePosition(p consumer.Position) string {
	value := string(p.Sequence)
	if p.HasSub {
		p.Type = consumer.AtSequence
	}
	if p.Type == consumer.AtTimestamp {
		value = strconv.FormatInt(p.Time.UnixMilli(), 10)
	}
	return fmt.Sprintf(`"iteratorType":"%s","iteratorPosition":"%s"`, p.Type, value)
}

func quote(s string) string {
	quoted, _ := json.Marshal(s) // a string always can be
	return string(quoted)
}

func encodeShardCommit(shard consumer.ShardID, p consumer.Position) []byte {
	return fmt.Appendf(nil, `{"shardId":%s,%s}`, quote(string(shard)), encodePosition(p))
}

// EncodeOffset is the kinesis connector's offset, byte for byte as it would write it. Spark compares
// offsets as text, so the same positions in another order would make it run a batch again.
func EncodeOffset(stream string, inner int64, starts consumer.Positions) string {
	members := map[string]string{"metadata": fmt.Sprintf(`"batchId":"%d","streamName":%s`, inner, quote(stream))}
	keys := []string{"metadata"}
	for shard, start := range starts {
		members[string(shard)], keys = encodePosition(start), append(keys, string(shard))
	}
	sortAsScalaMap(keys)
	for i, key := range keys {
		keys[i] = quote(key) + ":{" + members[key] + "}"
	}
	return "{" + strings.Join(keys, ",") + "}"
}

// sortAsScalaMap puts ASCII keys in the order of the mutable hash map that the connector serialises.
func sortAsScalaMap(keys []string) {
	buckets := int32(8)
	for len(keys) >= int(buckets)*3/4 {
		buckets *= 2
	}
	hash := func(key string) int32 {
		var h uint32
		for i := range len(key) {
			h = 31*h + uint32(key[i])
		}
		return int32(h ^ h>>16)
	}
	slices.SortFunc(keys, func(a, b string) int {
		x, y := hash(a), hash(b)
		return cmp.Or(cmp.Compare(x&(buckets-1), y&(buckets-1)), cmp.Compare(x, y), cmp.Compare(a, b))
	})
}
