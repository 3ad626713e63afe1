package spark

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/shardscope/shardscope/checkpoint"
)

// Plans reads the offsets files of the batches from id on, oldest first. Their spans have
// starts only. A file that is damaged, or purged meanwhile, is left out.
func (r *Reader) Plans(ctx context.Context, id int64) ([]*checkpoint.Batch, error) {
	return r.eachBatch(ctx, id, func(_ context.Context, _ *listing, _ int, file *offsetsFile) (*checkpoint.Batch, error) {
		return file.batch(), nil
	})
}

// History is every retained batch as Batch gives it, oldest first, less those that Plans leaves out.
func (r *Reader) History(ctx context.Context) ([]*checkpoint.Batch, error) {
	return r.eachBatch(ctx, 0, func(ctx context.Context, l *listing, i int, file *offsetsFile) (*checkpoint.Batch, error) {
		if len(file.lines) == 0 {
			return file.batch(), nil
		}
		batch, err := r.batchAt(ctx, l, i)
		if err != nil {
			if again, _ := r.tryOffsets(ctx, l, i); again.fault != nil {
				return nil, nil
			}
		}
		return batch, err
	})
}

func (r *Reader) eachBatch(ctx context.Context, from int64, read func(context.Context, *listing, int, *offsetsFile) (*checkpoint.Batch, error)) ([]*checkpoint.Batch, error) {
	const atOnce = 8
	l, err := r.list(ctx)
	if err != nil {
		return nil, err
	}
	first, _ := l.index(from)
	batches := make([]*checkpoint.Batch, len(l.entries))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i := first; i < len(l.entries); i++ {
		group.Go(func() error {
			offsets, err := r.tryOffsets(ctx, l, i)
			if offsets.file != nil {
				batches[i], err = read(ctx, l, i, offsets.file)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(batches, func(b *checkpoint.Batch) bool { return b == nil }), nil
}
