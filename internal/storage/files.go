package storage

import (
	"context"
	"fmt"
	"io/fs"
	"os"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// Files lists what a location names: one file, or every file under a folder. It gives the
// store that the names belong to, and fs.ErrNotExist where there is nothing.
func Files(ctx context.Context, cfg aws.Config, location Location) (Store, []Entry, error) {
	folder, parent, only := Open(cfg, location), Open(cfg, location.Parent()), []Entry{{Name: location.Base()}}
	if !location.OnS3() {
		if info, err := os.Stat(location.Path); err != nil || !info.IsDir() {
			return parent, only, err
		}
	}
	entries, err := folder.Walk(ctx, "")
	switch {
	case err != nil || len(entries) > 0 || !location.OnS3():
		return folder, entries, err
	case location.Path == "":
		return nil, nil, fmt.Errorf("%s: %w", location, fs.ErrNotExist)
	}
	file, err := parent.Open(ctx, location.Base())
	if err != nil {
		return nil, nil, err
	}
	return parent, only, file.Close()
}
