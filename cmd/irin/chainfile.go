package main

import (
	"crypto/ed25519"
	"os"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/engine/audit"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
)

// openChain audits a bare chain file, and returns it as a store to read.
func (s *session) openChain(path string) (*store.Store, error) {
	key, err := s.logKey()
	if err != nil {
		return nil, err
	}
	snapshot, err := openChainFile(path)
	if err != nil {
		return nil, err
	}
	check := audit.Audit{Key: key, Tables: index.Scratch(true), Progress: progress("verifying")}
	report, err := check.Chain(snapshot, snapshot.Size())
	if err != nil {
		return nil, distrust(err)
	}
	for _, warning := range warnings(report) {
		s.Notef("%s", warning)
	}
	return store.Freeze(snapshot, check.Tables, report.Tip, s.options())
}

// logKey returns the one key that a chain from elsewhere is to be held against.
func (s *session) logKey() (ed25519.PublicKey, error) {
	keys, err := s.TrustedKeys()
	if err != nil {
		return nil, err
	}
	if len(keys) != 1 {
		return nil, fault.Errorf(fault.Usage, "this needs one --key: a log key that sealed the chain").
			WithHint("It is the store's keys/log.pub. Get it from the owner, not from the chain, which anyone can seal anew.")
	}
	return keys[0], nil
}

func openChainFile(path string) (*chain.Snapshot, error) {
	if info, err := os.Stat(path); path == "-" || err == nil && !info.Mode().IsRegular() {
		return nil, fault.Errorf(fault.Usage, "%s is not a regular file", path).
			WithHint("--chain takes a chain file, and --dir a store.")
	}
	return chain.OpenSnapshot(path, nil)
}

// distrust gives a bad chain from elsewhere its remedy, which is not that of a store.
func distrust(err error) error {
	if !fault.Is(err, fault.BadChain) {
		return err
	}
	return fault.Classify(err).WithHint("Rely on nothing in it. Check the key, and get a byte-for-byte copy from its owner.")
}
