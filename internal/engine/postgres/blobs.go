package postgres

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/jackc/pgx/v5"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/engine/blob"
)

const (
	partSize = 1 << 20
	oneFile  = ` FROM irin.files WHERE log = $1 AND shelf = $2 AND sha256 = $3`
	hasFile  = `SELECT EXISTS (SELECT` + oneFile + `)`

	insertPart = `INSERT INTO irin.files (log, shelf, sha256, part, data) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`
)

// PutBlob implements [mirror.Shared]. All parts are one transaction, so any part shows a whole file.
func (db *database) PutBlob(kind blob.Kind, hash chain.Hash, content io.Reader) error {
	ctx, cancel := context.WithTimeout(context.Background(), fileTimeout)
	defer cancel()
	// Where there are standbys, a file that is there may not have reached them. It then needs only the commit.
	var settled bool
	if err := db.files.QueryRow(ctx, hasFile+` AND NOT EXISTS (SELECT`+oneMark+`) AND NOT `+hasStandbys, db.log[:], kind, hash[:]).Scan(&settled); err != nil || settled {
		return db.unavailable(noAnswer, err)
	}
	return db.unavailable("the file could not be stored in the database", transact(ctx, db.files, func(tx *pgx.Conn) error {
		if _, err := tx.Exec(ctx, `DELETE`+oneMark, db.log[:], kind, hash[:]); err != nil {
			return err
		}
		var present bool
		if err := tx.QueryRow(ctx, hasFile, db.log[:], kind, hash[:]).Scan(&present); err != nil || present {
			return err
		}
		for part := 0; ; part++ {
			data, err := io.ReadAll(io.LimitReader(content, partSize))
			if err != nil {
				return err
			}
			_, err = tx.Exec(ctx, insertPart, db.log[:], kind, hash[:], part, data)
			if err != nil || len(data) < partSize {
				return err
			}
		}
	}))
}

// GetBlob implements [mirror.Shared].
func (db *database) GetBlob(kind blob.Kind, hash chain.Hash, use func(io.Reader) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), fileTimeout)
	defer cancel()
	rows, _ := db.files.Query(ctx, `SELECT data`+oneFile+` ORDER BY part`, db.log[:], kind, hash[:]) // rows has the error too
	defer rows.Close()
	content := &parts{db: db, rows: rows}
	if err := content.advance(); errors.Is(err, io.EOF) {
		return fs.ErrNotExist
	} else if err != nil {
		return err
	}
	return use(content)
}

// parts reads a file's rows as one stream.
type parts struct {
	db   *database
	rows pgx.Rows
	left []byte
}

func (p *parts) advance() error {
	if p.rows.Next() {
		return p.rows.Scan(&p.left)
	}
	if err := p.rows.Err(); err != nil {
		return p.db.unavailable(noAnswer, err)
	}
	return io.EOF
}

func (p *parts) Read(buffer []byte) (int, error) {
	for len(p.left) == 0 {
		if err := p.advance(); err != nil {
			return 0, err
		}
	}
	n := copy(buffer, p.left)
	p.left = p.left[n:]
	return n, nil
}

// queueDeletes adds the statements that delete blobs, with any marks that a collection gave them.
func (db *database) queueDeletes(batch *pgx.Batch, blobs map[blob.Kind][]chain.Hash) {
	for kind, hashes := range blobs {
		for _, hash := range hashes {
			batch.Queue(`DELETE`+oneMark, db.log[:], kind, hash[:])
			batch.Queue(`DELETE`+oneFile, db.log[:], kind, hash[:])
		}
	}
}
