package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/shardscope/shardscope/internal/awsconn"
	"github.com/shardscope/shardscope/internal/storage"
)

const (
	listTimeout = 30 * time.Second
	// Buckets is the place above every bucket.
	Buckets = "s3://"
)

// Account is the id of the account that the session's keys belong to.
func (s *Session) Account(ctx context.Context) (string, error) {
	// The keys come first and without a deadline, since someone may be typing an MFA code.
	if _, err := s.cfg.Credentials.Retrieve(ctx); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	identity, err := sts.NewFromConfig(awsconn.WithRegion(s.cfg)).GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return "", err
	}
	return aws.ToString(identity.Account), nil
}

// StreamSummary is a stream as the account's listing shows it. Some servers give only the name.
type StreamSummary struct {
	Name, Status string
	OnDemand     bool
	Created      time.Time
}

// Streams lists the streams of the session's region.
func (s *Session) Streams(ctx context.Context) ([]StreamSummary, error) {
	if s.cfg.Region == "" {
		return nil, errors.New("no region is set; give --region, or set AWS_REGION")
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	client := kinesis.NewFromConfig(s.cfg)
	var streams []StreamSummary
	for input := (&kinesis.ListStreamsInput{}); ; {
		page, err := client.ListStreams(ctx, input)
		if err != nil {
			return nil, fmt.Errorf("list the streams: %w", err)
		}
		for _, name := range page.StreamNames {
			streams = append(streams, summarize(name, page.StreamSummaries))
		}
		if !aws.ToBool(page.HasMoreStreams) || len(page.StreamNames) == 0 {
			return streams, nil
		}
		if input = (&kinesis.ListStreamsInput{NextToken: page.NextToken}); page.NextToken == nil {
			input.ExclusiveStartStreamName = &page.StreamNames[len(page.StreamNames)-1]
		}
	}
}

func summarize(name string, details []types.StreamSummary) StreamSummary {
	for _, d := range details {
		if aws.ToString(d.StreamName) == name {
			onDemand := d.StreamModeDetails != nil && d.StreamModeDetails.StreamMode == types.StreamModeOnDemand
			return StreamSummary{name, strings.ToLower(string(d.StreamStatus)), onDemand, aws.ToTime(d.StreamCreationTimestamp)}
		}
	}
	return StreamSummary{Name: name}
}

// Folder is a place on disk or S3, and what it holds.
type Folder struct {
	Location, Parent string
	// Entries has folders first. Their names are in Location.
	Entries []FolderEntry
	// Checkpoint means that the folder has the layout of a Spark checkpoint.
	Checkpoint bool
}

// FolderEntry is a file, folder or bucket.
type FolderEntry struct {
	storage.Entry
	Location string
}

// Browse lists a folder, a prefix, or Buckets.
func (s *Session) Browse(ctx context.Context, location string) (Folder, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	if strings.EqualFold(location, Buckets) {
		return s.buckets(ctx)
	}
	root, err := storage.Parse(location)
	if err != nil {
		return Folder{}, err
	}
	entries, err := storage.Open(s.cfg, root).List(ctx, "")
	if err != nil {
		return Folder{}, err
	}
	folder := Folder{Location: root.String(), Parent: root.Parent().String()}
	if root.OnS3() && root.Path == "" {
		folder.Parent = Buckets
	}
	rank := map[bool]int{true: 0, false: 1}
	slices.SortFunc(entries, func(a, b storage.Entry) int { return cmp.Or(rank[a.Dir]-rank[b.Dir], cmp.Compare(a.Name, b.Name)) })
	for _, entry := range entries {
		folder.Entries = append(folder.Entries, FolderEntry{entry, root.Join(entry.Name).String()})
		folder.Checkpoint = folder.Checkpoint || entry.Dir && entry.Name == "offsets"
	}
	return folder, nil
}

// ReadFile gives a file under a folder or prefix, as it is stored.
func (s *Session) ReadFile(ctx context.Context, folder, name string) (string, error) {
	root, err := storage.Parse(folder)
	if err != nil {
		return "", err
	}
	file, err := storage.Open(s.cfg, root).Read(ctx, name)
	return string(file.Data), err
}

func (s *Session) buckets(ctx context.Context) (Folder, error) {
	folder := Folder{Location: Buckets, Parent: Buckets}
	pages := s3.NewListBucketsPaginator(s3.NewFromConfig(awsconn.WithRegion(s.cfg)), &s3.ListBucketsInput{})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return Folder{}, fmt.Errorf("list the buckets: %w", err)
		}
		for _, bucket := range page.Buckets {
			name := aws.ToString(bucket.Name)
			folder.Entries = append(folder.Entries, FolderEntry{storage.Entry{Name: name, Dir: true}, Buckets + name})
		}
	}
	return folder, nil
}
