package verify

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/rules/keys"
	"github.com/irin/irin/internal/rules/lineage"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/succession"
)

// Closed says that a log has ended, and which log may follow it.
type Closed struct {
	AtMS int64      `json:"at_ms"`
	Next chain.Hash `json:"next_log_id"`
}

// A Predecessor is the log that a log follows.
type Predecessor struct {
	LogID   chain.Hash `json:"log_id"`
	Origin  string     `json:"origin"`
	Records int64      `json:"records"`
	// Report is its audit, if it was among [Options.Predecessors]. Without one, the rest of this, and all
	// that was carried, is only the word of the later log.
	Report *Report `json:"report,omitzero"`
}

// An ending is what a closed log demands of the start of the next.
type ending struct {
	lineage.Predecessor
	report  *Report
	root    tlog.Hash
	tenant  string
	sealers []ed25519.PublicKey // of it, and of the logs that are linked before it
	carried []carried
}

// carried stands for one record of state.
type carried struct {
	kind string
	body chain.Hash
}

// auditPredecessors audits the earlier logs, each against the one before. The links vouch for both of their
// ends, so it is enough if the key has sealed any one of the logs. It returns the checkpoints that are of
// none of them.
func auditPredecessors(key ed25519.PublicKey, options Options) (last *ending, rest []Checkpoint, err error) {
	rest = options.Checkpoints
	for i, r := range options.Predecessors {
		a := newAudit(key, Options{Checkpoints: rest}, last)
		a.earlier, a.history.whole = true, true
		if i < len(options.CheckEarlierFile) {
			a.CheckFile = options.CheckEarlierFile[i]
		}
		if last, err = a.end(r); err != nil {
			if failure, ok := errors.AsType[*Error](err); ok && failure.Code != BadLink {
				failure.Message = fmt.Sprintf("predecessor %d: %s", i+1, failure.Message)
			}
			return nil, nil, err
		}
		rest = slices.DeleteFunc(slices.Clone(rest), func(c Checkpoint) bool { return c.Origin == last.Origin })
	}
	return last, rest, nil
}

// end audits a log that must be closed.
func (a *audit) end(r io.Reader) (e *ending, err error) {
	a.tables = index.Scratch(true).WithoutSearch() // some of what is carried is in the views
	defer a.tables.Close()
	_, err = a.conclude(index.Catch(func() error {
		if err := a.run(r); err != nil {
			return err
		}
		e, err = a.ending()
		return err
	}))
	return e, err
}

func (a *audit) ending() (e *ending, err error) {
	r := &a.report
	if r.Closed == nil {
		return nil, errorf(BadLink, "the log %s is not closed: its end was cut off, or it was copied too early, or it is no predecessor", r.Origin)
	}
	e = &ending{report: r, tenant: a.tenant, sealers: slices.Concat(a.earlierSealers, a.sealers)}
	for _, body := range succession.Carried(a.tables) {
		encoded, err := chain.NewBody(body.Kind(), body)
		if err != nil {
			return nil, err
		}
		e.carried = append(e.carried, carried{body.Kind(), chain.Sum(encoded.Bytes())})
	}
	e.Predecessor = lineage.Predecessor{ID: r.LogID, Origin: r.Origin, Number: a.follows.Number + 1, Records: r.Tip.Records, Carried: int64(len(e.carried))}
	e.root, err = tlog.TreeHash(e.Records, a.history)
	return e, err
}

// noteLineage adds to the report what a record says of other logs.
func (a *audit) noteLineage(e *chain.Entry, body record.Body) error {
	switch body := body.(type) {
	case *record.Init:
		a.tenant = body.Tenant
	case *record.Close:
		a.report.Closed = &Closed{AtMS: e.At, Next: body.Next}
	case *record.Follow:
		a.follows = lineage.Of(body)
		a.report.Predecessor = &Predecessor{LogID: body.Log, Origin: a.follows.Origin, Records: a.follows.Records}
		c, err := ParseCheckpoint([]byte(body.Checkpoint))
		if err != nil || c.Verify(e.Sealer) != nil {
			return &chain.Error{Line: e.Seq + 1, Err: errors.New("the predecessor's checkpoint is not signed by this log's first key")}
		}
		a.followsRoot = c.Root
	}
	if a.before == nil {
		return nil
	}
	if flaw := a.flaw(e, body); flaw != "" {
		return a.before.broken(e.Seq+1, flaw)
	}
	if e.Seq == lineage.FollowSeq {
		a.report.Predecessor.Report = a.before.report
	}
	return nil
}

func (e *ending) broken(line int64, flaw string) error {
	return &Error{Code: BadLink, Line: line, Message: fmt.Sprintf("the log after %s does not follow it: line %d %s", e.Origin, line, flaw)}
}

// flaw says how a record differs from what the predecessor demands, or returns "".
func (a *audit) flaw(e *chain.Entry, body record.Body) string {
	before := a.before
	switch genesis, _ := body.(*chain.Genesis); {
	case genesis != nil && e.Hash != before.report.Closed.Next:
		return fmt.Sprintf("begins the log %s, and the one that may follow is %s", e.Hash, before.report.Closed.Next)
	case genesis != nil && !genesis.Key.Equal(before.report.Tip.Key):
		return "has another log key"
	case genesis != nil && (genesis.Origin != before.NextOrigin() || genesis.Test != before.report.Test):
		return "has another origin, or only one of the two is a test store"
	case e.Seq == 1 && a.tenant != before.tenant:
		return "has another default tenant"
	case e.Seq == lineage.FollowSeq:
		return a.flawInFollow()
	case before.Carries(e.Seq):
		if want := before.carried[e.Seq-lineage.FollowSeq-1]; want != (carried{e.Kind, chain.Sum(e.Body)}) {
			return fmt.Sprintf("is not the %s record that a replay gives: the state was changed on the way", want.kind)
		}
	}
	return ""
}

func (a *audit) flawInFollow() string {
	switch got, want := a.follows, a.before.Predecessor; {
	case got.ID != want.ID || got.Origin != want.Origin || got.Number != want.Number:
		return "does not name it"
	case got.Records != want.Records || a.followsRoot != a.before.root:
		return "has the checkpoint of other records: one of the two logs was rewritten"
	case got.Carried != want.Carried:
		return fmt.Sprintf("counts %d carried records, and a replay gives %d: the state was changed on the way", got.Carried, want.Carried)
	}
	return ""
}

func (a *audit) isAmong(keys []ed25519.PublicKey) bool {
	return slices.ContainsFunc(keys, func(key ed25519.PublicKey) bool { return a.key.Equal(key) })
}

// checkStart refuses a log that ends before all that it must carry, and one that nothing trusted vouches for.
func (a *audit) checkStart() error {
	r := &a.report
	if a.before != nil && r.Tip.Records <= lineage.FollowSeq+a.before.Carried {
		return a.before.broken(r.Tip.Records+1, "is missing, which should carry its state")
	}
	if r.Sealed || a.isAmong(a.earlierSealers) || a.earlier {
		return nil
	}
	cause := "it is another log, or was sealed anew"
	if k, _ := keys.Find(a.tables, sig.KeyID(a.key)); k.Role == keys.Log && k.Revoked {
		cause = "the chain says that it sealed an earlier log, so audit it together with its predecessors"
	}
	return &chain.Error{Line: 1, Err: fmt.Errorf("the key %s never sealed this chain: %s", sig.KeyID(a.key), cause)}
}

// noteLinks says in the report what is known of the logs before and after.
func (r *Report) noteLinks(add func(checked bool, what string)) {
	switch p := r.Predecessor; {
	case p == nil:
	case p.Report == nil:
		add(false, fmt.Sprintf("the predecessor %s, and whether its state was carried truly (that takes its chain)", p.Origin))
	default:
		files := true
		for ; p != nil && p.Report != nil; p = p.Report.Predecessor {
			add(true, fmt.Sprintf("the chain of the predecessor %s, its link, and the state that was carried from it", p.Origin))
			if files = files && p.Report.filesChecked; p.Report.covered > 0 {
				add(true, fmt.Sprintf("that the first %d records of %s are as a checkpoint signed them", p.Report.covered, p.Origin))
			}
		}
		if add(files, "the evidence files of predecessors"); p != nil {
			add(false, fmt.Sprintf("the earlier log %s", p.Origin))
		}
	}
	if r.Closed != nil {
		add(false, "the log that follows this closed one")
	}
}
