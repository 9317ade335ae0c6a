package postgres

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/irin/irin/chain"
)

// PostgreSQL commits locally and then waits for its synchronous standbys. If that wait is cancelled,
// the session is ended or the primary restarts, the commit shows although no standby may have it. So
// to see a row proves nothing. What does is a later commit whose wait ran to its end, since standbys
// receive the write-ahead log in order.

const (
	// Every transaction that writes begins with these two statements, whatever the defaults are.
	// Each later statement must see what was committed while an earlier one waited for a lock.
	begin = `BEGIN ISOLATION LEVEL READ COMMITTED`
	// Only remote_apply is stronger than on. A warning is the only sign of a wait that was cancelled.
	settings = `SELECT set_config('idle_in_transaction_session_timeout', ` + stallLimit + `, true),
		set_config('client_min_messages', 'warning', true),
		set_config('synchronous_commit',
			CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, true)`

	hasStandbys = `current_setting('synchronous_standby_names') <> ''`

	// A commit waits only if its transaction wrote to the write-ahead log. This writes there and to no
	// table, takes no lock, and is open to every role.
	forceWait = `SELECT pg_logical_emit_message(true, 'irin', '') WHERE ` + hasStandbys

	selectLine = `SELECT EXISTS (SELECT FROM irin.records WHERE log = $1 AND seq = $2 AND sha256(line) = $3)`

	// confirmTimeout is short because requests queue behind the wait, and can be repeated.
	confirmTimeout = 5 * time.Second

	warningKey = "warning"
)

// noteWarning keeps a warning for [commit]. Its text depends on the server's language, so any counts.
func noteWarning(conn *pgconn.PgConn, notice *pgconn.Notice) {
	if notice.SeverityUnlocalized == "WARNING" {
		conn.CustomData()[warningKey] = notice.Message
	}
}

// commit sends a transaction's last statements and commits it. It succeeds only if the synchronous
// standbys, where there are any, have confirmed the commit.
func commit(ctx context.Context, conn *pgx.Conn, last *pgx.Batch) error {
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	notes := conn.PgConn().CustomData()
	delete(notes, warningKey)
	last.Queue(`COMMIT`)
	err := conn.SendBatch(ctx, last).Close()
	if warning, warned := notes[warningKey]; warned {
		return fmt.Errorf("PostgreSQL warned at the commit: %v", warning)
	}
	if pgconn.Timeout(err) {
		return fmt.Errorf("the commit got no answer, as when a synchronous standby is away: %w", err)
	}
	return err
}

// transact runs f in a transaction. When it succeeds, all that f wrote or saw is durable and replicated.
func transact(ctx context.Context, pool *pgxpool.Pool, f func(*pgx.Conn) error) error {
	conn, err := pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer release(conn)
	if _, err := conn.Exec(ctx, begin+";"+settings); err != nil {
		return err
	}
	if err := f(conn.Conn()); err != nil {
		return err
	}
	var last pgx.Batch
	last.Queue(forceWait)
	return commit(ctx, conn.Conn(), &last)
}

// release rolls back any open transaction, and returns the connection to its pool.
func release(conn *pgxpool.Conn) {
	const idle = 'I'
	if conn.Conn().PgConn().TxStatus() != idle {
		ctx, cancel := context.WithTimeout(context.Background(), connectTimeout)
		defer cancel()
		_, _ = conn.Exec(ctx, `ROLLBACK`) // if it fails, the pool closes the connection, to the same effect
	}
	conn.Release()
}

// confirm returns once the synchronous standbys have the log up to the given line.
func (db *database) confirm(ctx context.Context, seq int64, line chain.Hash) error {
	ctx, cancel := context.WithTimeout(ctx, confirmTimeout)
	defer cancel()
	return db.unavailable("the database has not confirmed that its standby has the latest records",
		transact(ctx, db.side, func(conn *pgx.Conn) error {
			// After a failover, this connection may lead to another primary than the one that showed the line.
			var found bool
			if err := conn.QueryRow(ctx, selectLine, db.log[:], seq, line[:]).Scan(&found); err != nil || found {
				return err
			}
			return errors.New("a line that the database showed is no longer there")
		}))
}

// An announcement is the name of the server that has committed. Where there are synchronous standbys,
// it is sent once they have confirmed, and adds the hash of the last line, which saves the other
// servers from having that confirmed again. Announcements only save time, so none has to arrive.
const (
	notify = `SELECT pg_notify($1, $2)`

	// announceWait allows for an announcement that is on its way when the next writer gets the lock.
	announceWait = 20 * time.Millisecond
	// keptAnnouncements is how many hashes can wait for a round.
	keptAnnouncements = 256
)

// channel names where the log's commits are announced. A name has at most 63 bytes.
func (db *database) channel() string { return "irin_" + hex.EncodeToString(db.log[:16]) }

func (db *database) announceConfirmed(line chain.Hash) {
	ctx, cancel := context.WithTimeout(context.Background(), confirmTimeout)
	defer cancel()
	_, _ = db.side.Exec(ctx, notify, db.channel(), db.name+" "+line.String())
}

// heardConfirmed reports whether another server announces that the standbys have a line.
func (db *database) heardConfirmed(line chain.Hash) bool {
	for giveUp, want := time.After(announceWait), line.String(); ; {
		select {
		case heard := <-db.heard:
			if heard == want {
				return true
			}
		case <-giveUp:
			return false
		}
	}
}

// listen passes on other servers' announcements until its connection fails.
func (db *database) listen(ctx context.Context, announced chan<- struct{}) {
	conn, err := pgx.ConnectConfig(ctx, db.rounds.Config().ConnConfig)
	if err != nil {
		return
	}
	defer func() { _ = conn.Close(ctx) }()
	if _, err := conn.Exec(ctx, `LISTEN `+db.channel()); err != nil {
		return
	}
	for {
		heard, err := conn.WaitForNotification(ctx)
		if err != nil {
			return
		}
		name, line, confirmed := strings.Cut(heard.Payload, " ")
		if name == db.name {
			continue
		}
		if confirmed {
			offer(db.heard, line)
		}
		offer(announced, struct{}{})
	}
}

// offer sends a value unless the channel is full.
func offer[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}
