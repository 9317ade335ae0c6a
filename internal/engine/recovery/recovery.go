// Package recovery mends a store whose chain is damaged, cut short, without its head, or from a backup.
//
// Start with [Run]. It audits the chain that it finds, fills the gaps from a copy if it is given one
// (splice.go), and records a loss if the operator accepts one (loss.go). The result is built and sealed
// in a staging folder and replaces the old chain in one rename, so a crash leaves either the damaged
// chain or the mended one.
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
	"github.com/irin/irin/internal/engine/blob"
	"github.com/irin/irin/internal/engine/keyring"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

// A Request says what a recovery may use, and what it may give up.
type Request struct {
	From       string // a copy of the chain or its folder, or ""
	AcceptLoss bool   // record a loss even if the chain is sound, as a restored backup is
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
	dir, staging string
	ownKey       ed25519.PublicKey // the store's keys/log.pub
	head         *chain.Head       // nil if it is lost
	original     *io.SectionReader // the chain file as it was found
}

// Run recovers the store in dir.
func Run(dir string, request Request) (_ Result, err error) {
	r := &recovery{Request: request, dir: dir, staging: filepath.Join(dir, ".recover")}
	if r.ownKey, err = keyring.OwnKey(dir); err != nil {
		if _, err := os.Stat(filepath.Join(dir, chain.ChainFile)); err != nil {
			return Result{}, fault.Errorf(fault.NoStore, "there is no store in %s", dir)
		}
		return Result{}, fault.Errorf(fault.BadKey, "the store's own key cannot be read: %v", err).WithHint("Restore keys/ from a backup first.")
	}
	if store.IsBackup(dir) {
		return Result{}, store.ErrBackup(dir)
	}
	if info, err := os.Stat(r.From); err == nil && info.IsDir() {
		r.From = filepath.Join(r.From, chain.ChainFile)
	}
	if err := store.FinishSuccession(dir); err != nil {
		return Result{}, err
	}
	lock, err := chain.Acquire(dir)
	if err != nil {
		return Result{}, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(r.staging), lock.Release()) }()

	if store.IsMirror(dir) {
		return Result{}, store.ErrMirror(dir).WithHint(store.FetchAgain)
	}
	head, headErr := chain.ReadHead(dir)
	if headErr == nil {
		r.head = &head
	} else if !errors.Is(headErr, chain.ErrNoHead) {
		return Result{}, headErr
	}
	r.original = io.NewSectionReader(nil, 0, 0)
	if file, err := os.Open(filepath.Join(dir, chain.ChainFile)); err == nil {
		defer file.Close()
		if r.original, err = whole(file); err != nil {
			return Result{}, err
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return Result{}, err
	}

	found, err := r.audit(r.head, r.original)
	if err != nil {
		return Result{}, err
	}
	found.intact = found.tip.Size
	if found.reachesHead {
		return r.mend(found, "")
	}
	return r.mend(found, cmp.Or(found.err, headErr, errForeignKey).Error())
}

var errForeignKey = errors.New("the chain was sealed by a log key that the store does not hold")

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
	if err := r.checkConsent(kept, cause); err != nil {
		return result, err
	}
	// Blobs come first, so that a crash cannot leave a record without its blob.
	if err := r.mendFiles(kept, &result); err != nil {
		return result, err
	}
	if cause == "" && result.Taken == 0 && !r.AcceptLoss {
		return r.leaveChain(result, found)
	}
	return r.replaceChain(result, kept)
}

// leaveChain finishes a recovery in which the chain was sound, and no copy added to it.
func (r *recovery) leaveChain(result Result, found candidate) (Result, error) {
	result.TornBytes = r.original.Size() - found.tip.Size
	switch missing := result.MissingEvidence; {
	case result.FilesTaken > 0:
	case len(missing) > 0:
		return result, fault.Errorf(fault.BadEvidence, "the chain is sound, but evidence/ lacks %s that it names, the first %s",
			text.Count(len(missing), "file"), missing[0]).
			WithHint("Give --from FILE a copy of the chain that has its evidence/ beside it, or admit the loss with `irin evidence drop`.")
	default:
		result.Outcome = Sound
	}
	return result, nil
}

// replaceChain puts the kept chain in place of the original, and saves the original if any of it is dropped.
func (r *recovery) replaceChain(result Result, kept candidate) (Result, error) {
	if err := r.stage(kept); err != nil {
		return result, err
	}
	if kept.intact < r.original.Size() {
		sum, size, err := durable.WriteByHash(filepath.Join(r.dir, chain.TornDir), section(r.original, 0))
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
		if err := durable.Rename(filepath.Join(r.staging, name), filepath.Join(r.dir, name)); err != nil {
			return result, err
		}
	}
	return result, nil
}

// checkConsent refuses to lose anything that the operator has not agreed to lose.
func (r *recovery) checkConsent(kept candidate, cause string) error {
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

// mendFiles restores the blobs that the kept chain names from beside the copy, and deletes those that it gives up.
func (r *recovery) mendFiles(kept candidate, result *Result) error {
	_, refs, err := blob.Survey(kept.reader(), 0)
	if err != nil {
		return err
	}
	// A drop holds even if its record is among those that are lost.
	dropped := map[chain.Hash]bool{}
	if err := blob.EachDrop(section(r.original, kept.intact), func(hash chain.Hash, is bool) { dropped[hash] = is }); err != nil {
		return err
	}
	for _, file := range refs.Kept() {
		if dropped[file.SHA256] && !kept.reachesHead {
			err = blob.Evidence.In(r.dir).Check(file)
		} else {
			err = r.mendFile(blob.Evidence, file.SHA256, result)
		}
		if fault.Is(err, fault.BadEvidence) {
			result.MissingEvidence = append(result.MissingEvidence, file.SHA256)
		} else if err != nil {
			return err
		}
	}
	// The store may be a backup from before these were given up.
	for kind, hashes := range refs.GivenUp() {
		if err := kind.In(r.dir).Purge(hashes); err != nil {
			return err
		}
	}
	if r.From == "" {
		return nil
	}
	for hash, wanted := range refs.Memories {
		if !wanted {
			continue
		}
		// No audit vouches for these texts, and a backup need not have them.
		if err := r.mendFile(blob.Memory, hash, result); err != nil && !fault.Is(err, fault.BadEvidence) {
			return err
		}
	}
	return nil
}

// mendFile fails with [fault.BadEvidence] if neither the store nor the copy has the file as it was.
func (r *recovery) mendFile(kind blob.Kind, hash chain.Hash, result *Result) error {
	own, err := kind.In(r.dir).OpenHash(hash)
	if err == nil {
		return own.Close()
	}
	if r.From == "" || !fault.Is(err, fault.BadEvidence) {
		return err
	}
	copied, err := kind.In(filepath.Dir(r.From)).OpenHash(hash)
	if err != nil {
		return err
	}
	defer copied.Close()
	result.FilesTaken++
	return kind.In(r.dir).Restore(hash, copied)
}
