package sink

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// unreadBytes is how much of its input a command is assumed to be still holding: the pipe's
// buffer and its own.
const unreadBytes = 256 << 10

// Command writes to the standard input of a shell command.
type Command struct {
	pipe
	stdin   io.Closer
	process *exec.Cmd
	exited  chan struct{}
	failure error // set before exited is closed
}

func openCommand(ctx context.Context, _ aws.Config, line string, options Options) (Sink, error) {
	shell := []string{"sh", "-c", line}
	if runtime.GOOS == "windows" {
		shell = []string{"cmd", "/C", line}
	}
	// Cancelling closes its input and lets it finish; Close decides when to kill it.
	process := exec.CommandContext(context.WithoutCancel(ctx), shell[0], shell[1:]...)
	process.Stdout, process.Stderr, process.WaitDelay = options.Stdout, options.Stderr, time.Second
	stdin, err := process.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := process.Start(); err != nil {
		return nil, err
	}
	c := &Command{pipe: newPipe(ctx, options.Format, stdin), stdin: stdin, process: process, exited: make(chan struct{})}
	go func() {
		defer close(c.exited)
		if err := process.Wait(); err != nil {
			c.failure = fmt.Errorf("the sink's command failed (%w)", err)
		}
	}()
	// A mistyped command ends at once. Finding that out now spares the stream a read.
	select {
	case <-c.exited:
		return c, c.failure
	case <-time.After(100 * time.Millisecond):
		return c, nil
	}
}

// Write implements Sink.
func (c *Command) Write(ctx context.Context, batch Batch) error {
	err := c.pipe.Write(ctx, batch)
	if err != nil && ctx.Err() == nil {
		return ErrReaderGone // Close tells whether it failed
	}
	return err
}

// Offsets gives how many bytes were written, and how many of them the command has surely taken in.
func (c *Command) Offsets() (written, taken int64) {
	written = c.encoder.size()
	return written, written - unreadBytes
}

// Close ends the command's input and waits for it, or kills it when ctx ends.
func (c *Command) Close(ctx context.Context, complete bool) error {
	err := c.pipe.Close(ctx, complete)
	_ = c.stdin.Close() // closed already if the command has ended
	select {
	case <-c.exited:
	case <-ctx.Done():
		err = errors.Join(err, c.process.Process.Kill())
		<-c.exited
	}
	if c.failure != nil {
		return c.failure
	}
	return err
}
