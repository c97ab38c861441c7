package cli

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// A file is what a path should hold.
type file struct {
	path    string
	content []byte // nil if there should be no such file
	// signature is set where we, not the user, chose the path. A file there that
	// does not start with it is somebody else's, and is never replaced or removed.
	signature string
}

// stale returns the files that are not as they should be. Line ends do not
// count, since a checkout may have converted them.
func stale(files []file) ([]file, error) {
	var found []file
	for _, f := range files {
		have, err := os.ReadFile(f.path)
		exists := err == nil
		ours := exists && bytes.HasPrefix(have, []byte(f.signature))
		switch {
		case !exists && !errors.Is(err, fs.ErrNotExist):
			return nil, err
		case f.content == nil && !ours:
		case exists && !ours:
			return nil, fmt.Errorf("%s is in the way of a generated file of that name; rename it", f.path)
		case f.content == nil || !bytes.Equal(unixLines(have), unixLines(f.content)):
			found = append(found, f)
		}
	}
	return found, nil
}

func unixLines(text []byte) []byte { return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")) }

func check(files []file) error {
	files, err := stale(files)
	errs := []error{err}
	for _, f := range files {
		errs = append(errs, fmt.Errorf("%s is out of date; run the same command without -check", f.path))
	}
	return errors.Join(errs...)
}

// write brings the files up to date. It replaces none until it has written all
// of them under other names, so a full disk leaves the old set whole.
func write(files []file) error {
	files, err := stale(files)
	if err != nil {
		return err
	}
	var finish []func() error
	for _, f := range files {
		if f.content == nil {
			finish = append(finish, func() error { return os.Remove(f.path) })
			continue
		}
		if target, err := filepath.EvalSymlinks(f.path); err == nil {
			f.path = target
		}
		draft := f.path + "." + rand.Text() + ".tmp"
		defer os.Remove(draft)
		if err := errors.Join(os.MkdirAll(filepath.Dir(draft), 0o755), os.WriteFile(draft, f.content, 0o644)); err != nil {
			return fmt.Errorf("writing %s: %w", f.path, err)
		}
		finish = append(finish, func() error { return os.Rename(draft, f.path) })
	}
	for _, step := range finish {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}
