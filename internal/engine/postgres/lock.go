package postgres

import (
	"cmp"
	"context"

	"github.com/jackc/pgx/v5"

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
