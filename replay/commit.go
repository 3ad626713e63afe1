package replay

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/shardscope/shardscope/internal/storage"
	"github.com/shardscope/shardscope/replay/sink"
)

// commitInterval bounds the work that a crash can cost.
const commitInterval = 5 * time.Second

// committer keeps the journal in step with the sink. The journal never passes a record that the
// sink has not made safe; and for a folder, it passes exactly those in the recorded files.
type committer struct {
	job  *Job
	sink sink.Sink
	lock io.Closer
	// interrupted is set once the run's caller has asked for a stop.
	interrupted func() error

	// writing is held shared across a write and the move of its position, and alone to cut between them.
	writing sync.RWMutex

	mu      sync.Mutex // one commit at a time; guards the fields below
	version storage.Version
	// err ends all commits: a later one would cover records that the failed one lost.
	err error
	// first is the state at the start of the run, and saved the last one in the journal.
	first, saved *state
	// held is a state that a command may not have read up to yet.
	held   *state
	heldAt int64
}

// begin takes the journal over, and opens the sink.
func (j *Job) begin(ctx context.Context) (_ *committer, err error) {
	c := &committer{job: j, lock: io.NopCloser(nil), sink: noSink{}, interrupted: ctx.Err}
	defer func() {
		if err != nil {
			_ = c.sink.Close(ctx, false)
			c.unlock()
		}
	}()
	if j.journal != nil {
		lock, err := j.journal.store.Lock(j.part.journalFile() + ".lock")
		if errors.Is(err, storage.ErrLocked) {
			return nil, fmt.Errorf("another run of this replay holds the lock in %s; wait for it, or stop it", j.journal.location)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot write to %s: %w", j.journal.location, err)
		}
		c.lock = lock
	}
	// A finished replay does not start its command again.
	if !j.state.Complete || j.target.Kind == sink.KindFolder {
		opened, err := j.target.Open(ctx, j.cfg, sink.Options{
			Format: j.format, Stdout: j.env.Stdout, Stderr: j.env.Stderr, Overwrite: j.request.Overwrite,
			InPlace: j.request.Follow, Prefix: j.part.prefix(), Kinesis: j.kinesis,
		})
		if err != nil {
			return nil, err
		}
		c.sink = opened
	}
	current := j.state
	if j.journal != nil {
		if current, err = c.takeOver(ctx); err != nil {
			return nil, err
		}
	}
	c.first = current.clone()
	c.saved = c.first

	j.mu.Lock()
	defer j.mu.Unlock()
	j.state, j.sink, j.started, j.ended = current, c.sink, time.Now(), time.Time{}
	j.atStart = j.progress()
	return c, nil
}

type noSink struct{}

func (noSink) Write(context.Context, sink.Batch) error { return errors.New("the replay is complete") }
func (noSink) Close(context.Context, bool) error       { return nil }

func (c *committer) unlock() { _ = c.lock.Close() }

// takeOver writes the journal under a new run number, which fences every earlier run.
func (c *committer) takeOver(ctx context.Context) (*state, error) {
	const tries = 5 // an earlier run can commit between the read and the write
	j := c.job
	folder, toFolder := c.sink.(*sink.Folder)
	for range tries {
		current, version, err := j.loadState(ctx)
		if err != nil {
			return nil, err
		}
		if toFolder && current.Run == 0 {
			if err := folder.CheckUnused(ctx); err != nil {
				return nil, fmt.Errorf("cannot write to %s: %w", j.target, err)
			}
		}
		if j.part.count > 0 && j.whole != nil { // the first part to start pins the plan for all
			_, err = j.journal.save(ctx, planFile, j.whole, "")
		}
		if err == nil {
			current.Run, current.Token = current.Run+1, rand.Text()
			c.version, err = j.journal.save(ctx, j.part.journalFile(), current, version)
		}
		if errors.Is(err, ErrFenced) {
			continue
		}
		if err == nil && toFolder {
			err = folder.Resume(ctx, current.Run, current.File)
		}
		return current, err
	}
	return nil, fmt.Errorf("another run keeps writing the journal in %s; stop it first", j.journal.location)
}

// write gives a batch to the sink and then calls advance, with no commit in between.
func (c *committer) write(ctx, saving context.Context, batch sink.Batch, advance func()) error {
	if err := c.commitIfFull(saving); err != nil {
		return err
	}
	c.writing.RLock()
	defer c.writing.RUnlock()
	if len(batch.Records) > 0 {
		if err := c.sink.Write(ctx, batch); err != nil {
			return err
		}
	}
	advance()
	return nil
}

// commitIfFull makes writers wait while the file before is still being stored, which bounds memory.
func (c *committer) commitIfFull(ctx context.Context) error {
	folder, ok := c.sink.(*sink.Folder)
	if !ok || !folder.Full() {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err == nil && folder.Full() {
		c.err = c.commitFolder(ctx, folder)
	}
	return c.err
}

func (c *committer) commit(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.job.journal == nil || c.err != nil {
		return c.err
	}
	switch out := c.sink.(type) {
	case *sink.Folder:
		c.err = c.commitFolder(ctx, out)
	case *sink.Command:
		c.err = c.commitBehind(ctx, out)
	default: // what it has taken is safe
		c.err = c.save(ctx, c.snapshot())
	}
	return c.err
}

func (c *committer) snapshot() *state {
	c.job.mu.Lock()
	defer c.job.mu.Unlock()
	return c.job.state.clone()
}

func (c *committer) save(ctx context.Context, s *state) error {
	version, err := c.job.journal.save(ctx, c.job.part.journalFile(), s, c.version)
	if err == nil {
		c.version, c.saved = version, s
	}
	return err
}

func (c *committer) commitFolder(ctx context.Context, folder *sink.Folder) error {
	c.writing.Lock()
	file := folder.Seal()
	if file != nil {
		c.job.mu.Lock()
		c.job.state.File = file.Receipt
		c.job.mu.Unlock()
	}
	cut := c.snapshot()
	c.writing.Unlock()

	if file == nil {
		return c.save(ctx, cut)
	}
	if err := file.Finish(ctx); err != nil {
		return fmt.Errorf("write %s: %w", file.Name, err)
	}
	if err := c.save(ctx, cut); err != nil {
		return err // the draft stays, since the journal may name it all the same
	}
	return folder.Publish(ctx, file.Receipt)
}

// commitBehind records a state only once the command has read well past it.
func (c *committer) commitBehind(ctx context.Context, command *sink.Command) error {
	if _, taken := command.Offsets(); c.held != nil {
		if taken < c.heldAt {
			return nil
		}
		if err := c.save(ctx, c.held); err != nil {
			return err
		}
	}
	c.held = c.snapshot()
	c.heldAt, _ = command.Offsets()
	return nil
}

// end closes the sink and makes the last commit. readErr is how the reading ended.
func (c *committer) end(ctx context.Context, readErr error) error {
	j := c.job
	j.mu.Lock()
	j.state.Complete = j.state.Complete || readErr == nil
	j.mu.Unlock()

	var err error
	if _, ok := c.sink.(*sink.Command); ok {
		err = c.endCommand(ctx, readErr)
	} else {
		err = c.commit(ctx)
		if closeErr := c.sink.Close(ctx, readErr == nil); err == nil {
			err = closeErr
		}
	}
	if err == nil && readErr == nil {
		return nil
	}
	j.mu.Lock()
	if c.err != nil && j.target.Kind == sink.KindFolder {
		j.state = c.saved // what came after it is in no file
	}
	j.state.Complete = false
	j.mu.Unlock()
	switch {
	case err == nil || errors.Is(readErr, err) || readErr != nil && errors.Is(err, readErr):
		return readErr
	case readErr == nil || errors.Is(readErr, sink.ErrReaderGone):
		return err
	default:
		return fmt.Errorf("%w; %w", readErr, err)
	}
}

// endCommand trusts a command with everything only if it read to the end and succeeded.
func (c *committer) endCommand(ctx context.Context, readErr error) error {
	err := c.sink.Close(ctx, readErr == nil)
	switch {
	case c.job.journal == nil || c.err != nil:
		return cmp.Or(err, c.err)
	case c.interrupted() != nil: // the same signal may have made the command exit, even with 0, with its input unread
		return cmp.Or(readErr, c.interrupted())
	case err == nil && !errors.Is(readErr, sink.ErrReaderGone):
		return c.save(ctx, c.snapshot())
	default: // nothing tells how much of its input it had dealt with
		return errors.Join(err, c.save(ctx, c.first))
	}
}
