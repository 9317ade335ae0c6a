package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/engine/blob"
	"github.com/irin/irin/internal/rules/record"
)

// A file's rows do not say how old it is. So a collection marks a file that no record names, with a row that
// holds the time, and a later one deletes it. Storing or checking the file takes the mark away. Whoever
// deletes the mark has it locked, which keeps a collection and a writer apart.
const (
	markShelf  = `'unnamed ' || $2::text`
	oneMark    = ` FROM irin.files WHERE log = $1 AND shelf = ` + markShelf + ` AND sha256 = $3`
	nowAsBytes = `int8send(floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint - $4::bigint)`
	oldMark    = oneMark + ` AND data < ` + nowAsBytes
	insertMark = `INSERT INTO irin.files VALUES ($1, ` + markShelf + `, $3, 0, ` + nowAsBytes + `) ON CONFLICT DO NOTHING`

	selectFiles = `SELECT sha256, sum(octet_length(data)) FROM irin.files WHERE log = $1 AND shelf = $2 AND sha256 > $3
		GROUP BY sha256 ORDER BY sha256 LIMIT $4`
)

// ListBlobs implements [mirror.Shared].
func (db *database) ListBlobs(kind blob.Kind, after []byte, limit int) ([]record.File, error) {
	ctx, cancel := context.WithTimeout(context.Background(), statementTimeout)
	defer cancel()
	rows, _ := db.files.Query(ctx, selectFiles, db.log[:], kind, append([]byte{}, after...), limit) // rows has the error too
	files, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (file record.File, err error) {
		var hash []byte
		err = row.Scan(&hash, &file.Size)
		copy(file.SHA256[:], hash)
		return file, err
	})
	return files, db.unavailable(noAnswer, err)
}

// CollectBlob implements [mirror.Shared].
func (db *database) CollectBlob(kind blob.Kind, hash chain.Hash, age time.Duration, dryRun bool) (deleted bool, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), statementTimeout)
	defer cancel()
	if dryRun {
		err := db.files.QueryRow(ctx, `SELECT EXISTS (SELECT`+oldMark+`)`, db.log[:], kind, hash[:], age.Milliseconds()).Scan(&deleted)
		return deleted, db.unavailable(noAnswer, err)
	}
	err = transact(ctx, db.files, func(tx *pgx.Conn) error {
		unmarked, err := tx.Exec(ctx, `DELETE`+oldMark, db.log[:], kind, hash[:], age.Milliseconds())
		if deleted = unmarked.RowsAffected() > 0; deleted {
			_, err = tx.Exec(ctx, `DELETE`+oneFile, db.log[:], kind, hash[:])
		} else if err == nil {
			_, err = tx.Exec(ctx, insertMark, db.log[:], kind, hash[:], 0)
		}
		return err
	})
	return deleted, db.unavailable(noAnswer, err)
}
