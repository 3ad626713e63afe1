package consumer

import (
	"bytes"
	"strings"
	"time"
)

// Record is one user record: a plain Kinesis record, or one part of a KPL aggregate.
type Record struct {
	Sequence Sequence
	// Sub is the record's index in its aggregate, and 0 for a plain record.
	Sub int
	// Parts is how many user records its aggregate holds, and 0 for a plain record.
	Parts        int
	PartitionKey string
	// ExplicitHashKey is known only for parts of an aggregate that were given one.
	ExplicitHashKey string
	Arrival         time.Time
	// Data belongs to the Page that holds the record. Clone a record to keep it.
	Data []byte
}

// Clone copies the record out of its page.
func (r *Record) Clone() Record {
	clone := *r
	clone.Sequence = Sequence(strings.Clone(string(r.Sequence)))
	clone.PartitionKey = strings.Clone(r.PartitionKey)
	clone.ExplicitHashKey = strings.Clone(r.ExplicitHashKey)
	clone.Data = bytes.Clone(r.Data)
	return clone
}

// Before is the position from which this record is read first.
func (r *Record) Before() Position {
	if r.Sub > 0 {
		return At(r.Sequence).WithSub(r.Sub)
	}
	return At(r.Sequence)
}

// After is the position that follows this record.
func (r *Record) After() Position {
	if r.Sub < r.Parts-1 {
		return After(r.Sequence).WithSub(r.Sub)
	}
	return After(r.Sequence)
}
