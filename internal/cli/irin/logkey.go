package irin

import (
	"crypto/ed25519"

	"github.com/irin/irin/internal/cli/backend"
	"github.com/irin/irin/internal/fault"
)

// auditKey is [session.logKey] for a command that also takes a policy.
func (s *session) auditKey() (ed25519.PublicKey, error) {
	key, err := s.logKey()
	return key, hintFor(err, fault.Usage, keyOrPolicyHint)
}

const (
	logKeyHint      = "It is the store's keys/log.pub. Get it from the owner, not from the chain, which anyone can seal anew."
	keyOrPolicyHint = logKeyHint + " A --policy with a `log` line does as well."
)

// logKey returns the one key that a chain from elsewhere is checked against.
func (s *session) logKey() (ed25519.PublicKey, error) {
	keys, err := backend.TrustedKeys()
	if err != nil {
		return nil, err
	}
	if len(keys) != 1 {
		return nil, fault.Errorf(fault.Usage, "this needs one --key: a log key that sealed the chain").WithHint(logKeyHint)
	}
	return keys[0], nil
}
