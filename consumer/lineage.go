package consumer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Lineage is a stream's shards and their splits and merges, as listed at one moment.
// It never changes, and the slices that it returns must not be modified.
type Lineage struct {
	shards   []Shard
	index    map[ShardID]int
	children map[ShardID][]ShardID
}

// NewLineage orders shards so that parents come before their children, and otherwise by name.
func NewLineage(shards []Shard) *Lineage {
	pending := make(map[ShardID]Shard, len(shards))
	for _, shard := range shards {
		pending[shard.ID] = shard
	}
	l := &Lineage{index: make(map[ShardID]int, len(shards)), children: map[ShardID][]ShardID{}}
	var place func(ShardID)
	place = func(id ShardID) {
		shard, ok := pending[id]
		if !ok {
			return
		}
		delete(pending, id)
		for _, parent := range shard.Parents {
			place(parent)
			l.children[parent] = append(l.children[parent], id)
		}
		l.index[id] = len(l.shards)
		l.shards = append(l.shards, shard)
	}
	byName := func(a, b Shard) int { return cmp.Compare(a.ID, b.ID) }
	for _, shard := range slices.SortedFunc(slices.Values(shards), byName) {
		place(shard.ID)
	}
	return l
}

// Shards lists every shard, parents before children.
func (l *Lineage) Shards() []Shard { return l.shards }

// Open lists the shards that take records.
func (l *Lineage) Open() []Shard {
	return slices.DeleteFunc(slices.Clone(l.shards), Shard.Closed)
}

// Shard looks a shard up. One that has expired is not found.
func (l *Lineage) Shard(id ShardID) (Shard, bool) {
	i, ok := l.index[id]
	if !ok {
		return Shard{}, false
	}
	return l.shards[i], true
}

// Children lists the shards that id was split or merged into. It works for an expired id too.
func (l *Lineage) Children(id ShardID) []ShardID { return l.children[id] }

// Ancestors lists the listed shards that id descends from, nearest first.
func (l *Lineage) Ancestors(id ShardID) []ShardID {
	return l.walk(id, func(id ShardID) []ShardID {
		shard, _ := l.Shard(id)
		return shard.Parents
	})
}

// Descendants lists the shards that descend from id, nearest first.
func (l *Lineage) Descendants(id ShardID) []ShardID { return l.walk(id, l.Children) }

func (l *Lineage) walk(from ShardID, step func(ShardID) []ShardID) []ShardID {
	seen := map[ShardID]bool{from: true}
	found := []ShardID{from}
	for i := 0; i < len(found); i++ {
		for _, id := range step(found[i]) {
			if _, listed := l.index[id]; listed && !seen[id] {
				seen[id] = true
				found = append(found, id)
			}
		}
	}
	return found[1:]
}

// Select resolves shards as people name them: shardId-000000000003, 3, or key:K for
// every shard that K hashes to. No names at all select every shard.
func (l *Lineage) Select(names []string) ([]Shard, error) {
	if len(names) == 0 {
		return l.shards, nil
	}
	chosen := map[ShardID]bool{}
	for _, name := range names {
		if NamesKey(name) {
			_, key, _ := strings.Cut(name, ":")
			hashKey := HashKey(key)
			for _, shard := range l.shards {
				chosen[shard.ID] = chosen[shard.ID] || shard.Owns(hashKey)
			}
			continue
		}
		for part := range strings.SplitSeq(name, ",") {
			id, err := ParseShardID(part)
			if err != nil {
				return nil, err
			}
			if _, ok := l.index[id]; !ok {
				return nil, fmt.Errorf("the stream has no shard %s; %s", id, l.extent())
			}
			chosen[id] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(l.shards), func(s Shard) bool { return !chosen[s.ID] }), nil
}

// NamesKey reports whether a name for Select is of the form key:K.
func NamesKey(name string) bool {
	return strings.HasPrefix(strings.ToLower(strings.TrimSpace(name)), "key:")
}

func (l *Lineage) extent() string {
	if len(l.shards) == 0 {
		return "it lists none"
	}
	return fmt.Sprintf("its shards run from %s to %s", l.shards[0].ID.Short(), l.shards[len(l.shards)-1].ID.Short())
}
