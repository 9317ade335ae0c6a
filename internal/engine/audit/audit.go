// Package audit runs [verify.Chain] for irin's own commands. It adds what a store's folder holds
// besides the chain, and can keep the replayed tables. It reads no index and changes nothing.
package audit

import (
	"crypto/ed25519"
	"io"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/engine/keyring"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/verify"
)

// An Audit says what to check. It can be run once.
type Audit struct {
	Key      ed25519.PublicKey // must have sealed the chain; for a store, the default is its own
	Options  verify.Options
	Tables   *index.Index            // if set, an empty index to replay into and leave for the caller
	Progress func(done, total int64) // if set; total is 0 if it is unknown
}

// Store audits the store in dir, also against its head and its evidence.
func (a *Audit) Store(dir string) (*verify.Report, error) {
	if err := store.FinishSuccession(dir); err != nil {
		return nil, err
	}
	var headErr error
	snapshot, err := store.OpenSnapshot(dir, func(dir string) (err error) {
		var head chain.Head
		if head, headErr = chain.ReadHead(dir); headErr == nil {
			a.Options.Head = &head
		}
		if a.Key == nil && !a.Options.Policy.NamesLogs() {
			a.Key, err = keyring.OwnKey(dir)
		}
		if err != nil {
			return fault.Errorf(fault.BadKey, "the store's own key cannot be read: %v", err).WithHint("Name the log key to trust with --key.")
		}
		return nil
	})
	if err != nil {
		return fail(&verify.Report{Quick: a.Options.Quick}, store.Missing(dir, err))
	}
	defer snapshot.Close()
	a.Options.CheckFile = CheckFiles(dir, snapshot)
	report, err := a.Chain(snapshot, snapshot.Size())
	if err == nil && headErr != nil {
		return fail(report, headErr)
	}
	return report, err
}

// fail marks a report as failed because the store has lost its chain or its head. Any other error gets no report.
func fail(r *verify.Report, err error) (*verify.Report, error) {
	if !fault.Is(err, fault.BadChain) {
		return nil, err
	}
	r.OK, r.Error, r.Message = false, fault.BadChain, err.Error()
	r.KeyID, r.Checked, r.NotChecked = "", nil, nil
	return r, err
}

// Chain audits a bare chain of the given size, or of an unknown one if that is 0.
func (a *Audit) Chain(r io.Reader, size int64) (*verify.Report, error) {
	if a.Progress != nil {
		a.Options.Progress = func(done int64) { a.Progress(done, size) }
		defer a.Progress(1, 1)
	}
	if a.Tables != nil {
		r = tableKeeper{r, a.Tables}
	}
	return verify.Chain(r, a.Key, a.Options)
}

// A tableKeeper is a reader that makes [verify.Chain] replay into the given tables, and leave them open.
type tableKeeper struct {
	io.Reader
	tables *index.Index
}

func (k tableKeeper) Tables() *index.Index { return k.tables }
