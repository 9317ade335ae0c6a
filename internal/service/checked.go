package service

import (
	"encoding/binary"
	"sync"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/rules"
	"github.com/irin/irin/internal/rules/record"
)

// A checkedSet has the hashes of the latest directives that a server has checked for an append. A check depends on
// nothing but a body's bytes, so a claim that finds the same bytes on the chain need not repeat it under the lock.
// Without this, batches take 39% longer.
type checkedSet struct {
	mu    sync.Mutex
	slots []chain.Hash // each hash has one slot, and displaces what was there
}

const checkedSlots = 1 << 15 // 1 MiB

func slotOf(hash chain.Hash) int { return int(binary.BigEndian.Uint16(hash[:])) % checkedSlots }

func (s *checkedSet) add(body []byte) {
	hash := chain.Sum(body)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.slots == nil {
		s.slots = make([]chain.Hash, checkedSlots)
	}
	s.slots[slotOf(hash)] = hash
}

func (s *checkedSet) has(body []byte) bool {
	hash := chain.Sum(body)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.slots != nil && s.slots[slotOf(hash)] == hash
}

// checkedDirective returns the directive at seq if it passes its stateless check, whoever sealed it.
func (l *Local) checkedDirective(tx *store.Tx, seq int64) (*record.Directive, error) {
	if l.store.token != nil {
		if r, err := chain.ParseFrame(tx.Line(seq)); err == nil && l.checked.has(r.Body) {
			return readWith[*record.Directive](func(int64) (record.Body, error) { return rules.Decode(&r) }, seq)
		}
	}
	return readWith[*record.Directive](tx.CheckedBody, seq)
}
