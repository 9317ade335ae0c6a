// Package postgres keeps a log in PostgreSQL, for several servers to share.
//
// The database orders commits and tells the time; it decides nothing and is trusted with no key.
// Each server runs an ordinary store over a local copy (see package mirror).
// [Import] moves a store in, and [Open] serves one. The tables are in schema.sql.
package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/fault"
)

const (
	connectTimeout = 5 * time.Second
	// A statement waits no longer for the log's row than a command does for a store's lock.
	statementTimeout = chain.LockTimeout
	fileTimeout      = 5 * time.Minute
	fileConnections  = 4
)

// A database is the connections to one log. It implements [mirror.Shared].
type database struct {
	// The store's rounds have a connection of their own, so that none waits behind a large blob. They use
	// side for statements that must run while the first connection holds the log's lock or waits for it.
	rounds, side, files *pgxpool.Pool

	log       chain.Hash
	name      string      // in its announcements, so that it can tell them from other servers'
	confirmed chain.Hash  // of the last line that a round knew the standbys to have
	heard     chan string // the hashes that other servers have announced as confirmed

	// logger is set once clients can see errors, and from then on the cause goes only to the log.
	logger   *slog.Logger
	reported atomic.Int64 // when it last logged a cause, in Unix seconds
}

func connect(ctx context.Context, url string) (*database, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// The library's error quotes the URL, and finds the password only in one that is well formed.
		return nil, fault.Errorf(fault.Usage, "the PostgreSQL URL cannot be read, or a file that it names cannot").
			WithHint("It looks like postgres://USER:PASSWORD@HOST:5432/DATABASE?sslmode=verify-full.")
	}
	conn := config.ConnConfig
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = connectTimeout
	}
	if conn.RuntimeParams["application_name"] == "" {
		conn.RuntimeParams["application_name"] = "irind"
	}
	// A standby lags, and would look like a database that has lost records.
	conn.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	conn.OnNotice = noteWarning
	config.PingTimeout = connectTimeout
	// A statement's plan is kept, so one that reads the whole of a small table would go on doing so
	// as it grew. Every statement here has a primary key to go by.
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off;
			SET tcp_user_timeout = `+stallLimit)
		return err
	}

	db := &database{name: rand.Text(), heard: make(chan string, keptAnnouncements)}
	config.MaxConns = fileConnections
	if db.files, err = pgxpool.NewWithConfig(ctx, config.Copy()); err != nil {
		return nil, err
	}
	config.MaxConns = 1
	if db.side, err = pgxpool.NewWithConfig(ctx, config.Copy()); err != nil {
		db.files.Close()
		return nil, err
	}
	if db.rounds, err = pgxpool.NewWithConfig(ctx, config); err != nil {
		db.files.Close()
		db.side.Close()
		return nil, err
	}
	return db, nil
}

func (db *database) close() {
	db.rounds.Close()
	db.side.Close()
	db.files.Close()
}

// unavailable turns a failure of the database into an error to pass on. The cause names hosts and
// users, which is not for clients.
func (db *database) unavailable(what string, cause error) error {
	if cause == nil {
		return nil
	}
	if db.logger == nil {
		if refusal, ok := errors.AsType[*pgconn.PgError](cause); ok && refusal.Code == undefinedTable {
			return errNoLog
		}
		return fault.Errorf(fault.Unavailable, "%s: %v", what, cause).
			WithHint("Check that PostgreSQL runs and that the URL is right, then try again.")
	}
	if now := time.Now().Unix(); db.reported.Swap(now) != now {
		db.logger.Warn(what, "cause", cause)
	}
	return fault.Errorf(fault.Unavailable, "%s", what).WithHint("Try again, here or at another server.")
}

const (
	noAnswer       = "the database is not available"
	undefinedTable = "42P01"
)

var errNoLog = fault.Errorf(fault.NoStore, "the database holds no log with this store's key").
	WithHint("Check the URL, and that keys/ is not from before a rotation. `irind import` moves a store in.")
