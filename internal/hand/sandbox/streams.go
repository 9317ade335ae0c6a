package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// drainLimit bounds the wait for output once the cell is empty. What is left then fits in a
	// pipe, so only a stuck writer, or a pipe that was handed to an outsider, takes this long.
	drainLimit = 2 * time.Second

	// lastWriteLimit bounds the further wait for a Write that is under way at drainLimit.
	lastWriteLimit = 100 * time.Millisecond
)

type pipe struct{ r, w *os.File }

func newPipes(n int) ([]pipe, error) {
	pipes := make([]pipe, 0, n)
	for range n {
		r, w, err := os.Pipe()
		if err != nil {
			for _, p := range pipes {
				closeFiles(p.r, p.w)
			}
			return nil, err
		}
		pipes = append(pipes, pipe{r, w})
	}
	return pipes, nil
}

// closeFiles closes pipe ends, where the only possible failure is being closed already.
func closeFiles(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}

// closeFD closes a descriptor that was not written through, so no failure can lose anything.
func closeFD(fd int) { _ = unix.Close(fd) }

// streams are the command's standard files. They are pipes even when the caller's writers are
// files, so that the command holds nothing of the caller's.
type streams struct {
	stdin, stdout, stderr pipe
	copied                chan error
}

func newStreams() (*streams, error) {
	pipes, err := newPipes(3)
	if err != nil {
		return nil, err
	}
	return &streams{stdin: pipes[0], stdout: pipes[1], stderr: pipes[2], copied: make(chan error, 1)}, nil
}

func (s *streams) start(cmd Command) {
	go func() {
		_, _ = s.stdin.w.Write(cmd.Stdin) // a command need not read its input
		closeFiles(s.stdin.w)
	}()
	if sameWriter(cmd.Stdout, cmd.Stderr) {
		cmd.Stderr = nil // its pipe is unused, but even an empty copy can touch the writer
	}
	stderr := make(chan error, 1)
	go func() { stderr <- copyOutput(cmd.Stderr, s.stderr.r) }()
	go func() { s.copied <- errors.Join(copyOutput(cmd.Stdout, s.stdout.r), <-stderr) }()
}

// copyOutput reads to the end even after dst fails, so that the command neither blocks nor gets SIGPIPE.
func copyOutput(dst io.Writer, src io.Reader) error {
	var err error
	if dst != nil {
		_, err = io.Copy(dst, src)
	}
	_, _ = io.Copy(io.Discard, src)
	if err != nil {
		return fmt.Errorf("write the command's output: %w", err)
	}
	return nil
}

func (s *streams) drain() error {
	select {
	case err := <-s.copied:
		return err
	case <-time.After(drainLimit):
	}
	s.close()
	select {
	case <-s.copied: //nolint:errcheck // it is the closing of the pipes
	case <-time.After(lastWriteLimit):
	}
	return ErrOutputCut
}

func (s *streams) close() {
	closeFiles(s.stdin.r, s.stdin.w, s.stdout.r, s.stdout.w, s.stderr.r, s.stderr.w)
}

// sameWriter is a == b, without the panic on types that cannot be compared.
func sameWriter(a, b io.Writer) bool {
	return reflect.ValueOf(a).Comparable() && a == b
}
