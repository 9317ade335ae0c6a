package audit

import (
	"cmp"
	"crypto/ed25519"
	"fmt"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

// A Report is an audit's verdict. On a failure, Records and Head are of the commits before it.
type Report struct {
	OK      bool       `json:"ok"`
	Records int64      `json:"records"`
	Head    chain.Hash `json:"head"`
	Line    int64      `json:"line,omitzero"`
	Error   fault.Code `json:"error,omitzero"`
	Message string     `json:"message,omitzero"`

	LogID      chain.Hash `json:"log_id,omitzero"`
	Origin     string     `json:"origin,omitzero"`
	KeyID      string     `json:"kid,omitzero"` // of the key that was trusted
	Test       bool       `json:"test,omitzero"`
	Quick      bool       `json:"quick,omitzero"`
	Directives int64      `json:"directives"`
	Torn       int64      `json:"torn,omitzero"`
	Losses     []Loss     `json:"losses,omitempty"`
	StepsBack  StepsBack  `json:"clock_steps_back,omitzero"`
	Checked    []string   `json:"checked,omitempty"`
	NotChecked []string   `json:"not_checked,omitempty"`

	// Tip is the last sound commit, and Sealed says whether the trusted key sealed it or an earlier one.
	Tip    chain.Tip `json:"-"`
	Sealed bool      `json:"-"`
	// Sealer made that commit's seal. It is not Tip.Key if the commit names a new key.
	Sealer ed25519.PublicKey `json:"-"`

	lastAt int64 // of the record before
}

// StepsBack sums up the records whose time is over a minute before that of the record before them.
type StepsBack struct {
	Count     int64 `json:"count"`
	LargestMS int64 `json:"largest_ms"`
	FirstLine int64 `json:"first_line"`
}

// ordinaryStepMS is the largest step back that is put down to a clock's being kept in time.
const ordinaryStepMS = 60_000

// A Loss is a place where the operator accepted that records may be missing.
type Loss struct {
	Line int64 `json:"line"`
	AtMS int64 `json:"at_ms"`
	record.Loss
}

// noteworthy reports whether even a quick audit must show a record.
func noteworthy(kind string) bool {
	return kind == chain.Genesis{}.Kind() || kind == record.Loss{}.Kind()
}

func (r *Report) note(e *chain.Entry, body record.Body) {
	if step, back := r.lastAt-e.At, &r.StepsBack; step > ordinaryStepMS {
		back.Count, back.LargestMS, back.FirstLine = back.Count+1, max(back.LargestMS, step), cmp.Or(back.FirstLine, e.Seq+1)
	}
	r.lastAt = e.At
	switch body := body.(type) {
	case *chain.Genesis:
		r.LogID, r.Origin, r.Test = e.Hash, body.Origin, body.Test
	case *record.Loss:
		r.Losses = append(r.Losses, Loss{Line: e.Seq + 1, AtMS: e.At, Loss: *body})
	}
	switch e.Kind {
	case record.Directive{}.Kind():
		r.Directives++
	case chain.Torn{}.Kind():
		r.Torn++
	}
}

func (a *Audit) scope() (checked, notChecked []string) {
	sort := func(done bool, what string) {
		if done {
			checked = append(checked, what)
		} else {
			notChecked = append(notChecked, what)
		}
	}
	sort(true, "every link, and the last seal of each log key")
	sort(!a.Quick, "canonical bytes and every seal")
	sort(!a.Quick, "each directive's signature and fence")
	sort(!a.Quick, "that the rules allowed each record")
	sort(!a.Quick && a.evidence != "", "the evidence files")
	if a.Head != nil {
		sort(true, "that the chain reaches the store's head")
	}
	if covered := a.witness.furthest; covered > 0 {
		sort(true, fmt.Sprintf("that the first %d records are as a checkpoint signed them", covered))
		sort(false, "whether records after that checkpoint were cut off or rewritten")
	} else if a.Head != nil {
		sort(false, "whether the whole store was rolled back, or rewritten with its own key (that takes a checkpoint kept elsewhere)")
	} else {
		sort(false, "whether the end was cut off, or the key's holder rewrote it (that takes a checkpoint kept elsewhere)")
	}
	sort(false, "whether the clock was right, or any work was really done")
	return checked, notChecked
}
