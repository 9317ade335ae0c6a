package outbox

import (
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

func init() { kind.After("outbox", afterRevoke) }

// The views by which a revoked signer's directives are cancelled, however many there are.
const (
	bySigner      table.Name = "vs" // signer, seq, while it is staged or expired
	revokedCounts table.Name = "vn" // signer → how many those were when it was revoked
	toCancel      table.Name = "vu" // a revoked signer, until all of those are cancelled
)

// afterRevoke notes what a revocation leaves to be cancelled.
func afterRevoke(t table.Tables, _ record.Step, r *record.Revoke) error {
	var count int64
	for range t.Scan(bySigner.Key().Text(r.KeyID), nil) {
		count++
	}
	if count > 0 {
		table.SaveInt(t, revokedCounts.Key().Text(r.KeyID), count)
		t.Put(toCancel.Key().Text(r.KeyID), nil)
	}
	return nil
}

// WaitingAtRevocation returns how many directives were staged or expired when their signer was revoked.
func WaitingAtRevocation(t table.Tables, signer string) int64 {
	return table.LoadInt(t, revokedCounts.Key().Text(signer))
}

// Cancellations returns up to limit records that cancel what revoked signers have left. Expired
// directives get one too, since a step of the clock would stage them again.
func Cancellations(t table.Tables, now int64, limit int) (cancels []record.Body) {
	for _, mark := range table.First(t, toCancel.Key(), nil, limit) {
		left := table.First(t, bySigner.Key().Bytes(mark[len(toCancel):]), nil, limit-len(cancels))
		if len(left) == 0 {
			t.Delete(mark)
		}
		for _, key := range left {
			it := Load(t, key.IntAt(0), now)
			cancels = append(cancels, &record.Cancel{Ref: it.Ref(), Reason: "its signer was revoked"})
		}
		if len(cancels) == limit {
			break
		}
	}
	return cancels
}
