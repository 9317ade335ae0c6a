package outbox

import (
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

// The views by which a revoked signer's directives are cancelled, however many there are.
const (
	signed    table.Name = "vs" // signer, seq, while it is staged or expired
	stranded  table.Name = "vn" // signer → how many those were when it was revoked
	unsettled table.Name = "vu" // signer, from then until none is left
)

// AfterRevoke notes what a revocation leaves to be cancelled.
func AfterRevoke(t table.Tables, _ record.Step, r *record.Revoke) error {
	var count int64
	for range t.Scan(signed.Key().Text(r.KeyID), nil) {
		count++
	}
	if count > 0 {
		table.SaveInt(t, stranded.Key().Text(r.KeyID), count)
		t.Put(unsettled.Key().Text(r.KeyID), nil)
	}
	return nil
}

// WaitingAtRevocation returns how many directives were staged or expired when their signer was revoked.
func WaitingAtRevocation(t table.Tables, signer string) int64 {
	return table.LoadInt(t, stranded.Key().Text(signer))
}

// Cancellations returns up to limit records that cancel what revoked signers have left. Expired
// directives get one too, since a step of the clock would stage them again.
func Cancellations(t table.Tables, now int64, limit int) (cancels []record.Body) {
	for _, mark := range table.First(t, unsettled.Key(), nil, limit) {
		left := table.First(t, signed.Key().Bytes(mark[len(unsettled):]), nil, limit-len(cancels))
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
