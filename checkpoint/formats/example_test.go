package formats_test

import (
	"context"
	"fmt"
	"log"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/shardscope/shardscope/checkpoint"
	"github.com/shardscope/shardscope/checkpoint/formats"
)

func ExampleOpen() {
	ctx := context.Background()
	// A folder needs no AWS configuration; s3://, kcl:// and lambda:// do.
	reader, err := formats.Open(ctx, aws.Config{}, "../../testdata/spark/failed-batch/checkpoint", checkpoint.Options{})
	if err != nil {
		log.Fatal(err)
	}
	progress, err := reader.Progress(ctx)
	if err != nil {
		log.Fatal(err)
	}
	last := progress.Log.Last
	fmt.Printf("%s on %s: batch %d, committed %t\n", progress.Kind, progress.Sources[0].Stream, last.ID, last.Committed)
	for _, mark := range progress.Sources[0].Marks {
		fmt.Println(mark.Shard, mark.Resume)
	}
	// Output:
	// spark-kinesis on orders: batch 3, committed false
	// shardId-000000000000 after:49681718888168013044923760012531698757952926615301259266
	// shardId-000000000001 after:49681718888190313790122290672239613742109263624144945170
	// shardId-000000000002 after:49681718888212614535320821332138539005764712042592206882
}
