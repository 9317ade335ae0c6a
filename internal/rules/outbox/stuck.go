package outbox

import (
	"time"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/rules/inbox"
	"github.com/irin/irin/internal/rules/keys"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

// A directive is stuck, and in the inbox, while it is returned, or is the expired head of a queue.

// watchExpiry has the head of a queue placed again when the clock passes its expiry, in either direction.
func (it *Item) watchExpiry(t table.Tables, f *placement, now int64) {
	if it.Queue == "" || !f.unblocked {
		return
	}
	switch {
	case it.everExpired(t):
		f.overdue = true
	case now >= it.ExpiresAt:
		f.overdue, f.valid.From = true, max(f.valid.From, it.ExpiresAt)
	case f.valid.Until == 0 || it.ExpiresAt < f.valid.Until:
		f.valid.Until = it.ExpiresAt
	}
}

// noteStuck opens or closes the directive's item as its placement changes. cause is the latest record that may
// have changed it.
func (it *Item) noteStuck(t table.Tables, from placement, cause, now int64) {
	to := &it.placed
	stuck := to.overdue || to.status == record.StatusReturned
	if from.stuck != 0 && stuck && from.status == to.status {
		to.stuck = from.stuck
		return
	}
	if from.stuck != 0 {
		inbox.Close(t, from.stuck)
	}
	if !stuck {
		return
	}
	item := inbox.Item{ID: cause, Seq: cause, At: now, Concern: record.ConcernReturned, Tenant: it.Tenant, Directive: it.Seq, Attempt: it.Run.Attempt}
	if it.Queue != "" {
		item.Concern = record.ConcernQueue
	}
	// A reader sees a lapse before any record notes it, and a replay sees only that record. Both must give one item.
	lapse := it.Status == record.StatusClaimed || it.Run.Lapsed && it.Run.EndSeq == cause
	switch {
	case to.overdue && lapse:
		item.ID, item.Seq, item.At = it.ExpirySeq, 0, max(it.ExpiresAt, it.Run.Lease.Until)
	case to.overdue && from.unblocked:
		item.ID, item.Seq, item.At = it.ExpirySeq, 0, it.ExpiresAt
	case to.overdue:
		item.ID = it.ExpirySeq
	case lapse:
		item.ID, item.Seq, item.At = it.Run.ClaimSeq, 0, it.Run.Lease.Until
	}
	to.stuck = item.ID
	inbox.Open(t, item)
}

// Revival returns an extension that puts a stuck directive back, with its first terms again for each
// limit that it has used up. It is zero if none can.
func (it *Item) Revival(t table.Tables, terms directive.Terms, now int64) (e record.Extension) {
	if keys.Revoked(t, it.Signer) {
		return e
	}
	if it.Run.Attempt >= it.MaxAttempts {
		e.Attempts = 1
	}
	if it.Used(now) >= it.Ceiling {
		e.CeilingMS = terms.CeilingMS
	}
	if it.Budget > 0 && (it.Spent() >= it.Budget || it.Run.Cause == record.Budget) {
		e.Budget = min(max(0, it.Spent()-it.Budget)+terms.Budget, canon.MaxInt-it.Budget)
	}
	// An extension must add something, and time to live is the one thing that is never at its limit.
	const soon = 10 * time.Minute
	if e == (record.Extension{}) || it.ExpiresAt < now+soon.Milliseconds() || it.everExpired(t) {
		e.TTLMS = (24 * time.Hour).Milliseconds()
	}
	return e
}
