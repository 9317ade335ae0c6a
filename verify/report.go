package verify

import (
	"cmp"
	"crypto/ed25519"
	"fmt"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/rules/record"
)

// A Report is the result of an audit. Its JSON is that of `irin chain verify --json`.
type Report struct {
	OK      bool       `json:"ok"`
	Records int64      `json:"records"`       // up to the last sound commit
	Head    chain.Hash `json:"head"`          // the hash of that commit's last line
	Line    int64      `json:"line,omitzero"` // this and the next two repeat the audit's [Error]
	Error   Code       `json:"error,omitzero"`
	Message string     `json:"message,omitzero"`

	LogID      chain.Hash `json:"log_id,omitzero"`
	Origin     string     `json:"origin,omitzero"` // the log's name in checkpoints
	KeyID      string     `json:"kid,omitzero"`    // of the key that was trusted
	Test       bool       `json:"test,omitzero"`   // the log's clock and keys may be made up
	Quick      bool       `json:"quick,omitzero"`
	Directives int64      `json:"directives"`
	Torn       int64      `json:"torn,omitzero"` // unacknowledged writes that a crash left, and were set aside
	Losses     []Loss     `json:"losses,omitempty"`
	Drops      Drops      `json:"drops,omitzero"`
	StepsBack  StepsBack  `json:"clock_steps_back,omitzero"`
	Checked    []string   `json:"checked,omitempty"`
	NotChecked []string   `json:"not_checked,omitempty"`

	// AuditedBefore is how many of the records a standing auditor had checked in earlier runs.
	AuditedBefore int64 `json:"audited_before,omitzero"`
	// Unpinned is how many of a bundle's records come after the checkpoint that it offers for the next audit.
	Unpinned int64 `json:"unpinned,omitzero"`

	Closed      *Closed      `json:"closed,omitzero"`
	Predecessor *Predecessor `json:"predecessor,omitzero"`
	Witnessed   *Witnessed   `json:"witnessed,omitzero"` // with a policy

	Tip    chain.Tip         `json:"-"` // the last sound commit
	Sealed bool              `json:"-"` // the trusted key sealed that commit or an earlier one
	Sealer ed25519.PublicKey `json:"-"` // sealed that commit; it is not Tip.Key if the commit names a new key

	covered      int64 // by the longest of the auditor's own checkpoints
	filesChecked bool
}

// StepsBack sums up the records whose time is over a minute before that of the record before them.
type StepsBack struct {
	Count     int64 `json:"count"`
	LargestMS int64 `json:"largest_ms"`
	FirstLine int64 `json:"first_line"`
}

// ordinaryStepMS is the largest step back that is taken for a routine correction of the clock.
const ordinaryStepMS = 60_000

// A Loss is a place in the chain where the operator accepted that records may be missing.
type Loss struct {
	Line        int64  `json:"line"`
	AtMS        int64  `json:"at_ms"`
	Cause       string `json:"cause"`
	HeadRecords int64  `json:"head_records"`       // how many records had been acknowledged; 0 if unknown
	SetAside    *File  `json:"set_aside,omitzero"` // the damaged chain, if any of it was dropped
}

// note adds a record to the report.
func (a *audit) note(e *chain.Entry, body record.Body) {
	r := &a.report
	if step, back := a.lastAt-e.At, &r.StepsBack; step > ordinaryStepMS {
		back.Count, back.LargestMS, back.FirstLine = back.Count+1, max(back.LargestMS, step), cmp.Or(back.FirstLine, e.Seq+1)
	}
	a.lastAt = e.At
	r.Drops.note(e, body)
	if e.Sig != nil {
		if !e.Sealer.Equal(r.Sealer) {
			a.sealers = append(a.sealers, e.Sealer)
		}
		r.Sealed, r.Sealer = r.Sealed || a.key.Equal(e.Sealer), e.Sealer
	}
	switch body := body.(type) {
	case *chain.Genesis:
		r.LogID, r.Origin, r.Test = e.Hash, body.Origin, body.Test
	case *record.Loss:
		r.Losses = append(r.Losses, Loss{e.Seq + 1, e.At, body.Cause, body.HeadRecords, body.SetAside})
	}
	switch e.Kind { // a quick audit has no body for these
	case record.Directive{}.Kind():
		r.Directives++
	case chain.Torn{}.Kind():
		r.Torn++
	}
}

// noteScope says in the report what the audit did and did not check.
func (a *audit) noteScope() {
	add := func(checked bool, what string) {
		if checked {
			a.report.Checked = append(a.report.Checked, what)
		} else {
			a.report.NotChecked = append(a.report.NotChecked, what)
		}
	}
	add(true, "every link, and the last seal of each log key")
	add(!a.Quick, "canonical bytes and every seal")
	add(!a.Quick, "each directive's signature and fence")
	add(!a.Quick, "that the rules allowed each record")
	a.report.filesChecked = !a.Quick && a.CheckFile != nil
	if a.from == 0 || a.CheckFile == nil {
		add(a.report.filesChecked, "the evidence files")
	} else {
		add(true, "the evidence files of the new records")
		add(false, "the evidence files of the records that were audited before")
	}
	if drops := &a.report.Drops; drops.Count > drops.Restored {
		add(false, "what the dropped files held")
	}
	if a.Head != nil {
		add(true, "that the chain reaches the store's head")
	}
	a.report.noteLinks(add)
	a.report.Witnessed.noteScope(add)
	covered, witnessed := a.report.covered, a.report.Witnessed
	if covered > 0 {
		add(true, fmt.Sprintf("that the first %d records are as a checkpoint signed them", covered))
	}
	switch {
	// Unless the policy names the log, its owner could have shown the witnesses a rewrite under a new origin.
	case a.Policy.NamesLogs() && witnessed.Records > covered:
		add(false, fmt.Sprintf("whether records after the first %d were cut off or rewritten", witnessed.Records))
	case covered > 0:
		add(false, "whether records after that checkpoint were cut off or rewritten")
	case a.kept != nil:
		add(false, "whether it was rewritten before this auditor saw it, or others are shown another chain (that takes their checkpoints)")
	case a.Head != nil:
		add(false, "whether the whole store was rolled back, or rewritten with its own key (that takes a checkpoint kept elsewhere)")
	default:
		add(false, "whether the end was cut off, or the key's holder rewrote it (that takes a checkpoint kept elsewhere)")
	}
	add(false, "whether the clock was right, or any work was really done")
}
