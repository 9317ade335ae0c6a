package irin

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"os"
	"runtime/debug"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/gc"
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

// readBatch reads the JSON objects in the files that the arguments name.
func (s *session) readBatch(batch *fence.Batch) error {
	paths := s.Args
	if len(paths) == 0 {
		paths = []string{"-"}
	}
	for _, path := range paths {
		if err := s.readFrom(path, batch.Read); err != nil {
			return err
		}
	}
	return nil
}

// A feed reads a batch for a command that holds all of it in memory, in some form.
type feed struct {
	*session
	first []byte // the first item, once it has been read
	size  int64  // of the items so far
}

// each hands take the items, a few at a time, and reads the next ones meanwhile. After a failure it does not
// wait for that reading, which may be of a pipe that has stalled.
func (f *feed) each(take func([]fence.Item) error) error {
	groups, stopped := make(chan []fence.Item), make(chan struct{})
	defer close(stopped)
	var readErr error
	go func() {
		defer close(groups)
		readErr = f.readBatch(&fence.Batch{Inspect: func(items []fence.Item) error {
			defer clear(items)
			select {
			case groups <- slices.Clone(items):
				return nil
			case <-stopped:
				return context.Canceled
			}
		}})
	}()
	for items := range groups {
		if f.first == nil {
			f.first = items[0].Data
		}
		for _, item := range items {
			f.size += int64(len(item.Data))
		}
		gc.Pace(f.size)
		if err := take(items); err != nil {
			return err
		}
	}
	return readErr
}

// limitHeap has the collector keep the heap near the size of the largest input until undo is called.
// Left alone, it lets the heap grow to twice that before the input is refused.
func limitHeap() (undo func()) {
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

// A shape is what an object looks like. It only ever chooses a reader or a hint.
type shape int

const (
	unknown shape = iota
	aProposal
	aDirective
	aRow
	aChain
	aReceipt
	anArchive
)

// present notes that a member is there, and copies none of it.
type present bool

func (p *present) UnmarshalJSON([]byte) error {
	*p = true
	return nil
}

func shapeOf(data []byte) shape {
	var has struct {
		Verdict    present `json:"verdict"`
		Envelope   present `json:"envelope"`
		Status     present `json:"status"`
		Prev       present `json:"prev"`
		Checkpoint present `json:"checkpoint"`
	}
	switch err := json.Unmarshal(data, &has, jsontext.AllowDuplicateNames(true)); {
	case err != nil:
		return unknown
	case bool(has.Envelope && has.Status):
		return aRow
	case bool(has.Envelope):
		return aDirective
	case bool(has.Verdict):
		return aProposal
	case bool(has.Checkpoint):
		return aReceipt
	case bool(has.Prev):
		return aChain
	}
	return unknown
}

func (sh shape) hint() string {
	return map[shape]string{
		aProposal:  "This is an unsigned proposal: `irin sign` signs it, and `irin submit` also appends it.",
		aDirective: "This is a signed directive: `irin verify` checks it, and `irin chain append` stages it.",
		aRow:       "This is a row: `irin verify` checks it, and `jq '{envelope,signature}'` gives its directive.",
		aReceipt:   "This is a receipt: `irin verify FILE --key KEY` checks it.",
		aChain:     "This is a chain: `irin chain verify FILE --key KEY` checks it.",
		anArchive:  "This is an archive: unpack it, and name the bundle's folder.",
	}[sh]
}

// isArchive reports whether a file begins as one of tar, gzip or zip does.
func isArchive(start []byte) bool {
	const tarMagicAt = 257
	return bytes.HasPrefix(start, []byte("\x1f\x8b")) || bytes.HasPrefix(start, []byte("PK\x03\x04")) ||
		!bytes.HasPrefix(start, []byte("{")) && bytes.HasPrefix(start[min(tarMagicAt, len(start)):], []byte("ustar"))
}

// suggestCommand names the right command in the hint, if the input that failed has one of the wrong shapes.
func (f *feed) suggestCommand(err error, wrong ...shape) error {
	if err == nil {
		return nil
	}
	if found := shapeOf(f.first); slices.Contains(wrong, found) {
		return fault.Classify(err).WithHint("%s", found.hint())
	}
	return err
}
