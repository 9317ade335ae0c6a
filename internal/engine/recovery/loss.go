package recovery

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"os"
	"path/filepath"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/engine/keyring"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/keyfile"
	"github.com/irin/irin/internal/rules"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
)

// holds reports whether a log key is the store's, or once was.
func (r *recovery) holds(key ed25519.PublicKey) (bool, error) {
	if key.Equal(r.own) {
		return true, nil
	}
	_, err := keyring.HeldLogKey(r.dir, key)
	if errors.Is(err, keyring.ErrKeyNotHeld) {
		return false, nil
	}
	return err == nil, err
}

func (r *recovery) logKey(public ed25519.PublicKey) (ed25519.PrivateKey, error) {
	key, err := keyring.HeldLogKey(r.dir, public)
	if errors.Is(err, keyring.ErrKeyNotHeld) {
		return nil, keyring.StaleKeys(r.dir, public)
	}
	return key, err
}

// stage writes the chain that is kept, and its head, into the working folder.
func (r *recovery) stage(kept candidate) error {
	if err := os.RemoveAll(r.work); err != nil {
		return err
	}
	if err := durable.Mkdir(keyring.Dir(r.work)); err != nil {
		return err
	}
	if err := durable.Copy(filepath.Join(r.work, chain.ChainFile), kept.reader(), 0o600); err != nil {
		return err
	}
	return durable.WriteFile(filepath.Join(r.work, chain.HeadFile), kept.tip.Head().Bytes(), 0o600)
}

// recordLoss treats the working folder as a store, so that the usual rules write the loss.
func (r *recovery) recordLoss(tip chain.Tip, result *Result) error {
	s, err := r.openWork(tip)
	if err != nil {
		return err
	}
	result.Outcome, result.Cause = Lost, cmp.Or(result.Cause, restored)
	loss := &record.Loss{Cause: result.Cause, SetAside: result.SetAside}
	// A head that the chain reaches may be a backup's, and so says nothing of how much is lost.
	if r.head != nil && r.head.Records > tip.Records {
		loss.HeadRecords, result.Lost = r.head.Records, r.head.Records-tip.Records
	}
	if err := r.appendLoss(tip, s.Now().UnixMilli(), loss); err != nil {
		return err
	}
	err = s.Update(func(tx *store.Tx) (err error) {
		result.EndedRuns, err = endRuns(tx)
		return err
	})
	if err == nil && !tip.Key.Equal(r.own) {
		err = r.rotateAgain(s)
	}
	if err != nil {
		return err
	}
	// Unlike a writer's, this head replaces one that is wrong, so it cannot be left to lag.
	return s.View(func(tx *store.Tx) error {
		return durable.WriteFile(filepath.Join(r.work, chain.HeadFile), tx.Tip().Head().Bytes(), 0o600)
	})
}

// appendLoss puts the record right after what is kept, since audits count the loss from its place.
// The store would first record the leases that have lapsed.
func (r *recovery) appendLoss(tip chain.Tip, at int64, loss *record.Loss) error {
	checked, err := rules.Prepare(loss)
	if err != nil {
		return err
	}
	key, err := r.logKey(tip.Key)
	if err != nil {
		return err
	}
	commit := chain.NewCommit(tip)
	if err := commit.Add(at, checked.Encoded); err != nil {
		return err
	}
	log, err := chain.Open(r.work)
	if err != nil {
		return err
	}
	if _, err = (chain.Fold[struct{}]{From: tip}).CatchUp(log); err == nil {
		err = log.Append(commit, key)
	}
	return errors.Join(err, log.Close())
}

func (r *recovery) openWork(tip chain.Tip) (*store.Store, error) {
	s, err := store.Open(r.work, r.Options)
	if err != nil {
		return nil, err
	}
	key, err := r.logKey(tip.Key)
	if err != nil {
		return nil, err
	}
	// What is kept may end before the store's present key sealed any of it.
	trusted := r.own
	if _, err := keyring.HeldLogKey(r.dir, s.Key); err == nil {
		trusted = s.Key
	}
	return s, errors.Join(keyfile.WritePrivate(s.KeyPath("log.pem"), key), keyfile.WritePublic(s.KeyPath("log.pub"), trusted))
}

// rotateAgain hands the log to the store's present key, when the record that did so is lost.
func (r *recovery) rotateAgain(s *store.Store) error {
	key, err := r.logKey(r.own)
	if err != nil {
		return err
	}
	return s.Rotate(key)
}

// endRuns closes every open run: the record of how it ended may be among those lost.
func endRuns(tx *store.Tx) (ended int, err error) {
	for it := range outbox.Claimed(tx, tx.Now) {
		if err := tx.Add(&record.Stop{Ref: it.Ref(), Cause: record.Interrupted, Reason: "records were lost"}); err != nil {
			return ended, err
		}
		ended++
	}
	return ended, nil
}
