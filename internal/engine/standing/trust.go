package standing

import (
	"crypto/ed25519"

	"github.com/irin/irin/verify"
)

// trusts reports whether a seal by this key vouches for a log.
func (r *round) trusts(origin string, key ed25519.PublicKey) bool {
	if r.key != nil {
		return r.key.Equal(key)
	}
	return r.options.Policy.CheckLog(origin, key) == nil
}

// vouch keeps the logs so far for good, once their links lead to one that the trusted key sealed.
func (r *round) vouch(report *verify.Report) error {
	if !r.memory.Unvouched || !r.sealed || report == nil || report.Predecessor == nil || report.Predecessor.Report == nil {
		return nil
	}
	r.memory.Unvouched = false
	return r.save()
}
