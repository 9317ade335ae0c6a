package client

import "github.com/irin/irin/chain"

// ReadClosed lets an auditor read the end of a log that was closed since it last asked.
var ReadClosed = read[ClosedRequest, ClosedPart]("chain/closed", Auditors, "Read the chain of a closed log in the store's archive")

// ClosedRequest names a closed log, and a place in its chain file.
type ClosedRequest struct {
	LogID  chain.Hash `json:"log_id"`
	Offset int64      `json:"offset"`
}

// A ClosedPart is a run of a closed log's chain file. It may stop inside a line, and is empty only at the end.
type ClosedPart struct {
	Data []byte `json:"data"`
}
