package client

import "github.com/irin/irin/chain"

// ReadChain reads a chain's bytes, for a backup. Unlike [ReadEvents] it also reads the store's closed logs.
var ReadChain = read[ChainRequest, ChainPart]("chain/read", Auditors, "Read the bytes of the chain, or of a closed log's")

// CopyMemory reads a remembered text as the store keeps it.
var CopyMemory = read[CopyMemoryRequest, MemoryFile]("librarian/copy", OperatorOnly, "Read the file of a remembered text, for a backup")

// MaxChainPart is the most bytes that one [ChainRequest] reads.
const MaxChainPart = 2 << 20

// ChainRequest names some bytes of a chain.
type ChainRequest struct {
	LogID  chain.Hash `json:"log_id,omitzero"` // by default, the current log
	Offset int64      `json:"offset"`
	Limit  int64      `json:"limit"`
}

// A ChainPart is as many of those bytes as the chain has. It may begin and end within a line.
type ChainPart struct {
	LogID    chain.Hash `json:"log_id"`
	Size     int64      `json:"size"`              // of the whole chain, which ends with a commit
	Archived bool       `json:"archived,omitzero"` // the log is not the current one
	Data     []byte     `json:"data"`
}

// CopyMemoryRequest names a text by the hash that its record has.
type CopyMemoryRequest struct {
	SHA256 chain.Hash `json:"sha256"`
}

// A MemoryFile is a remembered text as the store keeps it, after a random line.
type MemoryFile struct {
	Data []byte `json:"data"`
}
