package sink

import (
	"context"
	"errors"
	"io"
	"syscall"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// pipe writes to something that its reader may close.
type pipe struct{ encoder encoder }

func openStdout(_ context.Context, _ aws.Config, _ string, options Options) (Sink, error) {
	if options.Stdout == nil {
		return nil, errors.New("there is no standard output here; choose another sink")
	}
	return pipe{newEncoder(options.Format, options.Stdout)}, nil
}

func (p pipe) Write(ctx context.Context, batch Batch) error {
	return pipeError(p.encoder.write(ctx, batch))
}

func (p pipe) Close(context.Context, bool) error { return pipeError(p.encoder.finish()) }

func pipeError(err error) error {
	if errors.Is(err, syscall.EPIPE) || errors.Is(err, io.ErrClosedPipe) {
		return ErrReaderGone
	}
	return err
}
