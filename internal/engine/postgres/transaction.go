package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/engine/blob"
	"github.com/irin/irin/internal/engine/mirror"
)

const (
	lockLog = `SELECT FROM irin.logs WHERE log = $1 FOR UPDATE`

	// now() would be the time before the wait for the lock.
	selectEnd = `SELECT floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint,
		coalesce((SELECT seq + 1 FROM irin.records WHERE log = $1 ORDER BY seq DESC LIMIT 1), 0),
		(SELECT sha256(line) FROM irin.records WHERE log = $1 AND seq = $2::bigint - 1), ` + hasStandbys

	// A page is at most 2,000 lines, and stops with the one that passes 4 MiB.
	selectPage = `SELECT seq, line FROM (
			SELECT seq, line, sum(octet_length(line)) OVER (ORDER BY seq ROWS UNBOUNDED PRECEDING) AS upto
			FROM irin.records WHERE log = $1 AND seq >= $2 ORDER BY seq LIMIT 2000
		) page WHERE upto - octet_length(line) < 4 << 20 ORDER BY seq`

	// Were the lock ever to fail, the primary key would still refuse a fork.
	insertLines = `INSERT INTO irin.records (log, seq, line)
		SELECT $1, $2::bigint + n - 1, line FROM unnest($3::bytea[]) WITH ORDINALITY AS new (line, n)`
)

// A transaction takes one round trip to begin, and a writer's one more to end. Where there are synchronous
// standbys, one that meets other servers' lines must also learn that those are confirmed.
type transaction struct {
	db    *database
	conn  *pgxpool.Conn // nil once it has ended
	state mirror.State

	next     int64      // the first record that is not yet read
	last     chain.Hash // of the line before it
	whole    int        // how much of state.Lines is whole commits
	standbys bool       // whether the database has synchronous ones
}

// Begin implements [mirror.Shared].
func (db *database) Begin(records int64, lock bool) (mirror.Transaction, error) {
	ctx, cancel := context.WithTimeout(context.Background(), statementTimeout)
	defer cancel()
	conn, err := db.rounds.Acquire(ctx)
	if err != nil {
		return nil, db.unavailable(noAnswer, err)
	}
	t := &transaction{db: db, conn: conn, next: records}
	if err := t.begin(ctx, lock); err != nil {
		t.End()
		return nil, db.unavailable(noAnswer, err)
	}
	if !lock {
		t.End()
	}
	// A database that lacks the mirror's last line has nothing to confirm, and is for the store to refuse.
	if t.standbys && t.last != db.confirmed && records <= t.state.Records && t.next > 0 {
		if !db.heardConfirmed(t.last) {
			if err := db.confirm(ctx, t.next-1, t.last); err != nil {
				t.End()
				return nil, err
			}
		}
		db.confirmed = t.last
	}
	return t, nil
}

func (t *transaction) begin(ctx context.Context, lock bool) error {
	log := t.db.log[:]
	var batch pgx.Batch
	if lock {
		defer t.db.evictStalled(ctx)()
		batch.Queue(begin)
		batch.Queue(settings)
		batch.Queue(lockLog, log)
	}
	batch.Queue(selectEnd, log, t.next).QueryRow(func(row pgx.Row) (err error) {
		t.standbys, err = scanEnd(row, &t.state)
		t.last = t.state.Last
		return err
	})
	batch.Queue(selectPage, log, t.next).Query(t.readPage)
	if err := t.conn.SendBatch(ctx, &batch).Close(); err != nil {
		return err
	}
	// One commit can be many pages.
	for from := int64(-1); t.whole == 0 && from < t.next && t.next < t.state.Records; {
		from = t.next
		rows, _ := t.conn.Query(ctx, selectPage, log, from) // rows has the error too
		if err := t.readPage(rows); err != nil {
			return err
		}
	}
	// Lines that no seal ever follows are left in, for the store to refuse.
	if t.whole > 0 {
		t.state.Lines = t.state.Lines[:t.whole]
	}
	return nil
}

func scanEnd(row pgx.Row, state *mirror.State) (standbys bool, err error) {
	var last []byte
	err = row.Scan(&state.Now, &state.Records, &last, &standbys)
	copy(state.Last[:], last)
	return standbys, err
}

func (t *transaction) readPage(rows pgx.Rows) error {
	var seq int64
	var line []byte
	_, err := pgx.ForEachRow(rows, []any{&seq, &line}, func() error {
		t.next, t.state.Lines = seq+1, append(append(t.state.Lines, line...), '\n')
		if r, err := chain.Parse(line); err != nil || r.Sig != nil {
			t.whole = len(t.state.Lines)
		}
		return nil
	})
	if line != nil {
		t.last = chain.Sum(line)
	}
	return err
}

func (t *transaction) State() *mirror.State { return &t.state }

func (t *transaction) Commit(entries []chain.Entry, givenUp map[blob.Kind][]chain.Hash) error {
	defer t.End()
	lines := make([][]byte, len(entries))
	for i := range entries {
		lines[i] = entries[i].Line
	}
	var batch pgx.Batch
	batch.Queue(insertLines, t.db.log[:], entries[0].Seq, lines)
	t.db.queueDeletes(&batch, givenUp)
	if !t.standbys {
		batch.Queue(notify, t.db.channel(), t.db.name)
	}
	if err := commit(context.Background(), t.conn.Conn(), &batch); err != nil {
		return t.db.unavailable("the database did not confirm the commit, which may or may not have been made", err)
	}
	t.db.confirmed = entries[len(entries)-1].Hash
	if t.standbys {
		go t.db.announceConfirmed(t.db.confirmed)
	}
	return nil
}

func (t *transaction) End() {
	if t.conn != nil {
		release(t.conn)
		t.conn = nil
	}
}
