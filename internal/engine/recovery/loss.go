package recovery

import (
	"cmp"
	"crypto"
	"crypto/ed25519"
	"errors"
	"os"
	"path/filepath"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/base/keyfile"
	"github.com/irin/irin/internal/engine/keyring"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/rules"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
)

// restored is the cause of a loss that only the operator knows of.
const restored = "the operator declared that later records may be missing, as after a restore from a backup"

// logKey returns the private half of a log key that the store has, or once had.
func (r *recovery) logKey(public ed25519.PublicKey) (crypto.Signer, error) {
	key, err := keyring.HeldLogKey(r.dir, public)
	if errors.Is(err, keyring.ErrKeyNotHeld) {
		return nil, keyring.StaleKeys(r.dir, public)
	}
	return key, err
}

// stage writes the chain that is kept, and its head, into the staging folder.
func (r *recovery) stage(kept candidate) error {
	if err := os.RemoveAll(r.staging); err != nil {
		return err
	}
	if err := durable.Mkdir(keyring.Dir(r.staging)); err != nil {
		return err
	}
	if err := durable.Copy(filepath.Join(r.staging, chain.ChainFile), kept.reader(), 0o600); err != nil {
		return err
	}
	return durable.WriteFile(filepath.Join(r.staging, chain.HeadFile), kept.tip.Head().Bytes(), 0o600)
}

// recordLoss appends the loss to the staged chain. It opens that as a store, so that the usual rules apply.
func (r *recovery) recordLoss(tip chain.Tip, result *Result) error {
	key, err := r.logKey(tip.Key)
	if err != nil {
		return err
	}
	s, err := r.openStaging(key)
	if err != nil {
		return err
	}
	result.Outcome, result.Cause = Lost, cmp.Or(result.Cause, restored)
	loss := &record.Loss{Cause: result.Cause, SetAside: result.SetAside}
	// A head that the chain reaches may be a backup's, and so says nothing of how much is lost.
	if r.head != nil && r.head.Records > tip.Records {
		loss.HeadRecords, result.Lost = r.head.Records, r.head.Records-tip.Records
	}
	if err := r.appendLoss(tip, key, s, loss); err != nil {
		return err
	}
	err = s.Update(func(tx *store.Tx) (err error) {
		result.EndedRuns, err = endRuns(tx)
		return err
	})
	if err == nil && !tip.Key.Equal(r.ownKey) {
		// The record that handed the log to the store's present key is lost, so rotate to it again.
		if key, err = r.logKey(r.ownKey); err == nil {
			err = s.Rotate(key)
		}
	}
	if err != nil {
		return err
	}
	// A writer may let the head lag behind the chain. This one replaces a wrong head, so it is flushed now.
	return s.View(func(tx *store.Tx) error {
		return durable.WriteFile(filepath.Join(r.staging, chain.HeadFile), tx.Tip().Head().Bytes(), 0o600)
	})
}

// appendLoss writes the record right after the kept chain, since audits count the lost records from its
// line. It bypasses the store, which would first record the leases that have lapsed.
func (r *recovery) appendLoss(tip chain.Tip, key crypto.Signer, s *store.Store, loss *record.Loss) error {
	checked, err := rules.Prepare(loss)
	if err != nil {
		return err
	}
	commit := chain.NewCommit(tip)
	if err := commit.Add(s.Now().UnixMilli(), checked.Encoded.By(store.LocalAuthor(s.Identity().Genesis))); err != nil {
		return err
	}
	log, err := chain.Open(r.staging)
	if err != nil {
		return err
	}
	if _, err = (chain.Fold[struct{}]{From: tip}).CatchUp(log); err == nil {
		err = log.Append(commit, key)
	}
	return errors.Join(err, log.Close())
}

// openStaging opens the staging folder as a store whose log key is key.
func (r *recovery) openStaging(key crypto.Signer) (*store.Store, error) {
	s, err := store.Open(r.staging, r.Options)
	if err != nil {
		return nil, err
	}
	// The kept chain may end before the store's present key sealed any of it. Then trust its first key.
	trusted := r.ownKey
	if _, err := keyring.HeldLogKey(r.dir, s.Identity().Key); err == nil {
		trusted = s.Identity().Key
	}
	return s, errors.Join(keyfile.WriteSigner(s.KeyPath("log.pem"), key), keyfile.WritePublic(s.KeyPath("log.pub"), trusted))
}

// endRuns closes every open run: the record of how it ended may be among those lost.
func endRuns(tx *store.Tx) (ended int, err error) {
	for it := range outbox.Claimed(tx, tx.Now) {
		if err := tx.AddOwn(&record.Stop{Ref: it.Ref(), Cause: record.Interrupted, Reason: "records were lost"}); err != nil {
			return ended, err
		}
		ended++
	}
	return ended, nil
}
