package consumer

import (
	"crypto/md5"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"
)

const shardPrefix = "shardId-"

// ShardID is a shard's name, such as shardId-000000000003.
type ShardID string

// ShardAt is the name of the shard with that index.
func ShardAt(index int64) ShardID {
	return ShardID(fmt.Sprintf("%s%012d", shardPrefix, index))
}

// ParseShardID reads a shard's name in any letter case, or its bare index.
func ParseShardID(text string) (ShardID, error) {
	digits := strings.TrimPrefix(strings.ToLower(unquote(text)), strings.ToLower(shardPrefix))
	index, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || !isDigits(digits) {
		return "", fmt.Errorf("%.60q is not a shard; use shardId-000000000003, 3, or key:K", text)
	}
	return ShardAt(index), nil
}

// Short is the shard's index without its padding.
func (id ShardID) Short() string {
	return trimZeros(strings.TrimPrefix(string(id), shardPrefix))
}

// Shard is one entry of ListShards.
type Shard struct {
	ID ShardID
	// Parents has one entry after a split and two after a merge. A parent that has
	// expired is still named here, but is not in the Lineage.
	Parents []ShardID
	// HashStart and HashEnd bound the shard's hash keys, both included.
	HashStart, HashEnd *big.Int
	// FirstSequence and EndSequence are markers, not numbers of records.
	// EndSequence is empty while the shard is open.
	FirstSequence, EndSequence Sequence
}

// Closed reports whether the shard was split or merged and takes no more records.
func (s Shard) Closed() bool { return s.EndSequence != "" }

// Created estimates when the shard was made, where its first sequence number tells.
func (s Shard) Created() (time.Time, bool) {
	origin, ok := s.FirstSequence.Origin()
	return origin.ShardCreated, ok && origin.Shard == s.ID
}

// Owns reports whether the hash key is in the shard's range.
func (s Shard) Owns(hashKey *big.Int) bool {
	return s.HashStart.Cmp(hashKey) <= 0 && hashKey.Cmp(s.HashEnd) <= 0
}

// HashKey is the number that picks a partition key's shard.
func HashKey(partitionKey string) *big.Int {
	sum := md5.Sum([]byte(partitionKey))
	return new(big.Int).SetBytes(sum[:])
}
