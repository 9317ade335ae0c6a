package service

import (
	"reflect"
	"slices"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/rules/record"
)

// A lookahead is what one search has found for a row of equal claims in a batch, which take between them what one
// claim of their whole limit would. With a search for each, batches take 35% longer.
type lookahead struct {
	calls []*batchCall // that have yet to take their part
	seqs  []int64
	at    int64 // the next record's seq, if each claim so far has opened its runs
}

// lookAhead returns the directives that a claim should take. c is nil for one that came alone.
func (c *batchCall) lookAhead(tx *store.Tx, req client.ClaimRequest, search func(record.Filter, int) []int64) []int64 {
	if c == nil || req.Hand != record.Free { // A pool's claim takes a slot, which changes what the next may take.
		return search(req.Filter(), req.Limit)
	}
	a := &c.batch.ahead
	if len(a.calls) == 0 || a.calls[0] != c || a.at != tx.Next() {
		a.calls = c.batch.calls[slices.Index(c.batch.calls, c):]
		differs := func(other *batchCall) bool { return other.op != c.op || !reflect.DeepEqual(other.request, c.request) }
		if end := slices.IndexFunc(a.calls, differs); end >= 0 {
			a.calls = a.calls[:end]
		}
		a.seqs = search(req.Filter(), req.Limit*len(a.calls))
	}
	own := a.seqs[:min(req.Limit, len(a.seqs))]
	a.calls, a.seqs, a.at = a.calls[1:], a.seqs[len(own):], tx.Next()+int64(len(own))
	return own
}
