package consumer

import (
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/go-faster/jx"
	pool "github.com/libp2p/go-buffer-pool"
	"github.com/segmentio/asm/base64"
)

// decode fills the page from a GetRecords reply. It stands in for the SDK's decoder,
// which allocates several times for each record.
func (p *Page) decode(reply []byte, expectedRecords int) error {
	const textPerRecord = 80 // a sequence number and a short key
	p.wire = len(reply)
	p.data = pool.Get(base64.StdEncoding.DecodedLen(len(reply)) + 4)[:0]
	p.text.Grow(min(expectedRecords*textPerRecord, len(reply)))

	var hasRecords, hasLag bool
	err := jx.DecodeBytes(reply).ObjBytes(func(d *jx.Decoder, key []byte) (err error) {
		if d.Next() == jx.Null {
			return d.Null()
		}
		switch string(key) {
		case "Records":
			hasRecords = true
			return d.Arr(p.decodeRecord)
		case "NextShardIterator":
			p.next, err = d.Str()
			return err
		case "MillisBehindLatest":
			hasLag = true
			millis, err := decodeNumber(d)
			p.Lag = time.Duration(max(millis, 0)) * time.Millisecond
			return err
		case "ChildShards":
			return d.Arr(func(d *jx.Decoder) error {
				p.hasChildren = true
				return d.Skip()
			})
		default:
			return d.Skip()
		}
	})
	switch {
	case err != nil:
		return err
	case !hasRecords:
		return errors.New("it has no Records")
	case !hasLag && p.served == 0 && p.next != "":
		return errors.New("it has no MillisBehindLatest")
	default:
		return nil
	}
}

func (p *Page) decodeRecord(d *jx.Decoder) error {
	var record Record
	err := d.ObjBytes(func(d *jx.Decoder, key []byte) error {
		switch string(key) {
		case "Data":
			encoded, err := decodeString(d)
			if err != nil {
				return err
			}
			start := len(p.data)
			n, err := base64.StdEncoding.Decode(p.data[start:cap(p.data)], encoded)
			p.data = p.data[:start+n]
			record.Data = p.data[start : start+n : start+n]
			return err
		case "SequenceNumber":
			digits, err := decodeString(d)
			record.Sequence = Sequence(trimZeros(p.keep(digits)))
			return err
		case "PartitionKey":
			partitionKey, err := decodeString(d)
			record.PartitionKey = p.keep(partitionKey)
			return err
		case "ApproximateArrivalTimestamp":
			seconds, err := decodeNumber(d)
			record.Arrival = time.UnixMilli(int64(math.Round(seconds * 1000))).UTC()
			return err
		default:
			return d.Skip()
		}
	})
	if err != nil {
		return err
	}
	if !isDigits(string(record.Sequence)) || record.Data == nil || record.Arrival.IsZero() {
		return errors.New("a record lacks its sequence number, data or arrival time")
	}
	p.served++
	p.Bytes += len(record.Data) + len(record.PartitionKey)
	if !p.deaggregate(&record) {
		p.all = append(p.all, record)
	}
	return nil
}

// decodeString gives a view into the reply, and nothing for null.
func decodeString(d *jx.Decoder) ([]byte, error) {
	if d.Next() == jx.Null {
		return nil, d.Null()
	}
	return d.StrBytes()
}

// decodeNumber avoids jx's Float64, which allocates for the exponents that AWS writes.
func decodeNumber(d *jx.Decoder) (float64, error) {
	raw, err := d.Raw()
	if err != nil {
		return 0, err
	}
	return strconv.ParseFloat(string(raw), 64)
}
