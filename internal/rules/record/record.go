// Package record defines the bodies of the records on irin's chain. Their JSON is the format:
// docs/format.md describes it, and what a release accepted must stay accepted.
package record

import (
	"crypto/ed25519"

	"github.com/irin/irin/chain"
)

// A Body is the content of one kind of record. The chain's own kinds are bodies too.
type Body interface {
	Kind() string
}

// A Step is all that a rule knows of a record besides its body.
type Step struct {
	Seq  int64
	At   int64
	Prev chain.Hash
	By   string // its [Author], as the chain holds it; empty if the record does not say
	// Excerpt is set when a receipt is replayed, which holds one directive's records and no others.
	Excerpt bool
	// New is set when the record is being written, not replayed. Refusals that were added after the
	// first release apply only then, because what a released version wrote must still verify.
	New bool
}

// Init is record 1. It is separate from the genesis record because every receipt includes that one, and
// should not reveal the tenant.
type Init struct {
	Tenant string `json:"tenant"` // for commands that name none
}

// Config changes a setting. An empty value restores its default.
type Config struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// A KeyRole is what an enrolled key may sign.
type KeyRole string

// The roles.
const (
	Signer KeyRole = "signer"
	Worker KeyRole = "worker"
)

// Enroll lets a key sign in a role, for the named tenants or, with none, for all.
type Enroll struct {
	Key     ed25519.PublicKey `json:"key"`
	Name    string            `json:"name"`
	Role    KeyRole           `json:"role"`
	Tenants []string          `json:"tenants,omitempty"`
}

// Revoke ends a key's enrolment for good.
type Revoke struct {
	KeyID  string `json:"kid"`
	Reason string `json:"reason,omitzero"`
}

// Assume is the first record that a new log key seals. From it on, a reader who trusts only the new key
// can verify the chain. It also bears the seal after a record that is too long for ssh-agent to sign.
type Assume struct{}

// Loss says that the operator went on with a chain that may lack acknowledged records.
type Loss struct {
	Cause string `json:"cause"`
	// HeadRecords is how many records had been acknowledged; 0 if the head was lost too, or is a backup's.
	HeadRecords int64 `json:"head_records"`
	// SetAside is the chain file as it was found, now in torn/; absent if none of it was dropped.
	SetAside *File `json:"set_aside,omitzero"`
}

// A File is bytes that are kept beside the chain under their hash.
type File struct {
	SHA256 chain.Hash `json:"sha256"`
	Size   int64      `json:"size"`
}

func (Init) Kind() string   { return "init" }
func (Config) Kind() string { return "config" }
func (Enroll) Kind() string { return "key.enroll" }
func (Revoke) Kind() string { return "key.revoke" }
func (Assume) Kind() string { return "key.assume" }
func (Loss) Kind() string   { return "loss" }
