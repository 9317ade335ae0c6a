package irin

import (
	"cmp"
	"io"
	"os"
	"runtime/debug"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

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
	defer limitHeap()()
	paths := s.Args
	if len(paths) == 0 {
		paths = []string{"-"}
	}
	for _, path := range paths {
		if err := s.readFrom(path, batch.Read); err != nil {
			return suggestCommand(err, batch, aChain)
		}
	}
	return nil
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
	}[sh]
}

// suggestCommand names the right command in the hint, if the input that failed has one of the wrong shapes.
func suggestCommand(err error, batch *fence.Batch, wrong ...shape) error {
	if err == nil || len(batch.Items) == 0 {
		return err
	}
	found := shapeOf(batch.Items[0].Data)
	for _, sh := range wrong {
		if sh == found {
			return fault.Classify(err).WithHint("%s", sh.hint())
		}
	}
	return err
}
