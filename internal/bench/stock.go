package main

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"
	"golang.org/x/sync/errgroup"
)

// stockLoop is what a careful engineer would write: a goroutine for each shard,
// the largest pages, no pauses, and one write a page.
func stockLoop(ctx context.Context, format string) error {
	cfg, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		return err
	}
	reader := &stockReader{client: kinesis.NewFromConfig(cfg), raw: format == "raw"}
	listed, err := reader.client.ListShards(ctx, &kinesis.ListShardsInput{StreamName: aws.String("orders")})
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, shard := range listed.Shards {
		group.Go(func() error { return reader.read(ctx, *shard.ShardId) })
	}
	return group.Wait()
}

type stockReader struct {
	client *kinesis.Client
	raw    bool
	stdout sync.Mutex
}

type stockLine struct {
	Stream   string    `json:"streamName"`
	Shard    string    `json:"shardId"`
	Sequence string    `json:"sequenceNumber"`
	Sub      int       `json:"subSequenceNumber"`
	Key      string    `json:"partitionKey"`
	Arrival  time.Time `json:"approximateArrivalTimestamp"`
	Data     []byte    `json:"data"`
}

func (r *stockReader) read(ctx context.Context, shard string) error {
	opened, err := r.client.GetShardIterator(ctx, &kinesis.GetShardIteratorInput{
		StreamName: aws.String("orders"), ShardId: &shard, ShardIteratorType: types.ShardIteratorTypeTrimHorizon,
	})
	if err != nil {
		return err
	}
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	for iterator := opened.ShardIterator; iterator != nil; {
		page, err := r.client.GetRecords(ctx, &kinesis.GetRecordsInput{ShardIterator: iterator})
		if err != nil {
			return err
		}
		for _, record := range page.Records {
			if r.raw {
				lines.Write(record.Data)
				lines.WriteByte('\n')
			} else if err := encoder.Encode(stockLine{
				"orders", shard, *record.SequenceNumber, 0, *record.PartitionKey, *record.ApproximateArrivalTimestamp, record.Data,
			}); err != nil {
				return err
			}
		}
		r.stdout.Lock()
		_, err = lines.WriteTo(os.Stdout)
		r.stdout.Unlock()
		if err != nil || aws.ToInt64(page.MillisBehindLatest) == 0 {
			return err
		}
		iterator = page.NextShardIterator
	}
	return nil
}
