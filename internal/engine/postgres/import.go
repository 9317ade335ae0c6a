package postgres

import (
	"bufio"
	"cmp"
	"context"
	_ "embed" // for the schema
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/jackc/pgx/v5"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/engine/audit"
	"github.com/irin/irin/internal/engine/blob"
	"github.com/irin/irin/internal/engine/mirror"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
)

//go:embed schema.sql
var schema string

// copySize is how many bytes of lines an import sends in one statement.
const copySize = 4 << 20

// Imported says what an import did.
type Imported struct {
	LogID   chain.Hash `json:"log_id"`
	Records int64      `json:"records"` // in the store
	Added   int64      `json:"added"`   // those that the database lacked
}

// An importer moves one audited store, whose lock it holds.
type importer struct {
	*database
	dir   string
	key   []byte
	chain *os.File
	tip   chain.Tip

	// What the database has of the chain, and the blobs that the rest refers to.
	common chain.Tip
	refs   blob.Refs
}

// Import audits the store in dir, adds to the database what it lacks of it, and makes the store a
// mirror. It can be repeated, and so also refills a database that was restored from an old backup.
func Import(ctx context.Context, url, dir string) (_ Imported, err error) {
	if store.IsBackup(dir) {
		return Imported{}, store.ErrBackup(dir)
	}
	db, err := connect(ctx, url)
	if err != nil {
		return Imported{}, err
	}
	defer db.close()
	var check audit.Audit
	report, err := check.Store(dir)
	if err != nil {
		return Imported{}, err
	}
	// Otherwise keys/log.pub would soon change, and no longer find the log.
	if !report.Tip.Key.Equal(check.Key) {
		return Imported{}, fault.Errorf(fault.Conflict, "keys/log.pub is not the log key in force").
			WithHint("Finish a rotation that was cut short with `irin key rotate`, or copy keys/ from where it was made.")
	}
	db.log = report.LogID

	lock, err := chain.Acquire(dir)
	if err != nil {
		return Imported{}, err
	}
	defer func() { err = errors.Join(err, lock.Release()) }()
	im := &importer{database: db, dir: dir, key: check.Key, tip: report.Tip}
	if im.chain, err = os.Open(filepath.Join(dir, chain.ChainFile)); err != nil {
		return Imported{}, err
	}
	defer im.chain.Close()
	if info, err := im.chain.Stat(); err != nil {
		return Imported{}, err
	} else if info.Size() != im.tip.Size {
		return Imported{}, errMoved("the store")
	}
	if err := im.run(ctx); err != nil {
		return Imported{}, err
	}
	return Imported{LogID: db.log, Records: im.tip.Records, Added: im.tip.Records - im.common.Records}, nil
}

func errMoved(what string) error {
	return fault.Errorf(fault.Conflict, "%s was written to during the import", what).
		WithHint("Stop whatever writes to it, and import again.")
}

func (im *importer) run(ctx context.Context) error {
	if err := transact(ctx, im.rounds, func(tx *pgx.Conn) error { return createTables(ctx, tx) }); err != nil {
		return im.unavailable("the database could not be made ready", err)
	}
	var found mirror.State
	if _, err := scanEnd(im.rounds.QueryRow(ctx, selectEnd, im.log[:], 0), &found); err != nil {
		return im.unavailable(noAnswer, err)
	}
	var err error
	if im.common, im.refs, err = blob.Survey(io.NewSectionReader(im.chain, 0, im.tip.Size), found.Records); err != nil {
		return err
	}
	if _, err := scanEnd(im.rounds.QueryRow(ctx, selectEnd, im.log[:], im.common.Records), &found); err != nil {
		return im.unavailable(noAnswer, err)
	}
	if err := found.CheckMirror(im.common); err != nil {
		return err
	}
	if im.common.Records == im.tip.Records {
		// They may be there from an import whose commit was never confirmed.
		if err := im.confirm(ctx, im.tip.Records-1, im.tip.Hash); err != nil {
			return err
		}
		return store.MarkMirror(im.dir)
	}
	if err := im.copyBlobs(); err != nil {
		return err
	}
	// All lines are one transaction, so that no server can build on a part of them.
	var refusal error
	err = transact(ctx, im.rounds, func(tx *pgx.Conn) error {
		if moved, err := im.copyLines(ctx, tx); err != nil {
			return err
		} else if moved {
			refusal = errMoved("the log in the database")
		} else {
			// The mark comes before the commit, so that no crash leaves two chains that both take writes.
			refusal = store.MarkMirror(im.dir)
		}
		return refusal
	})
	if refusal != nil {
		return refusal
	}
	return im.unavailable("the import did not finish", err)
}

func createTables(ctx context.Context, tx *pgx.Conn) error {
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext('irin schema'))`); err != nil {
		return err
	}
	var hasSchema, hasTables bool
	const exists = `SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'irin'),
		EXISTS (SELECT FROM pg_tables WHERE schemaname = 'irin' AND tablename = 'records')`
	if err := tx.QueryRow(ctx, exists).Scan(&hasSchema, &hasTables); err != nil || hasTables {
		return err
	}
	// Even with IF NOT EXISTS, this takes a right on the database that the schema's owner may lack.
	if !hasSchema {
		if _, err := tx.Exec(ctx, `CREATE SCHEMA irin`); err != nil {
			return err
		}
	}
	_, err := tx.Exec(ctx, schema)
	return err
}

func (im *importer) copyBlobs() error {
	for _, file := range im.refs.Kept() {
		if err := im.copyBlob(blob.Evidence, file.SHA256); err != nil {
			return err
		}
	}
	for hash, kept := range im.refs.Memories {
		if !kept {
			continue
		}
		// No audit vouches for these texts, and a store restored from its chain and evidence has none.
		if err := im.copyBlob(blob.Memory, hash); err != nil && !fault.Is(err, fault.BadEvidence) {
			return err
		}
	}
	return nil
}

func (im *importer) copyBlob(kind blob.Kind, hash chain.Hash) error {
	content, err := kind.In(im.dir).OpenHash(hash)
	if err != nil {
		return err
	}
	defer content.Close()
	return im.PutBlob(kind, hash, content)
}

// copyLines adds the lines that the database lacks, unless its log has moved since the survey.
func (im *importer) copyLines(ctx context.Context, tx *pgx.Conn) (moved bool, err error) {
	// This locks the log's row, as any writer does.
	const upsert = `INSERT INTO irin.logs (log, key) VALUES ($1, $2) ON CONFLICT (log) DO UPDATE SET key = excluded.key`
	stop := im.evictStalled(ctx)
	_, err = tx.Exec(ctx, upsert, im.log[:], im.key)
	if stop(); err != nil {
		return false, err
	}
	var end mirror.State
	if _, err := scanEnd(tx.QueryRow(ctx, selectEnd, im.log[:], 0), &end); err != nil || end.Records != im.common.Records {
		return true, err
	}
	lines := bufio.NewScanner(io.NewSectionReader(im.chain, im.common.Size, im.tip.Size-im.common.Size))
	lines.Buffer(nil, chain.MaxLine+1)
	// Each statement is brief, or a server that waits for the lock would take the import for stalled.
	for seq := im.common.Records; seq < im.tip.Records; {
		size := 0
		rows := pgx.CopyFromFunc(func() ([]any, error) {
			if seq == im.tip.Records || size >= copySize {
				return nil, nil
			}
			if !lines.Scan() {
				return nil, cmp.Or(lines.Err(), io.ErrUnexpectedEOF)
			}
			seq, size = seq+1, size+len(lines.Bytes())
			return []any{im.log[:], seq - 1, lines.Bytes()}, nil
		})
		if _, err := tx.CopyFrom(ctx, pgx.Identifier{"irin", "records"}, []string{"log", "seq", "line"}, rows); err != nil {
			return false, err
		}
	}
	// A database that was restored from a backup has the files that were given up since.
	var deletes pgx.Batch
	im.queueDeletes(&deletes, im.refs.GivenUp())
	return false, tx.SendBatch(ctx, &deletes).Close()
}
