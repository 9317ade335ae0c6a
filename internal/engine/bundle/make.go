// Package bundle makes the folder that an auditor is handed, and reads one. Start with [Make] and [Open].
//
// A bundle is a public backup with checkpoints beside it. Whoever made it may be dishonest, so the reader
// trusts nothing in it, writes nothing to it, and opens only regular files that no link leads to.
package bundle

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/engine/backup"
	"github.com/irin/irin/internal/engine/cosigned"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/verify"
)

// NextCheckpoint is the file with the checkpoint that was signed for the bundle. It is of use only in the next audit.
const NextCheckpoint = "next.checkpoint"

// Checkpoints are those of a log at one moment.
type Checkpoints struct {
	Log      chain.Hash
	Fresh    verify.Checkpoint
	Cosigned []verify.Checkpoint // oldest first
}

// A Result says what a bundle holds.
type Result struct {
	Dir        string     `json:"dir"`
	LogID      chain.Hash `json:"log_id"`
	Records    int64      `json:"records"`
	Head       chain.Hash `json:"head"`
	ClosedLogs int        `json:"closed_logs,omitzero"`
	Checkpoint int64      `json:"checkpoint_records"`        // how many records the fresh checkpoint covers
	Cosigned   int64      `json:"cosigned_records,omitzero"` // and the newest cosigned one
	NewRecords int64      `json:"new_records"`
	NewFiles   int64      `json:"new_files"`
	NewBytes   int64      `json:"new_bytes"`
	Warnings   []string   `json:"warnings,omitempty"`
}

// Make makes or refreshes the bundle in dir. It takes the checkpoints first, since the chain only grows.
func Make(source backup.Source, dir string, options backup.Options, take func() (Checkpoints, error)) (*Result, error) {
	options.Public, options.OnlyLogKey = true, true
	for last := (chain.Hash{}); ; {
		taken, err := take()
		if err != nil {
			return nil, err
		}
		copied, err := backup.Run(source, dir, options)
		switch {
		case err != nil:
			return nil, err
		case copied.LogID != taken.Log && taken.Log != last:
			last = taken.Log
			continue // The log was succeeded meanwhile.
		case copied.LogID != taken.Log || copied.Records < taken.Fresh.Size:
			return nil, fault.Errorf(fault.Conflict, "the chain that was copied lacks records of the checkpoint that was just signed").
				WithHint("Run this again. If that does not help, `irin chain verify` audits the store.")
		}
		r := &Result{
			Dir: dir, LogID: copied.LogID, Records: copied.Records, Head: copied.Head, ClosedLogs: copied.ClosedLogs, Checkpoint: taken.Fresh.Size,
			NewRecords: copied.NewRecords, NewFiles: copied.NewFiles, NewBytes: copied.NewBytes, Warnings: copied.Warnings,
		}
		if n := len(taken.Cosigned); n > 0 {
			r.Cosigned = taken.Cosigned[n-1].Size
		}
		return r, taken.write(dir)
	}
}

func (c *Checkpoints) write(dir string) (err error) {
	if path := filepath.Join(dir, store.CosignedFile); len(c.Cosigned) > 0 {
		err = durable.WriteFile(path, cosigned.Join(c.Cosigned), 0o600)
	} else {
		err = durable.UnlessMissing(os.Remove(path))
	}
	return cmp.Or(err, durable.WriteFile(filepath.Join(dir, NextCheckpoint), c.Fresh.Note, 0o600))
}

// Around returns the bundle that path is, or is a chain or a closed log of, or else "". It keeps users from
// mistakes, and says nothing about what the bundle holds.
func Around(path string) string {
	if path == "" || path == "-" {
		return ""
	}
	dir, _ := filepath.Abs(path)
	if filepath.Base(dir) == chain.ChainFile && !made(dir) {
		dir = filepath.Dir(dir)
	}
	if archive := filepath.Dir(dir); filepath.Base(archive) == store.ArchiveDir && made(filepath.Dir(archive)) {
		return filepath.Dir(archive)
	}
	if made(dir) {
		return dir
	}
	return ""
}

// made reports whether [Make] made dir.
func made(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, NextCheckpoint))
	return err == nil && store.IsBackup(dir)
}
