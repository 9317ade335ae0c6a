package client

// The operations with which cosignatures are collected, kept and handed out.
var (
	ProveConsistency = read[ConsistencyRequest, Consistency]("chain/consistency", Auditors, "Prove that the chain has only grown")
	ListCosigned     = read[Empty, List[Checkpoint]]("chain/cosigned/list", Auditors, "List the cosigned checkpoints that are kept, oldest first")
	KeepCosigned     = idempotent[KeepRequest, Checkpoint]("chain/cosigned/keep", OperatorOnly, "Keep a cosigned checkpoint")
)

// ConsistencyRequest asks for the proof that the chain's first To records begin with its first From.
type ConsistencyRequest struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
	// Origin, if set, is the log in which they count. If that has been succeeded, the request fails with [Conflict].
	Origin string `json:"origin,omitzero"`
}

// Consistency is an RFC 6962 consistency proof.
type Consistency struct {
	Proof []string `json:"proof"` // hashes in base64
}

// KeepRequest carries a checkpoint of this chain, with cosignatures. The store cannot judge those.
type KeepRequest struct {
	Note string `json:"note"`
}
