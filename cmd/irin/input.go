package main

import (
	"cmp"
	"io"
	"os"
	"runtime/debug"

	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/fault"
)

// readFrom hands read the named file, or stdin for "-".
func (s *session) readFrom(path string, read func(name string, r io.Reader) error) error {
	if path == "-" {
		if cmdline.IsTerminal(os.Stdin) {
			s.Notef("reading from the terminal; Ctrl-D ends the input")
		}
		return read("stdin", os.Stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return read(path, file)
}

// readBatch reads the JSON objects in the files that the arguments name. After an error the batch
// holds those before it.
func (s *session) readBatch(batch *fence.Batch) error {
	defer thrifty()()
	paths := s.Args
	if len(paths) == 0 {
		paths = []string{"-"}
	}
	for _, path := range paths {
		if err := s.readFrom(path, batch.Read); err != nil {
			return redirect(err, batch, aChain)
		}
	}
	return nil
}

// thrifty has the collector keep the heap near the size of the largest input until undo is called.
// Left alone, it lets the heap grow to twice that before the input is refused.
func thrifty() (undo func()) {
	before := debug.SetMemoryLimit(-1)
	debug.SetMemoryLimit(min(before, fence.MaxBatchBytes+64<<20))
	return func() { debug.SetMemoryLimit(before) }
}

// readText reads a text file, or stdin, however it was saved.
func (s *session) readText(path string, limit int) (content string, err error) {
	err = s.readFrom(cmp.Or(path, "-"), func(name string, r io.Reader) error {
		data, err := io.ReadAll(io.LimitReader(text.Decode(r), int64(limit)+1))
		if err != nil {
			return err
		}
		if len(data) > limit {
			return fault.Errorf(fault.TooLarge, "%s is over the limit of %d KiB", name, limit>>10).WithHint("Shorten it.")
		}
		content = string(data)
		return fault.CheckText(name, content, limit)
	})
	return content, err
}
