package outbox

import (
	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/keys"
	"github.com/irin/irin/internal/rules/lineindex"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/settings"
	"github.com/irin/irin/internal/rules/table"
)

// CheckSignature refuses a statement whose key did not sign the message.
func CheckSignature(s *record.Statement, message []byte) error {
	if !sig.Verify(s.Key, message, s.Signature) {
		return fault.Errorf(fault.BadSignature, "the worker key %s did not sign this account", sig.KeyID(s.Key))
	}
	return nil
}

// ClaimLine returns the hash of an open run's claim. A writer has it only once the claim's commit is sealed. An audit
// would have it all the same, so a rule that went on without it would judge the record otherwise than the audit.
func (r *Run) ClaimLine(t table.Tables) (chain.Hash, error) {
	hash := lineindex.Find(t, r.ClaimSeq).Hash
	if hash == (chain.Hash{}) {
		return hash, fault.Errorf(fault.Conflict, "the run's claim has not been answered yet")
	}
	return hash, nil
}

// MayVouch refuses a statement that was not made for a run as the chain has it, by a worker key that is enrolled.
// claim is the hash of the run's claim line.
func (it *Item) MayVouch(t table.Tables, run *Run, claim chain.Hash, s *record.Statement) error {
	switch {
	case s.Log != settings.LogID(t):
		return fault.Errorf(fault.BadSignature, "the worker's signature was made for another log")
	case s.Claim != claim:
		return fault.Errorf(fault.BadSignature, "the worker's signature was made for another run")
	case s.Covered != run.Covered:
		return fault.Errorf(fault.BadSignature, "the worker's signature was made for another grant, check or list of calls")
	}
	return keys.Authorize(t, s.Key, record.Worker, it.Tenant)
}
