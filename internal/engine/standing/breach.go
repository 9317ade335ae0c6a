package standing

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/engine/audit"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/verify"
)

// The proof of a breach is drafted in one folder, which is then renamed.
const (
	proofDir = "proof"
	draftDir = "proof.draft"

	seenFile       = "seen.jsonl"
	shownFile      = "shown.jsonl"
	checkpointFile = "checkpoint.txt"
	verdictFile    = "verdict.json"
)

// A breach is a rewrite or a rollback of what the auditor has seen.
type breach struct {
	Code    fault.Code `json:"error"`
	Message string     `json:"message"`
	Line    int64      `json:"line,omitzero"`
	AtMS    int64      `json:"at_ms"`
}

// errChanging is for a source from which nothing can be concluded just now.
var errChanging = fault.Errorf(fault.Unavailable, "the chain changed while it was being read").WithHint("Try again.")

// recallBreach fails if there has ever been a breach.
func (r *round) recallBreach() error {
	if r.memory.Breach == nil {
		data, err := os.ReadFile(filepath.Join(r.Dir, proofDir, verdictFile))
		if errors.Is(err, fs.ErrNotExist) {
			return os.RemoveAll(filepath.Join(r.Dir, draftDir))
		}
		// A kill came between the proof and the memory.
		if err = cmp.Or(err, json.Unmarshal(data, &r.memory.Breach)); err != nil {
			return err
		}
		_ = r.save() // until that succeeds, the proof says it
	}
	return r.breachError(fmt.Sprintf("as found at %s, ", text.Time(r.memory.Breach.AtMS)))
}

func (r *round) breachError(when string) error {
	b := r.memory.Breach
	r.result.Proof, r.result.Line = filepath.Join(r.Dir, proofDir), b.Line
	return fault.Errorf(b.Code, "%s%s", when, b.Message).
		WithHint("The proof is in %s, and this state will never pass again. To go on all the same, use a new --state.", r.result.Proof)
}

// keep makes the draft the proof of a breach, with the chain that was seen.
func (r *round) keep(own *ownCopy, b breach) error {
	b.AtMS = time.Now().UnixMilli()
	r.memory.Breach = &b
	draft := filepath.Join(r.Dir, draftDir)
	verdict, err := json.Marshal(b)
	if err = cmp.Or(err, own.trim()); err == nil && os.Link(own.file.Name(), filepath.Join(draft, seenFile)) != nil {
		err = durable.Copy(filepath.Join(draft, seenFile), io.NewSectionReader(own.file, 0, own.seen.Size), 0o600)
	}
	if err == nil {
		err = durable.WriteFile(filepath.Join(draft, verdictFile), append(verdict, '\n'), 0o600)
	}
	if err == nil {
		err = durable.Rename(draft, filepath.Join(r.Dir, proofDir))
	}
	if err != nil {
		r.memory.Breach = nil
		return fault.Errorf(b.Code, "%s; the proof could not be kept: %v", b.Message, err).WithHint("Mend that, and audit again at once.")
	}
	_ = r.save() // until that succeeds, the proof says it
	return r.breachError("")
}

// fetch copies all of a log into the draft of a proof. Call discard when done with it.
func (r *round) fetch(shown *Log) (file *os.File, part sealedPart, err error) {
	if err := durable.Mkdir(filepath.Join(r.Dir, draftDir)); err != nil {
		return nil, part, err
	}
	if file, err = os.OpenFile(filepath.Join(r.Dir, draftDir, shownFile), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
		return nil, part, err
	}
	if part, err = r.copySealed(file, seenLog{}, shown.From(0)); err == nil {
		err = cmp.Or(file.Truncate(part.Size), file.Sync())
	}
	return file, part, err
}

func (r *round) discard(file *os.File) {
	_ = file.Close()
	_ = os.RemoveAll(filepath.Join(r.Dir, draftDir))
}

// compare reads a whole log that does not seem to go on from the copy, and says how the two differ. If
// the log does have what was seen, it mends the copy from it.
func (r *round) compare(own *ownCopy, shown *Log) error {
	file, part, err := r.fetch(shown)
	defer r.discard(file)
	if err != nil {
		return err
	}
	seen := &own.seen
	if part.Records > 0 && part.ID != seen.ID {
		return errChanging
	}
	if holds(file, seen.tip().Head()) {
		own.compared = true
		_, err := io.Copy(io.NewOffsetWriter(own.file, 0), io.NewSectionReader(file, 0, seen.Size))
		return cmp.Or(err, own.file.Sync())
	}
	intact := own.intact()
	switch forked := part.Records >= seen.Records || part.Records > 0 && intact && !holds(own.file, part.tip().Head()); {
	case forked && intact:
		// The fork is proved already, and must be kept even if its place cannot be found.
		line, other, _ := audit.FirstDifference(io.NewSectionReader(own.file, 0, seen.Size), io.NewSectionReader(file, 0, part.Size))
		b := breach{Code: fault.ChainRewritten, Line: line,
			Message: fmt.Sprintf("the chain was rewritten: the log key has sealed another line %d than the one that this auditor saw", line)}
		if other.Kind == (record.Loss{}).Kind() {
			b.Message += fmt.Sprintf("; the new line records a loss, at %s, which is only the owner's word", text.Time(other.At))
		}
		return r.keep(own, b)
	case forked:
		return r.keep(own, breach{Code: fault.ChainRewritten,
			Message: fmt.Sprintf("the chain was rewritten: its first %d records are not those that this auditor saw", seen.Records)})
	case shown.growing != nil && (errors.Is(part.flaw, chain.ErrUnsealed) || part.flaw == nil && shown.growing()):
		return errCutShort(shown, seen.Records)
	case part.flaw != nil && !errors.Is(part.flaw, chain.ErrUnsealed):
		return part.flaw // Anybody can damage a line, so that says nothing of the log key's holder.
	}
	return r.keep(own, breach{Code: fault.ChainShorter,
		Message: fmt.Sprintf("the chain was rolled back: it has %s, and this auditor has seen %d", text.Count(part.Records, "record"), seen.Records)})
}

func errCutShort(shown *Log, seen int64) error {
	return fault.Errorf(fault.Unavailable, "%s stops short of the %s that this auditor has seen, and seems to be half written",
		shown.name, text.Count(seen, "record")).WithHint("Try again when it is whole. If it stays so, get another copy.")
}

// stranger judges a log that is none of those seen, and does not follow them.
func (r *round) stranger(shown *Log) error {
	if len(r.memory.Logs) == 0 {
		return errChanging // The first predecessor has gone since it was named.
	}
	first, err := chain.Parse(shown.Genesis)
	if err != nil {
		return &chain.Error{Line: 1, Err: err}
	}
	genesis, err := chain.ParseGenesis(first.Body)
	if err != nil || !first.SealedBy(genesis.Key) {
		return &chain.Error{Line: 1, Err: errors.New("it is not a sealed genesis record, and not the line that this auditor saw")}
	}
	for i, log := range r.memory.Logs {
		if !r.memory.Unvouched && genesis.Origin == log.Genesis.Origin && (genesis.Key.Equal(log.Genesis.Key) || genesis.Key.Equal(log.Key)) {
			return r.keepWhole(shown, i, breach{Code: fault.ChainRewritten, Line: 1,
				Message: fmt.Sprintf("the chain was rewritten: the log key has sealed another log with the origin %s", genesis.Origin)})
		}
	}
	last := &r.memory.Logs[len(r.memory.Logs)-1]
	return fault.Errorf(fault.OtherLog, "this is the log %+.80q, and the auditor has seen nothing that leads to it from %q", genesis.Origin, last.Genesis.Origin).
		WithHint("If it is a successor, give the closed logs with --predecessor. Any other log needs a --state of its own.")
}

// rolledBackTo is the breach of a source that shows the i-th log, although its successor has been seen.
func (r *round) rolledBackTo(shown *Log, i int) error {
	last := len(r.memory.Logs) - 1
	return r.keepWhole(shown, last, breach{Code: fault.ChainShorter, Message: fmt.Sprintf("the chain was rolled back: it is the log %s, and this auditor has seen %s",
		r.memory.Logs[i].Genesis.Origin, r.memory.Logs[last].Genesis.Origin)})
}

// keepWhole keeps a log as the proof of a breach of the i-th.
func (r *round) keepWhole(shown *Log, i int, b breach) error {
	own, err := r.openCopy(i)
	if err != nil {
		return err
	}
	defer own.close()
	file, _, err := r.fetch(shown)
	defer r.discard(file)
	if err != nil {
		return err
	}
	return r.keep(own, b)
}

// keepIfContradicted makes a breach of an audit's error, if a checkpoint signs other records than the copy has.
func (r *round) keepIfContradicted(own *ownCopy, err error) error {
	failure, ok := errors.AsType[*verify.Error](err)
	if !ok || failure.Code != fault.ChainRewritten {
		return err
	}
	draft := filepath.Join(r.Dir, draftDir)
	if cmp.Or(durable.Mkdir(draft), durable.WriteFile(filepath.Join(draft, checkpointFile), failure.Checkpoint.Note, 0o600)) != nil {
		return err
	}
	return r.keep(own, breach{Code: failure.Code, Message: failure.Message})
}
