package postgres

import (
	"context"
	"crypto"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/base/sshagent"
	"github.com/irin/irin/internal/engine/keyring"
	"github.com/irin/irin/internal/engine/mirror"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
)

// pollEvery bounds how far an idle mirror lags while announcements do not reach it.
const pollEvery = time.Second

// A Mirror is a store whose log is in PostgreSQL.
type Mirror struct {
	*store.Store
	db *database
}

// Open opens the mirror in dir, or starts one if dir has only keys/, and brings it up to date.
func Open(ctx context.Context, url, dir string, options store.Options, logger *slog.Logger) (*Mirror, error) {
	db, err := connect(ctx, url)
	if err != nil {
		return nil, err
	}
	m := &Mirror{db: db}
	if err := m.open(ctx, dir, options); err != nil {
		db.close()
		return nil, err
	}
	db.logger = logger
	return m, nil
}

func (m *Mirror) open(ctx context.Context, dir string, options store.Options) (err error) {
	if _, err := os.Stat(filepath.Join(dir, chain.ChainFile)); errors.Is(err, fs.ErrNotExist) {
		if err := m.db.join(ctx, dir); err != nil {
			return err
		}
	}
	if !store.IsMirror(dir) {
		return fault.Errorf(fault.Usage, "the store in %s is not a mirror of a chain in PostgreSQL", dir).
			WithHint("Move it in with `irind import`, or join from a folder that holds only keys/.")
	}
	options.Backend = mirror.New(dir, m.db)
	if m.Store, err = store.Open(dir, options); err != nil {
		return mirror.Blame(err)
	}
	m.db.log = m.Identity().LogID
	// A server that lacks the log key is to say so now, and not at its first write. An agent may come later.
	if err := m.Attest(func(*store.Tx, crypto.Signer) error { return nil }); !sshagent.Failed(err) {
		return err
	}
	return nil
}

func (db *database) join(ctx context.Context, dir string) error {
	key, err := keyring.OwnKey(dir)
	if err != nil {
		return fault.Errorf(fault.NoStore, "there is neither a store nor its keys in %s: %v", dir, err).
			WithHint("Copy keys/ there from another server of the log.")
	}
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	rows, _ := db.rounds.Query(ctx, `SELECT log FROM irin.logs WHERE key = $1`, []byte(key)) // rows has the error too
	log, err := pgx.CollectExactlyOneRow(rows, pgx.RowTo[[]byte])
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return errNoLog
	case errors.Is(err, pgx.ErrTooManyRows):
		return fault.Errorf(fault.Conflict, "the database holds several logs with this key").
			WithHint("Start from a copy of a whole mirror.")
	case err != nil:
		return db.unavailable(noAnswer, err)
	}
	copy(db.log[:], log)
	return mirror.Join(dir, db)
}

// Follow keeps the mirror up with other servers' commits, which wakes those who wait on the store.
// It keeps trying while the database is down, and returns nil when ctx ends, or why the mirror has halted.
func (m *Mirror) Follow(ctx context.Context) error {
	var listener sync.WaitGroup
	defer listener.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	announced := make(chan struct{}, 1)
	listener.Go(func() {
		for ctx.Err() == nil {
			m.db.listen(ctx, announced)
			clock.Pause(ctx, pollEvery)
		}
	})
	for awaitCommit(ctx, announced) {
		switch err := m.View(func(*store.Tx) error { return nil }); {
		case mirror.Halts(err):
			return err
		case err != nil && !fault.Is(err, fault.Unavailable): // that one is logged where it arises
			m.db.logger.Warn("the mirror cannot keep up", "cause", err)
		}
	}
	return nil
}

// awaitCommit waits for an announcement or the next poll, and reports whether ctx goes on.
func awaitCommit(ctx context.Context, announced <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-announced:
	case <-time.After(pollEvery):
	}
	return ctx.Err() == nil
}

// Close closes the store and the connections, once [Mirror.Follow] has returned.
func (m *Mirror) Close() error {
	m.db.close()
	return m.Store.Close()
}
