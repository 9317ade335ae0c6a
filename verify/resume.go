package verify

import (
	"bytes"
	"crypto/ed25519"
	"io"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/rules/lineage"
	"github.com/irin/irin/internal/rules/table"
)

// A keptChain is a standing auditor's own copy of a chain, with the tables that its last audit left.
// [Chain] goes on from there. No other module can name the tables' type.
type keptChain interface {
	io.Seeker
	Tables() *index.Index
	// Holds reports whether the copy has the line that a head notes, in its place.
	Holds(chain.Head) bool
}

// A flush writes its keys in order and may be cut short. These two sort before and after all others, and
// both hold the progress, so they agree only if the tables between them are whole.
const (
	flushBegun table.Name = "\x01\x01"
	flushEnded table.Name = "\xfe\xfe"
)

// progressLayout must change with what an audit keeps, so that tables of another version are replayed anew.
const progressLayout = index.Layout + "/1"

// progress is all that an audit knows after some record, besides its tables.
type progress struct {
	Layout       string
	Tip, Sound   chain.Tip
	Report       Report
	LastAt       int64
	Tenant       string
	Follows      lineage.Predecessor
	FilesInDoubt bool

	LogKeys, Sealers, EarlierSealers []ed25519.PublicKey
}

func (a *audit) keepIn(kept keptChain) {
	if kept != nil {
		a.kept, a.history.whole, a.history.leaves = kept, true, &leaves{tables: kept.Tables()}
	}
}

// flush moves the tables' changes to disk, and with kept tables notes how far the audit has come.
func (a *audit) flush() error {
	if a.replay.Settle(); a.kept == nil {
		return a.tables.Flush()
	}
	data, err := json.Marshal(progress{
		progressLayout, a.tip, a.report.Tip, a.report, a.lastAt, a.tenant, a.follows, a.filesInDoubt,
		a.history.logKeys, a.sealers, a.earlierSealers,
	}, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	if a.before != nil && a.tip.Records <= lineage.FollowSeq+a.before.Carried {
		data = nil // What the predecessor demands is not kept, so an audit cannot go on in the midst of it.
	}
	if saved, _ := a.tables.Get(flushEnded.Key()); a.tables.Pending() == 0 && bytes.Equal(saved, data) {
		return nil
	}
	a.history.leaves.save()
	a.tables.Put(flushBegun.Key(), data)
	a.tables.Put(flushEnded.Key(), data)
	return a.tables.Flush()
}

// resume returns the audit that the kept tables were left by. If they cannot be used, it empties them and
// returns nil.
func resume(kept keptChain, key ed25519.PublicKey, options Options) (a *audit) {
	if kept == nil {
		return nil
	}
	err := index.Catch(func() error {
		p, ok := loadProgress(kept.Tables())
		// A head that the audited records do not reach gets its verdict from a replay.
		if head := options.Head; !ok || !kept.Holds(p.Tip.Head()) || head != nil && head.Records <= p.Tip.Records && !kept.Holds(*head) {
			return nil
		}
		a = newAudit(key, options, nil)
		a.keepIn(kept)
		return a.restore(p)
	})
	if err != nil || a == nil {
		kept.Tables().Reset()
		return nil
	}
	return a
}

func loadProgress(t table.Tables) (p progress, ok bool) {
	begun, _ := t.Get(flushBegun.Key())
	ended, _ := t.Get(flushEnded.Key())
	return p, bytes.Equal(begun, ended) && json.Unmarshal(ended, &p) == nil && p.Layout == progressLayout && len(p.Sealers) > 0
}

func (a *audit) restore(p progress) error {
	a.tables, a.tip, a.from, a.report = a.kept.Tables(), p.Tip, p.Tip.Records, p.Report
	a.lastAt, a.tenant, a.follows, a.filesInDoubt = p.LastAt, p.Tenant, p.Follows, p.FilesInDoubt
	a.history.logKeys, a.sealers, a.earlierSealers = p.LogKeys, p.Sealers, p.EarlierSealers
	a.report.Tip, a.report.Sealed, a.report.Sealer = p.Sound, a.isAmong(p.Sealers), p.Sealers[len(p.Sealers)-1]
	h := a.history
	for size := range h.roots {
		if size <= a.from {
			if err := h.leaves.rewind(size, h); err != nil {
				return err
			}
		}
	}
	if err := h.leaves.rewind(a.from, h); err != nil {
		return err
	}
	if a.timeline != nil {
		a.timeline.sealers = slices.Clone(p.Sealers)
		h.leaves.replayTimes(a.from, a.timeline)
	}
	_, err := a.kept.Seek(p.Tip.Size, io.SeekStart)
	return err
}
