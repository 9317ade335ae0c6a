package store

import (
	"sync"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/rules/lineindex"
)

func (r *round) write(tx *Tx, jobs []*job) (err error) {
	if tx.commit, err = r.log.Begin(tx.Now); err != nil {
		return err
	}
	all, err := tx.AddDue()
	if err != nil {
		return err
	}
	if !all {
		if err := r.commit(tx.commit); err != nil {
			return err
		}
		return errAgain
	}
	for _, j := range jobs {
		switch {
		case !j.writes:
		case tx.owing:
			j.err = errPostponed
		default:
			j.err = tx.Try(j.run)
		}
	}
	return r.commit(tx.commit)
}

// commit makes the records durable. Nothing after that may fail the round, or it would run twice.
func (r *round) commit(c *chain.Commit) error {
	if len(c.Entries()) == 0 {
		return nil
	}
	sealed, err := c.Seal(r.logKey.Private)
	if err != nil {
		return err
	}
	// If the commit is not made, the round fails, and its tables are dropped.
	r.note(c)
	if _, local := r.backend.(folder); local && len(c.Entries()) >= maxRoundRecords {
		err = r.appendAndIndex(c, sealed)
	} else {
		err = r.session.Commit(c, sealed)
	}
	if err != nil {
		return err
	}
	_ = r.logKey.FinishRotation() // if it fails, the next commit tries again
	r.watcher.wake()
	return nil
}

func (r *round) note(c *chain.Commit) {
	entries := c.Entries()
	for i := range entries {
		lineindex.Note(r.index, &entries[i])
	}
	r.advance(c.Tip())
}

// appendAndIndex readies the index on one core while another writes a large commit. The index is
// written only once the commit is flushed, so that it is never ahead of the chain.
func (r *round) appendAndIndex(c *chain.Commit, sealed []byte) error {
	appended := make(chan error, 1)
	go func() { appended <- r.session.Commit(c, sealed) }()
	wait := sync.OnceValue(func() error { return <-appended })
	r.markFlushed()
	err := index.Catch(func() error { return r.index.FlushAfter(wait) })
	if wait() == nil {
		r.settleFlush(err)
	}
	return wait()
}
