package sink

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/shardscope/shardscope/internal/storage"
)

// fileBytes is the size at which a folder's file is full. On S3 it is held in memory until then.
const fileBytes = 32 << 20

// Folder writes numbered files to a folder or an S3 prefix, exactly once when its owner does this:
// Seal and Finish a file, record its Receipt together with the positions that it ends at, then
// Publish it. After a crash, Resume publishes the recorded file if need be and drops all others.
type Folder struct {
	store  storage.Store
	format Format
	prefix string
	lock   io.Closer

	mu      sync.Mutex // guards the fields below
	run     int
	number  int // of the last file begun
	label   string
	current *File
}

// Receipt names a finished file.
type Receipt struct {
	Number int    `json:"number"`
	Draft  string `json:"draft"`
	Name   string `json:"name"`
}

// File is one of a Folder's files before it is published.
type File struct {
	Receipt
	draft   storage.Draft
	encoder encoder
	err     error // of a write that may have left half a batch; guarded by Folder.mu
}

func openFolder(_ context.Context, cfg aws.Config, where string, options Options) (Sink, error) {
	location, err := storage.Parse(where)
	if err != nil {
		return nil, err
	}
	f := &Folder{store: storage.Open(cfg, location), format: options.Format, prefix: "part-" + options.Prefix}
	f.lock, err = f.store.Lock("_" + f.prefix + "lock")
	if errors.Is(err, storage.ErrLocked) {
		return nil, errors.New("another run is writing there and holds its lock; wait for it, or stop it")
	}
	return f, err
}

// CheckUnused fails if the folder has files like this sink's, or cannot be written.
func (f *Folder) CheckUnused(ctx context.Context) error {
	entries, err := f.store.List(ctx, "")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name, f.prefix) {
			return fmt.Errorf("the sink already holds %s, and no journal accounts for it; choose an empty folder", entry.Name)
		}
	}
	probe := f.draftName(0, 0)
	if _, err := f.store.Create(ctx, probe, nil); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return f.store.Delete(ctx, probe)
}

func (f *Folder) draftName(run, number int) string {
	return fmt.Sprintf("_%sdraft-%d-%d.tmp", f.prefix, run, number)
}

// Resume continues after the last recorded file. run must be higher than that of every earlier run.
func (f *Folder) Resume(ctx context.Context, run int, last Receipt) error {
	f.run, f.number = run, last.Number
	entries, err := f.store.List(ctx, "")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		var draftRun, number int
		_, notDraft := fmt.Sscanf(entry.Name, "_"+f.prefix+"draft-%d-%d.tmp", &draftRun, &number)
		switch {
		case entry.Name == last.Draft:
			err = f.Publish(ctx, last)
		case notDraft == nil && draftRun < run: // a later run's draft may be recorded by now
			err = f.store.Delete(ctx, entry.Name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Write implements Sink.
func (f *Folder) Write(_ context.Context, batch Batch) error {
	file, err := f.file()
	if err != nil {
		return err
	}
	if err := file.encoder.write(batch); err != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		file.err = err
		return err
	}
	return nil
}

func (f *Folder) file() (*File, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.current == nil {
		number := f.number + 1
		receipt := Receipt{number, f.draftName(f.run, number), fmt.Sprintf("%s%s%08d.%s", f.prefix, f.label, number, f.format)}
		draft, err := f.store.Draft(receipt.Draft)
		if err != nil {
			return nil, err
		}
		f.number, f.current = number, &File{Receipt: receipt, draft: draft, encoder: newEncoder(f.format, draft)}
	}
	return f.current, nil
}

// Label goes into the names of the files that are begun from now on, before their number.
func (f *Folder) Label(label string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.label = label
}

// Full reports whether the current file should be sealed.
func (f *Folder) Full() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.current != nil && f.current.encoder.size() >= fileBytes
}

// Seal takes the current file, or nil if nothing was written. No Write may be under way.
func (f *Folder) Seal() *File {
	f.mu.Lock()
	defer f.mu.Unlock()
	file := f.current
	f.current = nil
	return file
}

// Finish makes a sealed file durable under its draft name.
func (file *File) Finish(ctx context.Context) error {
	err := file.err
	if err == nil {
		err = file.encoder.finish()
	}
	if err == nil {
		err = file.draft.Finish(ctx)
	}
	if err != nil {
		file.draft.Discard()
	}
	return err
}

// Publish gives a recorded file its real name.
func (f *Folder) Publish(ctx context.Context, receipt Receipt) error {
	return f.store.Publish(ctx, receipt.Draft, receipt.Name)
}

// Close drops what was not sealed, and lets other runs in.
func (f *Folder) Close(context.Context, bool) error {
	if file := f.Seal(); file != nil {
		file.draft.Discard()
	}
	return f.lock.Close()
}
