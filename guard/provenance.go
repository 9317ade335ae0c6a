package guard

// A Provenance says what is proven about whoever worked on a directive.
type Provenance string

// The degrees of provenance.
const (
	// Unavailable proves nothing about any worker.
	Unavailable Provenance = "unavailable"
	// OpaqueHandleOnly proves that whoever acted held the run's handle.
	OpaqueHandleOnly Provenance = "opaque_handle_only"
	// VerifiedExact proves also that an enrolled worker key signed this run's account.
	VerifiedExact Provenance = "verified_exact"
)

// Proof is what a verifier has itself checked about a directive's latest run. It is never taken
// from a worker's word.
type Proof struct {
	Claimed       bool // a run was opened, and its handle given out
	Abandoned     bool // its lease lapsed, so nobody showed that handle at its end
	OperatorAcked bool // the operator closed the directive in a worker's stead
	WorkerSigned  bool // an enrolled worker key signed the log, the claim and the account
}

// Provenance returns the most that p proves.
func (p Proof) Provenance() Provenance {
	switch {
	case !p.Claimed || p.Abandoned || p.OperatorAcked:
		return Unavailable
	case p.WorkerSigned:
		return VerifiedExact
	}
	return OpaqueHandleOnly
}

// Meaning says in plain words what the status proves.
func (p Provenance) Meaning() string {
	switch p {
	case VerifiedExact:
		return "an enrolled worker key signed this account, for this run"
	case OpaqueHandleOnly:
		return "whoever acted held the run's handle"
	default:
		return "nothing is proven about any worker"
	}
}
