package outbox

import (
	"math"
	"time"

	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/chaintime"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

const (
	// maxSkew is how far a signer's clock may be from the log's.
	maxSkew = 5 * time.Minute
	// maxEarlyStart is how far ahead the clock may have been when the log began, as it is when it is
	// set to a local time. Once that clock is put right, the store must still take work.
	maxEarlyStart = 24 * time.Hour
)

// checkDate refuses a directive that cannot have been signed when it says: its audience is the log's
// ID, which did not exist before the log began.
func checkDate(t table.Tables, d *record.Directive, now int64) error {
	signed, began := d.Order.CreatedAtMS, chaintime.Load(t).Began
	earliest := max(min(began, now), began-maxEarlyStart.Milliseconds())
	switch {
	case signed < earliest-maxSkew.Milliseconds():
		return fault.Errorf(fault.BadEnvelope, "the directive is dated %s, before this log began at %s",
			text.Time(signed), text.Time(began))
	case signed > now+maxSkew.Milliseconds():
		return fault.Errorf(fault.BadEnvelope, "the directive is dated %s, in the future: it is now %s",
			text.Time(signed), text.Time(now))
	}
	return nil
}

// outlived reports whether a record was written at or after the item's expiry. It then stays
// expired until it is extended, whatever the clock says.
func (it *Item) outlived(t table.Tables) bool { return chaintime.Passed(t, it.ExpirySeq, it.ExpiresAt) }

// sweepOutlived moves up to limit outlived items that a step back of the clock would show in the
// views as staged again. It reports whether that was all of them.
func sweepOutlived(t table.Tables, now int64, limit int) bool {
	unswept := chaintime.Load(t).Unswept
	if now >= unswept {
		return true
	}
	for _, tenant := range Tenants(t) {
		for _, topic := range topicLists("") {
			for _, key := range waitingList(tenant, topic).EndingBetween(t, now, unswept, math.MaxInt) {
				it := stored(t, key.DescAt(0))
				if !it.outlived(t) {
					continue
				}
				save(t, it, now)
				if limit--; limit == 0 {
					return false
				}
			}
		}
	}
	chaintime.Swept(t, now)
	return true
}
