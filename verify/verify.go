// Package verify checks what the owner of an irin log hands to an auditor. It needs no store and no
// private key, only a public log key, which must come from the owner and not from the chain.
//
//   - [ParseKey] reads that key.
//   - [Chain] audits a whole chain: its links, its seals, and that the rules allowed each record.
//   - [ParseCheckpoint] reads a signed summary of the chain. [Checkpoint.Verify] checks its signature,
//     and [Options] has an audit check that the chain still begins as the checkpoint says.
//   - [Options] also has it audit the closed logs that came before, and the links between them.
//   - [ReadPolicy] reads which witnesses must have cosigned a checkpoint, and [Policy.Check] checks one.
//   - [Receipt] checks what became of one directive, without the rest of the chain.
//
// Input that does not verify gives an [*Error]. Any other error, such as a failed read, says nothing
// about the input. No check shows that work was really done, so each result lists what it leaves open.
package verify

import (
	"crypto/ed25519"
	"fmt"

	"github.com/irin/irin/internal/base/keyfile"
	"github.com/irin/irin/internal/fault"
)

// A Code names a kind of failure. It is the stable string that the irin command prints.
type Code = fault.Code

// The codes of an [Error].
const (
	BadKey         = fault.BadKey         // it is not a usable Ed25519 public key
	BadChain       = fault.BadChain       // a line is damaged, is not sealed by the log key, or breaks a rule
	BadEvidence    = fault.BadEvidence    // a file that a record names is missing or changed
	BadLink        = fault.BadLink        // a log does not follow the predecessor that it is audited with
	BadReceipt     = fault.BadReceipt     // the receipt does not prove what it says
	BadCheckpoint  = fault.BadCheckpoint  // it is not a checkpoint
	TooLarge       = fault.TooLarge       // a file of checkpoints is over 16 MiB
	BadSignature   = fault.BadSignature   // the checkpoint was edited
	OtherLog       = fault.OtherLog       // the checkpoint is of another log
	ChainShorter   = fault.ChainShorter   // the chain has fewer records than its checkpoint
	ChainRewritten = fault.ChainRewritten // the chain has other records than its checkpoint
	BadPolicy      = fault.BadPolicy      // it is not a policy
	NoQuorum       = fault.NoQuorum       // too few of the policy's witnesses have cosigned
	NoProof        = fault.NoProof        // the receipt was not made for the checkpoint
)

// An Error says why something does not verify.
type Error struct {
	Code    Code
	Message string
	Line    int64 // the chain's first bad line, from 1; 0 if no one line is at fault
	// Losses are the recorded losses that could account for a failed checkpoint. They excuse
	// nothing, since whoever rewrites a chain can add one.
	Losses []Loss
	// Checkpoint is the one that the chain contradicts, with [ChainRewritten].
	Checkpoint *Checkpoint
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns the failure as a client.Error, so that one handler serves both packages.
func (e *Error) Unwrap() error { return &fault.Error{Code: e.Code, Message: e.Message} }

func errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// ParseKey reads a public key: PEM, as in a store's keys/log.pub, 32 bytes in base64, or a verifier
// key of golang.org/x/mod/sumdb/note.
func ParseKey(data []byte) (ed25519.PublicKey, error) {
	key, err := keyfile.DecodePublic(data)
	if err != nil {
		return nil, errorf(BadKey, "%v", err)
	}
	return key, nil
}
