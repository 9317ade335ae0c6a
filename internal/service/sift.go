package service

import (
	"context"
	"time"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/evidence"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
)

// A siftStep makes a page of a query's answer. If it stops short, rest is where the next one begins.
type siftStep func(*store.Tx, outbox.Chain) (rest int64, err error)

// sifting is [Local.listing] for a query, whose tenant it fills in. Reports that are files may be large, so they are
// not read under the lock: a step takes them not to match, and is made again if one then does.
func (l *Local) sifting(ctx context.Context, scope client.Scope, p client.Page, q *outbox.Query, step siftStep) error {
	searched := map[record.File]bool{}
	for again := true; again; {
		read := &siftedChain{searched: searched}
		if err := l.siftOnce(ctx, scope, p, q, read, step); err != nil || l.store.ChainOnly() {
			return err
		}
		again = false
		for _, report := range read.unsearched {
			found, err := l.searchReport(ctx, report, q.Text)
			if err != nil {
				return err
			}
			searched[report], again = found, again || found
		}
	}
	return nil
}

// siftOnce makes one step. The queries that may pass over many entries take turns, so that however many there are,
// a server's round of requests waits for only one step of one.
func (l *Local) siftOnce(ctx context.Context, scope client.Scope, p client.Page, q *outbox.Query, read *siftedChain, step siftStep) error {
	if q.Sifts() {
		select {
		case l.siftTurn <- struct{}{}:
			defer func() { <-l.siftTurn }()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	var rest int64
	err := l.listing(scope, p, func(tx *store.Tx, tenant string) (err error) {
		q.Tenant, read.Tx, read.unsearched = tenant, tx, nil
		rest, err = step(tx, read)
		return err
	})
	if rest != 0 && !l.store.ChainOnly() {
		time.Sleep(store.RoundPause)
	}
	return err
}

// searchReport fails for a file that is missing or damaged, since a search that passed it over would claim too much.
func (l *Local) searchReport(ctx context.Context, report record.File, text string) (bool, error) {
	if ctx.Err() != nil {
		return false, context.Cause(ctx)
	}
	file, err := l.openEvidence(report)
	if fault.Is(err, fault.Dropped) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer file.Close()
	return outbox.HasText(file, text)
}

// A siftedChain implements [outbox.Chain] for one step.
type siftedChain struct {
	*store.Tx
	searched   map[record.File]bool // whether each has the text
	unsearched []record.File
}

func (c *siftedChain) Records() int64 { return c.Tip().Records }

func (c *siftedChain) TimeOf(seq int64) (int64, error) {
	r, err := chain.ParseFrame(c.Line(seq))
	return r.At, err
}

func (c *siftedChain) HasText(report record.File) bool {
	if evidence.DropOf(c.Tx, report.SHA256) != nil {
		return false
	}
	found, known := c.searched[report]
	if !known {
		c.unsearched = append(c.unsearched, report)
	}
	return found
}
