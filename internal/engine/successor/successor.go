// Package successor closes a store's log and makes the one that follows it. Start with [Run].
//
// What must be finished first, and what is carried, is for package succession to say. How the two logs
// change places is in package store.
package successor

import (
	"context"
	"crypto"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/base/keyfile"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/engine/blob"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/engine/keyring"
	"github.com/irin/irin/internal/engine/proof"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/rules"
	"github.com/irin/irin/internal/rules/chaintime"
	"github.com/irin/irin/internal/rules/evidence"
	"github.com/irin/irin/internal/rules/lineage"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/settings"
	"github.com/irin/irin/internal/rules/spend"
	"github.com/irin/irin/internal/rules/succession"
)

// A Result says what a succession did.
type Result struct {
	Closed   Log    `json:"closed"`
	Next     Log    `json:"next"`
	Archive  string `json:"archive"`           // the closed log's folder
	Expired  int64  `json:"expired,omitzero"`  // directives, which can no longer be extended
	Disarmed bool   `json:"disarmed,omitzero"` // the producer was armed

	Checkpoint string `json:"checkpoint"` // of all of the closed log
}

// A Log is one of the two.
type Log struct {
	ID      chain.Hash `json:"log_id"`
	Origin  string     `json:"origin"`
	Records int64      `json:"records"`
}

// Run succeeds the log of a store. ready is called under the lock, and may refuse.
func Run(ctx context.Context, s *store.Store, ready func(*store.Tx) error) (Result, error) {
	r := &run{store: s, ready: ready}
	// The checkpoint needs the whole tree, which is grown first, so that others can have the lock meanwhile.
	defer s.Progress(1, 1)
	for done := false; !done; time.Sleep(store.RoundPause) {
		err := s.View(func(tx *store.Tx) error {
			var covered int64
			covered, done = proof.Grow(tx)
			s.Progress(covered, tx.Tip().Records)
			return context.Cause(ctx)
		})
		if err != nil {
			return Result{}, err
		}
	}
	if err := checkEvidence(ctx, s); err != nil {
		return Result{}, err
	}
	err := s.Succeed(r)
	return r.Result, err
}

// checkEvidence refuses to close a log that lacks a file, since a closed one can no longer admit the loss.
func checkEvidence(ctx context.Context, s *store.Store) (err error) {
	const step = 2000 // files, for one holding of the lock
	for from, more := "", true; more && err == nil; time.Sleep(store.RoundPause) {
		err = s.View(func(tx *store.Tx) error {
			if more = false; chaintime.Load(tx).Stopped || store.IsMirror(s.Dir) {
				return nil
			}
			checked := 0
			for f := range evidence.From(tx, from) {
				if checked++; checked > step {
					from, more = f.SHA256.String(), true
					break
				}
				if f.Dropped() == nil && !blob.Evidence.In(s.Dir).Has(f.SHA256) {
					return f.Bad("is missing, and a closed log could never admit that")
				}
			}
			return context.Cause(ctx)
		})
	}
	return err
}

// A run implements [store.Succession].
type run struct {
	Result
	store *store.Store
	ready func(*store.Tx) error
	this  lineage.Predecessor // the log that is closed, as the next will know it
	next  *builder
}

func (r *run) Close(tx *store.Tx, key crypto.Signer) (name string, err error) {
	r.this = lineage.Predecessor{ID: settings.LogID(tx), Origin: r.store.Identity().Origin, Number: lineage.Load(tx).Number + 1}
	r.next = &builder{tables: index.Scratch(false), key: key, at: tx.Now}
	clock := chaintime.Load(tx)
	if clock.Stopped {
		r.next.at = clock.Last
	}
	genesis := &chain.Genesis{Format: chain.Format, Key: sig.Public(key), Origin: r.this.NextOrigin(), Test: r.store.Test}
	r.next.user = store.LocalAuthor(*genesis)
	if err := r.next.commit(genesis); err != nil {
		return "", err
	}
	r.Next = Log{ID: r.next.tip.Hash, Origin: genesis.Origin}
	if !clock.Stopped {
		err = tx.Add(&record.Close{Next: r.Next.ID})
	}
	if err != nil {
		return "", err
	}
	var counts record.Counts
	for _, tenant := range outbox.Tenants(tx) {
		outbox.Count(tx, tenant, tx.Now, &counts)
	}
	r.Closed = Log{ID: r.this.ID, Origin: r.this.Origin, Records: tx.Tip().Records}
	r.Archive = filepath.Join(r.store.Dir, store.ArchiveDir, r.this.Name())
	r.Expired, r.Disarmed = counts.Expired, new(spend.Load(tx)).Armed(tx.Now)
	return r.this.Name(), r.ready(tx)
}

func (r *run) Stage(tx *store.Tx, key crypto.Signer, next, closed string) error {
	checkpoint, err := proof.NewCheckpoint(tx, r.this.Origin, key)
	if err != nil {
		return err
	}
	r.Checkpoint = string(checkpoint.Note)
	carried := succession.Carried(tx)
	follow := &record.Follow{Carried: int64(len(carried)), Checkpoint: r.Checkpoint, Log: r.this.ID, Number: r.this.Number + 1}
	if err := r.next.commit(append([]record.Body{&record.Init{Tenant: r.store.Tenant}, follow}, carried...)...); err != nil {
		return err
	}
	r.Next.Records = r.next.tip.Records
	if err := r.stageNext(next); err != nil {
		return err
	}
	return r.stageClosed(closed, tx.Tip())
}

func (r *run) stageNext(dir string) error {
	if err := durable.Mkdir(string(blob.Evidence.In(dir))); err != nil {
		return err
	}
	for named := range evidence.From(r.next.tables, "") {
		if named.Dropped() != nil {
			continue
		}
		f := named.File
		file, err := r.store.Blobs(blob.Evidence).Open(f)
		if err != nil {
			return err
		}
		if err := errors.Join(blob.Evidence.In(dir).Restore(f.SHA256, file), file.Close()); err != nil {
			return err
		}
	}
	return errors.Join(
		durable.WriteFile(filepath.Join(dir, chain.ChainFile), r.next.lines, 0o600),
		durable.WriteFile(filepath.Join(dir, chain.HeadFile), r.next.tip.Head().Bytes(), 0o600),
	)
}

// stageClosed gives the closed log's folder public keys only, so that it can be handed to anyone who may
// read the chain.
func (r *run) stageClosed(dir string, tip chain.Tip) error {
	if err := errors.Join(store.PrepareDir(dir), os.Remove(string(blob.Evidence.In(dir)))); err != nil {
		return err
	}
	for _, name := range []string{"log.pub", "signer.pub", "worker.pub"} {
		// The last two need not be kept in a store, and the chain has them too.
		if key, err := keyfile.ReadPublic(r.store.KeyPath(name)); err == nil || name == "log.pub" {
			if err := errors.Join(err, keyfile.WritePublic(filepath.Join(keyring.Dir(dir), name), key)); err != nil {
				return err
			}
		}
	}
	return errors.Join(
		durable.WriteFile(filepath.Join(dir, chain.HeadFile), tip.Head().Bytes(), 0o600),
		durable.WriteFile(filepath.Join(dir, store.FinalCheckpoint), []byte(r.Checkpoint), 0o600),
	)
}

// A builder writes the start of a log in memory, through the rules, so that it is known to open.
type builder struct {
	tables *index.Index
	key    crypto.Signer
	at     int64
	user   string
	tip    chain.Tip
	lines  []byte
}

func (b *builder) commit(bodies ...record.Body) error {
	commit := chain.NewCommit(b.tip)
	for _, body := range bodies {
		if err := b.add(commit, body); err != nil {
			return err
		}
	}
	if store.EndsTooLong(commit, b.key) {
		if err := b.add(commit, &record.Assume{}); err != nil {
			return err
		}
	}
	lines, err := commit.Seal(b.key)
	b.tip, b.lines = commit.Tip(), append(b.lines, lines...)
	return err
}

func (b *builder) add(commit *chain.Commit, body record.Body) error {
	checked, err := rules.Prepare(body)
	if err != nil {
		return err
	}
	tip, by := commit.Tip(), b.author(commit.Tip().Records)
	if err := rules.Apply(b.tables, record.Step{Seq: tip.Records, At: b.at, Prev: tip.Hash, By: by}, body); err != nil {
		return err
	}
	return commit.Add(b.at, checked.Encoded.By(by))
}

// author keeps what is carried from looking like the deed of whoever closed the log.
func (b *builder) author(seq int64) string {
	switch {
	case seq == 0:
		return ""
	case seq <= lineage.FollowSeq:
		return b.user
	}
	return string(record.ByIrin)
}
