package store

import (
	"crypto"
	"errors"
	"slices"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/base/sshagent"
	"github.com/irin/irin/internal/rules/record"
)

// A log key in ssh-agent signs under the lock. If every writer in turn waited there for an agent that
// hangs, readers would wait for them all. So a job first sees the agent sign, with the lock released.

var errKeyInDoubt = errors.New("the log key's agent must be checked first")

// maxKeyChecks lets a job go ahead when each wait for the lock outlasts what its check has shown.
const maxKeyChecks = 2

// deferUnchecked sends back the jobs that need an agent which is in doubt, and returns the others.
func (r *round) deferUnchecked(jobs []*job) []*job {
	if !sshagent.InDoubt(r.logKey.Private) {
		return jobs
	}
	return slices.DeleteFunc(slices.Clone(jobs), func(j *job) bool {
		unchecked := (j.writes || j.signs) && j.keyChecks < maxKeyChecks
		if unchecked {
			j.err, j.key = errKeyInDoubt, r.logKey.Private
		}
		return unchecked
	})
}

// checkKey asks the agent once for all the jobs that are waiting to know.
func (s *Store) checkKey(key crypto.Signer) error {
	_, err, _ := s.keyChecks.Do(string(sig.Public(key)), func() (any, error) { return nil, sshagent.Check(key) })
	return err
}

// EndsTooLong reports whether a commit's last record is more than key signs. A [record.Assume] must then bear the seal.
func EndsTooLong(c *chain.Commit, key crypto.Signer) bool {
	entries := c.Entries()
	return len(entries[len(entries)-1].Line) > sshagent.MaxMessage && sshagent.Holds(key)
}

// endShort ends a commit with a small record, if it needs one.
func (r *round) endShort(tx *Tx) error {
	if !EndsTooLong(tx.commit, r.logKey.Private) {
		return nil
	}
	return tx.AddOwn(&record.Assume{})
}
