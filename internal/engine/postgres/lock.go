package postgres

import (
	"cmp"
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/engine/store"
)

// TryLock implements [mirror.Shared] with an advisory lock. That has a connection to itself, so it
// ends with the server; if the server freezes, it ends a little after the longest gate would have.
func (db *database) TryLock(name string) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*connectTimeout)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, db.files.Config().ConnConfig)
	if err != nil {
		return nil, db.unavailable(noAnswer, err)
	}
	unlock = func() {
		ctx, cancel := context.WithTimeout(context.Background(), connectTimeout)
		defer cancel()
		_ = conn.Close(ctx)
	}
	var locked bool
	if _, err = conn.Exec(ctx, `BEGIN; SET LOCAL idle_in_transaction_session_timeout = '90s'`); err == nil {
		err = conn.QueryRow(ctx, `SELECT pg_try_advisory_xact_lock(hashtextextended($1, 0))`, db.log.String()+name).Scan(&locked)
	}
	if err != nil || !locked {
		unlock()
		return nil, cmp.Or(db.unavailable(noAnswer, err), store.ErrTaken)
	}
	return unlock, nil
}

// A server that is frozen or cut off must lose the log's lock well before those who wait for it give
// up. No one setting of PostgreSQL 15 sees to that:
//
//   - idle_in_transaction_session_timeout ends a session that stalls between statements.
//   - tcp_user_timeout ends one that stops taking in a result, if it came over TCP.
//   - Nothing ends one that stalls within a statement otherwise, so those who wait for it do.
const (
	// stallLimit leaves a second of the 15 that the manual promises for the stall to be noticed.
	stallLimit = `'14s'`
	evictEvery = 500 * time.Millisecond

	// A locked row's xmax is the holder's transaction. Any role may see and end its own sessions.
	evictHolder = `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE backend_xid = (SELECT xmax FROM irin.logs WHERE log = $1)
			AND state = 'active' AND wait_event_type = 'Client' AND state_change < now() - interval ` + stallLimit
)

// evictStalled ends the session of a stalled holder of the log's lock, until stop is called.
func (db *database) evictStalled(ctx context.Context) (stop func()) {
	waiting, cancel := context.WithCancel(ctx)
	timer := time.AfterFunc(evictEvery, func() {
		for waiting.Err() == nil {
			_, _ = db.side.Exec(waiting, evictHolder, db.log[:]) // if it cannot, the wait for the lock fails, and says so
			clock.Pause(waiting, evictEvery)
		}
	})
	return func() {
		timer.Stop()
		cancel()
	}
}
