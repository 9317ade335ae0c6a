package backup

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/base/keyfile"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/engine/blob"
	"github.com/irin/irin/internal/engine/keyring"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules"
	"github.com/irin/irin/internal/rules/record"
)

// A refresh brings one folder to the end of one log.
type refresh struct {
	*run
	to     *folder
	source Source
	next   state
	lines  *os.File // the new ones, in the staging folder
	part   *Part    // the last that was read
	sealed bool     // by a trusted key

	refs     blob.Refs
	restored map[chain.Hash]bool
	requests map[int64]chain.Hash // the texts of the new remember records
	setAside []record.File
	missing  map[blobName]error
}

// refresh copies a log into a folder. closed describes it if it is known to be closed.
func (r *run) refresh(to *folder, source Source, log chain.Hash, closed *closedLog) (err error) {
	u := &refresh{
		run: r, to: to, source: source, next: to.state,
		restored: map[chain.Hash]bool{}, requests: map[int64]chain.Hash{}, missing: map[blobName]error{},
	}
	if to.Log != log {
		u.next.Log, u.next.Tip = log, tip{}
	}
	if to.Tip.Records == 0 {
		if err := store.PrepareDir(to.dir); err != nil {
			return err
		}
	}
	from := u.next.Tip
	if err := os.MkdirAll(to.path(stagingDir), 0o700); err != nil {
		return err
	}
	if u.lines, err = os.OpenFile(to.path(stagingDir, chain.ChainFile), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
		return err
	}
	defer u.lines.Close()
	// A file may be dropped between the reading of the lines and its own. The lines are then read on, up to the drop.
	for more := true; more; {
		if err := u.readLines(); err != nil {
			return err
		}
		if more, err = u.copyFiles(); err != nil {
			return err
		}
	}
	if err := cmp.Or(u.checkLog(from, closed), u.checkMissing(from, closed)); err != nil {
		return err
	}
	if err := u.commit(); err != nil {
		return err
	}
	r.NewRecords, r.NewBytes = r.NewRecords+u.next.Tip.Records-from.Records, r.NewBytes+u.next.Tip.Size-from.Size
	return nil
}

// readLines checks the lines that the source has gained, and stages them.
func (u *refresh) readLines() (err error) {
	var part *Part
	from, keys := u.next.Tip, u.to == u.top && !u.to.Public && !u.withoutKeys
	if u.next.Log == u.to.Log && from.Size == u.to.Tip.Size {
		part, err = u.to.follow(u.source, u.next.Log, keys)
	} else {
		part, err = u.source.Chain(Want{Log: u.next.Log, From: from.Size, AtLeast: from.Size, Keys: keys})
	}
	if err != nil {
		return err
	}
	defer part.Close()
	if part.Archived && u.to == u.top {
		return errSucceeded
	}
	if u.part = part; part.End == from.Size && from.Records > 0 {
		return nil
	}
	fold := chain.Fold[record.Body]{From: from.ofChain(), Decode: rules.Check, Exact: true, Apply: func(e *chain.Entry, body record.Body) error {
		if e.Seq%1024 == 0 {
			u.progress(e.Offset-from.Size, part.End-from.Size)
		}
		return u.note(e, body)
	}}
	end, err := fold.Read(io.TeeReader(part, u.lines))
	if err == nil && end.Size != part.End {
		err = &chain.Error{Line: end.Records + 1, Err: errors.New("the chain ends before its head")}
	}
	if _, bad := errors.AsType[*chain.Error](err); bad {
		return fault.Errorf(fault.BadChain, "the chain to copy is damaged: %v", err).
			WithHint("Nothing of it was kept. `irin chain verify` audits it, and `irin chain recover` mends a store.")
	}
	return err
}

func (u *refresh) progress(done, total int64) {
	if u.Progress != nil {
		u.Progress(done, total)
	}
}

func (u *refresh) note(e *chain.Entry, body record.Body) (err error) {
	if e.Seq == 0 && e.Hash != u.next.Log {
		return &chain.Error{Line: 1, Err: errors.New("it is not the log that was asked for")}
	}
	if e.Sig != nil {
		end := e.Tip()
		u.next.Tip = tip{end.Records, end.Size, end.Hash, bytes.Clone(end.Key), bytes.Clone(e.Sealer), e.Offset}
		u.sealed = u.sealed || slices.ContainsFunc(u.Trusted, func(key ed25519.PublicKey) bool { return key.Equal(e.Sealer) })
	}
	switch body := body.(type) {
	case *record.Remember:
		u.requests[e.Seq] = body.SHA256
	case *record.CarriedMemory:
		u.requests[e.Seq] = body.SHA256
	case *record.Restore:
		u.restored[body.SHA256] = true
	case *chain.Torn:
		u.setAside = append(u.setAside, record.File(*body))
	case *record.Loss:
		if body.SetAside != nil {
			u.setAside = append(u.setAside, *body.SetAside)
		}
	}
	u.refs.Note(body, func(request int64) (text chain.Hash) {
		text, ok := u.requests[request]
		if !ok {
			text, err = u.to.textOf(request)
		}
		return text
	})
	return err
}

// checkLog refuses a log that is new to the folder, unless it is vouched for. A closed one is by the log after it.
func (u *refresh) checkLog(from tip, closed *closedLog) error {
	switch end := u.next.Tip; {
	case closed != nil && end.Records != closed.Records:
		return fault.Errorf(fault.BadChain, "it has %d records, and the log after it says %d", end.Records, closed.Records)
	case closed != nil:
		u.part.Files[store.FinalCheckpoint] = []byte(closed.checkpoint)
	case u.to == u.top && from.Records == 0 && len(u.Trusted) > 0 && !u.sealed:
		return fault.Errorf(fault.BadChain, "the key %s never sealed the chain to copy", sig.KeyID(u.Trusted[0])).
			WithHint("Give --key the store's keys/log.pub.")
	}
	if u.part.hasLogKey() && !slices.ContainsFunc(u.part.private, func(key ed25519.PublicKey) bool { return bytes.Equal(key, u.next.Tip.Key) }) {
		return fault.Errorf(fault.BadKey, "the store's keys/ lacks the log key in force, %s", sig.KeyID(u.next.Tip.Key)).
			WithHint("The backup's keys were not replaced. Restore the store's from a copy made since the last rotation.")
	}
	return nil
}

func (u *refresh) commit() error {
	// An audit trusts this file, so it must be a key that has sealed the chain.
	public := filepath.Join(keyring.Dir(""), "log.pub")
	if u.OnlyLogKey {
		maps.DeleteFunc(u.part.Files, func(name string, _ []byte) bool { return filepath.Ext(name) == ".pub" })
	}
	u.part.Files[public] = keyfile.EncodePublic(u.next.Tip.Sealer)
	changed := maps.Clone(u.part.Files)
	maps.DeleteFunc(changed, func(name string, data []byte) bool {
		held, _ := os.ReadFile(u.to.path(name))
		return bytes.Equal(held, data)
	})
	if len(changed) == 0 && u.next.Log == u.to.Log && u.next.Tip.Size == u.to.Tip.Size {
		return nil
	}
	changed[public] = u.part.Files[public]
	unwanted, err := u.unwanted()
	if err != nil {
		return err
	}
	for _, kind := range []blob.Kind{blob.Evidence, blob.Memory, blob.Torn} {
		err = cmp.Or(err, durable.UnlessMissing(durable.SyncDir(string(kind.In(u.to.dir)))))
	}
	if err = cmp.Or(err, u.lines.Sync()); err != nil {
		return err
	}
	return u.to.commit(u.next, changed, unwanted)
}

// unwanted returns the files to delete once the new lines count.
func (u *refresh) unwanted() (map[blob.Kind][]chain.Hash, error) {
	unwanted := u.refs.GivenUp()
	unwanted[blob.Torn] = slices.Clone(unwanted[blob.Evidence])
	for kind, hashes := range unwanted {
		unwanted[kind] = slices.DeleteFunc(hashes, func(hash chain.Hash) bool { return !kind.In(u.to.dir).Has(hash) })
		u.Deleted += int64(len(unwanted[kind]))
	}
	if u.next.Log == u.to.Log {
		return unwanted, nil
	}
	// The files of the log before are in archive/ by now.
	wanted := map[blobName]bool{}
	for name := range u.wanted() {
		wanted[name] = true
	}
	for _, kind := range []blob.Kind{blob.Evidence, blob.Memory, blob.Torn} {
		err := durable.EachName(string(kind.In(u.to.dir)), func(name string) error {
			var hash chain.Hash
			if hash.UnmarshalText([]byte(name)) == nil && !wanted[blobName{kind, hash}] {
				unwanted[kind] = append(unwanted[kind], hash)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return unwanted, nil
}
