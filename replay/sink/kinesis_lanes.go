package sink

import (
	"cmp"
	"math/big"
	"slices"
	"sort"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"github.com/shardscope/shardscope/consumer"
)

const (
	maxCallRecords = 500
	maxCallBytes   = 5 << 20
	aggregateBytes = 200 << 10
)

// lane is records whose order must hold: those of one partition key or, when aggregating,
// of one target shard. A later entry of a PutRecords call can succeed where an earlier one
// fails, so a lane has one entry in flight at a time.
type lane struct{ records []*consumer.Record }

// entry is the head of a lane, as it is sent.
type entry struct {
	request types.PutRecordsRequestEntry
	lane    *lane
	count   int // of the lane's records
	shard   consumer.ShardID
}

func (e *entry) size() int { return len(e.request.Data) + len(*e.request.PartitionKey) }

// shardMap is a stream's open shards, in order of their hash keys.
type shardMap []consumer.Shard

func newShardMap(lineage *consumer.Lineage) shardMap {
	return slices.SortedFunc(slices.Values(lineage.Open()), func(a, b consumer.Shard) int { return a.HashStart.Cmp(b.HashStart) })
}

func (m shardMap) owner(hashKey *big.Int) consumer.ShardID {
	i := sort.Search(len(m), func(i int) bool { return m[i].HashEnd.Cmp(hashKey) >= 0 })
	if i == len(m) {
		return ""
	}
	return m[i].ID
}

// keyOf stands the sequence number in for the key that some streams do without.
func keyOf(record *consumer.Record) string {
	return cmp.Or(record.PartitionKey, string(record.Sequence))
}

// hashKeyOf is the number that picks the record's shard. Some producers write junk as an explicit one.
func hashKeyOf(record *consumer.Record) (hashKey *big.Int, explicit bool) {
	if given := record.ExplicitHashKey; given != "" && strings.Trim(given, "0123456789") == "" {
		if hashKey, ok := new(big.Int).SetString(given, 10); ok && hashKey.BitLen() <= 128 {
			return hashKey, true
		}
	}
	return consumer.HashKey(keyOf(record)), false
}

func splitIntoLanes(records []*consumer.Record, shards shardMap, aggregate bool) []*lane {
	var lanes []*lane
	byName := map[string]*lane{}
	for _, record := range records {
		name := keyOf(record)
		if aggregate {
			hashKey, _ := hashKeyOf(record)
			name = string(shards.owner(hashKey))
		}
		if byName[name] == nil {
			byName[name] = &lane{}
			lanes = append(lanes, byName[name])
		}
		byName[name].records = append(byName[name].records, record)
	}
	return lanes
}

// nextCall takes the head of as many lanes as one call holds.
func nextCall(lanes []*lane, shards shardMap, aggregate bool) []entry {
	var entries []entry
	size := 0
	for _, l := range lanes[:min(len(lanes), maxCallRecords)] {
		head := l.head(shards, aggregate)
		if size += head.size(); size > maxCallBytes && len(entries) > 0 {
			break
		}
		entries = append(entries, head)
	}
	return entries
}

func (l *lane) head(shards shardMap, aggregate bool) entry {
	first := l.records[0]
	hashKey, explicit := hashKeyOf(first)
	head := entry{
		request: types.PutRecordsRequestEntry{PartitionKey: aws.String(keyOf(first)), Data: first.Data},
		lane:    l, count: 1, shard: shards.owner(hashKey),
	}
	if head.request.Data == nil {
		head.request.Data = []byte{}
	}
	if explicit {
		head.request.ExplicitHashKey = aws.String(hashKey.String())
	}
	if !aggregate {
		return head
	}
	var packed consumer.Aggregator
	count := 0
	for _, record := range l.records {
		part := consumer.Record{PartitionKey: keyOf(record), Data: record.Data}
		if _, explicit := hashKeyOf(record); explicit {
			part.ExplicitHashKey = record.ExplicitHashKey
		}
		if packed.SizeWith(&part) > aggregateBytes {
			break
		}
		packed.Add(&part)
		count++
	}
	if count > 1 { // like the KPL, send a lone record as it is
		head.request.Data, head.count = packed.Bytes(), count
	}
	return head
}
