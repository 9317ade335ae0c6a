// Package recovery mends a store whose chain is damaged, cut short, without its head, or from a backup.
//
// The mended chain is built and sealed in a folder of its own, and replaces the old one in a single
// rename, so that a crash leaves either the damage or the record of it.
package recovery

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/engine/keyring"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

// A Request says how far a recovery may go.
type Request struct {
	From       string // a copy of the chain, or ""
	AcceptLoss bool   // a loss is recorded even if none shows, as none does in a restored backup
	Options    store.Options
}

// A Result says what a recovery did.
type Result struct {
	Outcome   string       `json:"outcome"` // Sound, Mended or Lost
	Records   int64        `json:"records"` // that were kept
	Cause     string       `json:"cause,omitzero"`
	Lost      int64        `json:"lost,omitzero"`       // acknowledged records; unknown without a head
	TornBytes int64        `json:"torn_bytes,omitzero"` // past a sound chain, for the next writer to set aside
	EndedRuns int          `json:"ended_runs,omitzero"`
	SetAside  *record.File `json:"set_aside,omitzero"`

	Taken      int64  `json:"taken,omitzero"`       // records from the copy, past those that the head noted
	FilesTaken int    `json:"files_taken,omitzero"` // from beside the copy
	CopyFault  string `json:"copy_fault,omitzero"`  // why the end of a longer copy was not taken
	// MissingEvidence is the files that the chain names, and that the store still lacks or has changed.
	MissingEvidence []chain.Hash `json:"missing_evidence,omitempty"`
}

// The outcomes.
const (
	Sound  = "sound"
	Mended = "mended"
	Lost   = "loss_recorded"
)

type recovery struct {
	Request
	dir, work string
	own       ed25519.PublicKey
	head      *chain.Head // nil if it is lost
	found     *io.SectionReader
}

// Run recovers the store in dir.
func Run(dir string, request Request) (_ Result, err error) {
	r := &recovery{Request: request, dir: dir, work: filepath.Join(dir, ".recover")}
	if r.own, err = keyring.OwnKey(dir); err != nil {
		return Result{}, missingKeys(dir, err)
	}
	lock, err := chain.Acquire(dir)
	if err != nil {
		return Result{}, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(r.work), lock.Release()) }()

	if store.IsMirror(dir) {
		return Result{}, store.ErrMirror(dir).WithHint(store.FetchAgain)
	}
	head, headErr := chain.ReadHead(dir)
	if headErr == nil {
		r.head = &head
	} else if !errors.Is(headErr, chain.ErrNoHead) {
		return Result{}, headErr
	}
	r.found = io.NewSectionReader(nil, 0, 0)
	if file, err := os.Open(filepath.Join(dir, chain.ChainFile)); err == nil {
		defer file.Close()
		if r.found, err = whole(file); err != nil {
			return Result{}, err
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return Result{}, err
	}

	found, err := r.judge(r.found)
	if err != nil {
		return Result{}, err
	}
	found.intact = found.tip.Size
	if found.reachesHead {
		return r.mend(found, "")
	}
	return r.mend(found, cmp.Or(found.fault, headErr, errForeignKey).Error())
}

var errForeignKey = errors.New("the chain was sealed by a log key that the store does not hold")

// restored is the cause of a loss that only the operator knows of.
const restored = "the operator declared that later records may be missing, as after a restore from a backup"

func missingKeys(dir string, err error) error {
	if _, statErr := os.Stat(filepath.Join(dir, chain.ChainFile)); statErr != nil {
		return fault.Errorf(fault.NoStore, "there is no store in %s", dir)
	}
	return fault.Errorf(fault.BadKey, "the store's own key cannot be read: %v", err).WithHint("Restore keys/ from a backup first.")
}

// mend does what the request allows. The cause is what is wrong with the chain that was found, or "".
func (r *recovery) mend(found candidate, cause string) (Result, error) {
	kept, result := found, Result{Outcome: Mended, Cause: cause}
	if r.From != "" {
		file, err := os.Open(r.From)
		if err != nil {
			return result, err
		}
		defer file.Close()
		if kept, result.CopyFault, err = r.withCopy(found, file); err != nil {
			return result, err
		}
	}
	result.Records = kept.tip.Records
	if r.head != nil {
		result.Taken = max(0, kept.tip.Records-max(found.tip.Records, r.head.Records))
	}
	if err := r.permit(kept, cause); err != nil {
		return result, err
	}
	// Files come first, so that no crash leaves a record without them.
	if err := r.mendFiles(kept, &result); err != nil {
		return result, err
	}
	if cause == "" && result.Taken == 0 && !r.AcceptLoss {
		return r.leaveChain(result, found)
	}
	return r.replaceChain(result, kept)
}

// leaveChain concludes a recovery of a sound chain that has nothing to gain.
func (r *recovery) leaveChain(result Result, found candidate) (Result, error) {
	result.TornBytes = r.found.Size() - found.tip.Size
	switch missing := result.MissingEvidence; {
	case result.FilesTaken > 0:
	case len(missing) > 0:
		return result, fault.Errorf(fault.BadEvidence, "the chain is sound, but evidence/ lacks %s that it names, the first %s",
			text.Count(len(missing), "file"), missing[0]).
			WithHint("Give --from FILE a copy of the chain that has its evidence/ beside it.")
	default:
		result.Outcome = Sound
	}
	return result, nil
}

func (r *recovery) replaceChain(result Result, kept candidate) (Result, error) {
	if err := r.stage(kept); err != nil {
		return result, err
	}
	if kept.intact < r.found.Size() {
		sum, size, err := durable.WriteByHash(filepath.Join(r.dir, chain.TornDir), section(r.found, 0))
		if err != nil {
			return result, err
		}
		result.SetAside = &record.File{SHA256: sum, Size: size}
	}
	if r.AcceptLoss || !kept.reachesHead {
		if err := r.recordLoss(kept.tip, &result); err != nil {
			return result, err
		}
	}
	for _, name := range []string{chain.ChainFile, chain.HeadFile} {
		if err := durable.Rename(filepath.Join(r.work, name), filepath.Join(r.dir, name)); err != nil {
			return result, err
		}
	}
	return result, nil
}

// permit refuses to lose anything that the operator has not agreed to lose.
func (r *recovery) permit(kept candidate, cause string) error {
	switch {
	case kept.reachesHead:
		return nil
	case kept.tip.Records < 2:
		return fault.Errorf(fault.BadChain, "%s, and no sound start of the chain is left", cause).
			WithHint("Give a sound copy with --from FILE.")
	case r.AcceptLoss, r.head == nil && kept.fromCopy:
		return nil
	case r.head == nil:
		return fault.Errorf(fault.BadChain, "%s", cause).
			WithHint("Give a copy with --from FILE, or go on from the %d sound records with --accept-loss. Audits will show either.",
				kept.tip.Records)
	}
	return fault.Errorf(fault.BadChain, "%s; %d of %d acknowledged records are sound", cause, kept.tip.Records, r.head.Records).
		WithHint("Give a copy that has the rest with --from FILE, or give them up with --accept-loss, which every audit will show.")
}
