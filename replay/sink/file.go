package sink

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// ErrFileExists is a file sink's refusal to replace a file.
var ErrFileExists = errors.New("the file exists; choose another name, or add --overwrite")

// file writes under a temporary name, so that a file with the asked-for name is complete.
type file struct {
	pipe
	out       *os.File
	path      string
	overwrite bool
	device    bool
}

func openFile(ctx context.Context, _ aws.Config, path string, options Options) (Sink, error) {
	info, err := os.Stat(path)
	f := &file{path: path, overwrite: options.Overwrite, device: err == nil && !info.Mode().IsRegular()}
	switch {
	case f.device:
		f.out, err = os.OpenFile(path, os.O_WRONLY, 0)
	case options.Append:
		f.out, err = openOnNewLine(path)
	case err == nil && !options.Overwrite:
		return nil, ErrFileExists
	case options.InPlace:
		f.out, err = os.Create(path)
	default:
		f.out, err = os.OpenFile(fmt.Sprintf("%s.%d.partial", path, os.Getpid()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the folder %s does not exist; create it first", filepath.Dir(path))
	}
	if err != nil {
		return nil, errors.Unwrap(err) // without the temporary name
	}
	f.pipe = newPipe(ctx, options.Format, f.out)
	return f, nil
}

// openOnNewLine appends to a file. It ends a line that a crash cut short, which would spoil the next record.
func openOnNewLine(path string) (*os.File, error) {
	out, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return nil, err
	}
	last := []byte{'\n'}
	info, err := out.Stat()
	if err == nil && info.Size() > 0 {
		_, err = out.ReadAt(last, info.Size()-1)
	}
	if err == nil && last[0] != '\n' {
		_, err = out.WriteString("\n")
	}
	if err != nil {
		_ = out.Close()
		return nil, err
	}
	return out, nil
}

func (f *file) Close(_ context.Context, complete bool) error {
	err := f.encoder.finish()
	if err == nil && !f.device {
		err = f.out.Sync()
	}
	err = errors.Join(err, f.out.Close())
	partial := f.out.Name()
	switch {
	case partial == f.path:
		return pipeError(err)
	case !complete && f.encoder.size() == 0:
		return os.Remove(partial)
	case err == nil && complete:
		if _, statErr := os.Lstat(f.path); statErr != nil || f.overwrite {
			return os.Rename(partial, f.path)
		}
		err = fmt.Errorf("%s has appeared since the start", f.path)
	}
	return errors.Join(err, fmt.Errorf("the records written so far are in %s", partial))
}
