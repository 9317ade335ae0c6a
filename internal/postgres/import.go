package postgres

import (
	"bufio"
	"context"
	_ "embed" // for the schema
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/jackc/pgx/v5"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/audit"
	"github.com/irin/irin/internal/record"
	"github.com/irin/irin/internal/rules"
	"github.com/irin/irin/internal/store"
)

//go:embed schema.sql
var schema string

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

	// What the database has of the chain, and what the rest needs.
	common chain.Tip
	needs  store.Needs
}

// Import audits the store in dir, adds to the database what it lacks of it, and makes the store a
// mirror. It can be repeated, and so also refills a database that was restored from an old backup.
func Import(ctx context.Context, url, dir string) (_ Imported, err error) {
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
		return Imported{}, api.Errorf(api.Conflict, "keys/log.pub is not the log key in force").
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
	return api.Errorf(api.Conflict, "%s was written to during the import", what).
		WithHint("Stop whatever writes to it, and import again.")
}

func (im *importer) run(ctx context.Context) error {
	if err := transact(ctx, im.rounds, func(tx pgx.Tx) error { return createTables(ctx, tx) }); err != nil {
		return im.unavailable("the tables could not be made", err)
	}
	var found store.News
	if err := scanEnd(im.rounds.QueryRow(ctx, selectEnd, im.log[:], 0), &found); err != nil {
		return im.unavailable(noAnswer, err)
	}
	if err := im.survey(found.Records); err != nil {
		return err
	}
	if err := scanEnd(im.rounds.QueryRow(ctx, selectEnd, im.log[:], im.common.Records), &found); err != nil {
		return im.unavailable(noAnswer, err)
	}
	if err := found.CheckMirror(im.common); err != nil {
		return err
	}
	if im.common.Records == im.tip.Records {
		return store.MarkMirror(im.dir)
	}
	if err := im.copyFiles(); err != nil {
		return err
	}
	// All lines are one transaction, so that no server can build on a part of them.
	var refusal error
	err := transact(ctx, im.rounds, func(tx pgx.Tx) error {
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

func createTables(ctx context.Context, tx pgx.Tx) error {
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext('irin schema'))`); err != nil {
		return err
	}
	var made bool
	const exists = `SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = 'irin' AND tablename = 'records')`
	err := tx.QueryRow(ctx, exists).Scan(&made)
	if err == nil && !made {
		_, err = tx.Exec(ctx, schema)
	}
	return err
}

// survey finds where a database with so many records ends in the chain, and what the rest needs.
func (im *importer) survey(records int64) error {
	memories := map[int64]chain.Hash{}
	fold := chain.Fold[record.Body]{Quick: true, Decode: rules.Decode, Apply: func(e *chain.Entry, body record.Body) error {
		if remember, ok := body.(*record.Remember); ok {
			memories[e.Seq] = remember.SHA256
		}
		if e.Seq < records {
			im.common = e.Tip()
		} else {
			im.needs.Note(body, func(request int64) chain.Hash { return memories[request] })
		}
		return nil
	}}
	_, err := fold.Read(io.NewSectionReader(im.chain, 0, im.tip.Size))
	return err
}

func (im *importer) copyFiles() (err error) {
	for _, file := range im.needs.Evidence {
		if err := im.copyFile(store.Evidence, file.SHA256); err != nil {
			return err
		}
	}
	for hash, kept := range im.needs.Memories {
		if kept {
			err = im.copyFile(store.Memory, hash)
		} else {
			err = im.DeleteFile(store.Memory, hash)
		}
		// No audit vouches for these texts, and a store restored from its chain and evidence has none.
		if err != nil && !api.Is(err, api.BadEvidence) {
			return err
		}
	}
	return nil
}

func (im *importer) copyFile(shelf store.Shelf, hash chain.Hash) error {
	content, err := shelf.In(im.dir).OpenHash(hash)
	if err != nil {
		return err
	}
	defer content.Close()
	return im.PutFile(shelf, hash, content)
}

// copyLines adds the lines that the database lacks, unless its log has moved since the survey.
func (im *importer) copyLines(ctx context.Context, tx pgx.Tx) (moved bool, err error) {
	// This locks the log's row, as any writer does.
	const upsert = `INSERT INTO irin.logs (log, key) VALUES ($1, $2) ON CONFLICT (log) DO UPDATE SET key = excluded.key`
	if _, err := tx.Exec(ctx, upsert, im.log[:], im.key); err != nil {
		return false, err
	}
	var end store.News
	if err := scanEnd(tx.QueryRow(ctx, selectEnd, im.log[:], 0), &end); err != nil || end.Records != im.common.Records {
		return true, err
	}
	lines := bufio.NewScanner(io.NewSectionReader(im.chain, im.common.Size, im.tip.Size-im.common.Size))
	lines.Buffer(nil, chain.MaxLine+1)
	seq := im.common.Records - 1
	rows := pgx.CopyFromFunc(func() ([]any, error) {
		if !lines.Scan() {
			return nil, lines.Err()
		}
		seq++
		return []any{im.log[:], seq, lines.Bytes()}, nil
	})
	_, err = tx.CopyFrom(ctx, pgx.Identifier{"irin", "records"}, []string{"log", "seq", "line"}, rows)
	return false, err
}
