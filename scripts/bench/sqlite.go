package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// The index holds only the rows that can be claimed, in the order of claiming: the least that
// sqlite3 can be asked to keep up.
const sqliteSchema = `
PRAGMA journal_mode=WAL;
CREATE TABLE outbox (
	seq INTEGER PRIMARY KEY, tenant TEXT NOT NULL, topic TEXT NOT NULL, status TEXT NOT NULL,
	priority INTEGER NOT NULL DEFAULT 0, attempts INTEGER NOT NULL DEFAULT 0,
	handle TEXT, lease_until INTEGER, payload TEXT NOT NULL);
CREATE INDEX ready ON outbox (tenant, topic, priority DESC, seq) WHERE status = 'staged';`

const sqliteClaim = `
PRAGMA synchronous=FULL;
UPDATE outbox SET status = 'claimed', attempts = attempts + 1, handle = hex(randomblob(32)), lease_until = unixepoch() + 300
WHERE seq = (SELECT seq FROM outbox WHERE status = 'staged' AND tenant = '%s' AND topic = '%s' ORDER BY priority DESC, seq LIMIT 1)
RETURNING seq, handle, payload;`

// A sqliteOutbox is the same rows as the large store's, in a table.
type sqliteOutbox struct {
	*bench
	dir     string
	payload string
}

func (b *bench) sqliteOutbox(rows int, payload []byte) (*sqliteOutbox, error) {
	if err := need("sqlite3"); err != nil {
		return nil, err
	}
	q := &sqliteOutbox{bench: b, payload: string(payload)}
	dir, err := b.keep(fmt.Sprint("sqlite-", rows), func(dir string) error {
		if err := os.Mkdir(dir, 0o700); err != nil {
			return err
		}
		q.dir = dir
		statements := []string{sqliteSchema}
		for _, tenant := range tenants {
			statements = append(statements, q.insertion(rows/len(tenants), tenant, "default", "acked"))
		}
		_, err := execute(q.sql(strings.Join(statements, "\n")))
		return err
	})
	q.dir = dir
	return q, err
}

func (q *sqliteOutbox) sql(statements string) *exec.Cmd {
	// The busy timeout is as long as irin waits for its lock.
	return q.command("sqlite3", "-bail", "-cmd", ".timeout 30000", filepath.Join(q.dir, "outbox.db"), statements)
}

func (q *sqliteOutbox) insertion(n int, tenant, topic, status string) string {
	return fmt.Sprintf("INSERT INTO outbox (tenant, topic, status, payload) SELECT '%s', '%s', '%s', '%s' FROM generate_series(1, %d);",
		tenant, topic, status, strings.ReplaceAll(q.payload, "'", "''"), n)
}

// claims stages n rows, and returns the side that claims one.
func (q *sqliteOutbox) claims(n int) (side, error) {
	topic := unique()
	_, err := execute(q.sql(q.insertion(n, tenants[0], topic, "staged")))
	return func() (time.Duration, error) { return claimOne(q.sql(fmt.Sprintf(sqliteClaim, tenants[0], topic))) }, err
}
