// Package recovery mends a store whose chain is damaged, cut short or without its head.
//
// The mended chain is built and sealed in a folder of its own, and replaces the old one in a single
// rename, so that a crash leaves either the damage or the record of it.
package recovery

import (
	"crypto/ed25519"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/durable"
	"github.com/irin/irin/internal/record"
	"github.com/irin/irin/internal/store"
)

// A Request says how far a recovery may go.
type Request struct {
	From       string // a copy of the chain, or ""
	AcceptLoss bool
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
	if r.own, err = store.OwnKey(dir); err != nil {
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

	kept, err := r.judge(r.found)
	switch {
	case err != nil:
		return Result{}, err
	case kept.reachesHead:
		return Result{Outcome: Sound, Records: kept.tip.Records, TornBytes: r.found.Size() - kept.tip.Size}, nil
	case kept.fault == nil:
		kept.fault = headErr
	}
	kept.intact = kept.tip.Size
	return r.mend(kept)
}

func missingKeys(dir string, err error) error {
	if _, statErr := os.Stat(filepath.Join(dir, chain.ChainFile)); statErr != nil {
		return api.Errorf(api.NoStore, "there is no store in %s", dir)
	}
	return api.Errorf(api.BadKey, "the store's own key cannot be read: %v", err).WithHint("Restore keys/ from a backup first.")
}

func (r *recovery) mend(kept candidate) (Result, error) {
	result := Result{Outcome: Mended, Cause: kept.fault.Error()}
	if r.From != "" {
		file, err := os.Open(r.From)
		if err != nil {
			return result, err
		}
		defer file.Close()
		if kept, err = r.withCopy(kept, file); err != nil {
			return result, err
		}
	}
	result.Records = kept.tip.Records
	if err := r.permit(kept, result.Cause); err != nil {
		return result, err
	}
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
	if !kept.reachesHead {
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
		return api.Errorf(api.BadChain, "%s, and no sound start of the chain is left", cause).
			WithHint("Give a sound copy with --from FILE.")
	case r.AcceptLoss, r.head == nil && kept.fromCopy:
		return nil
	case r.head == nil:
		return api.Errorf(api.BadChain, "%s", cause).
			WithHint("Give a copy with --from FILE, or go on from the %d sound records with --accept-loss. Audits will show either.",
				kept.tip.Records)
	}
	return api.Errorf(api.BadChain, "%s; %d of %d acknowledged records are sound", cause, kept.tip.Records, r.head.Records).
		WithHint("Give a copy that has the rest with --from FILE, or give them up with --accept-loss, which every audit will show.")
}
