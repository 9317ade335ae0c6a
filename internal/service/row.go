package service

import (
	"cmp"
	"fmt"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/rules/lineindex"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
)

// read returns the body of the record at seq, which the index says is a B.
func read[B record.Body](tx *store.Tx, seq int64) (B, error) {
	return readWith[B](tx.Body, seq)
}

func readWith[B record.Body](get func(seq int64) (record.Body, error), seq int64) (B, error) {
	body, err := get(seq)
	typed, ok := body.(B)
	if err == nil && !ok {
		err = fmt.Errorf("record %d is a %s, not what the index expects", seq, body.Kind())
	}
	return typed, err
}

// entryAt returns the directive at seq as it now stands.
func entryAt(tx *store.Tx, seq int64) (client.Entry, error) {
	d, err := read[*record.Directive](tx, seq)
	if err != nil {
		return client.Entry{}, err
	}
	return entryOf(tx, seq, d)
}

func rowAt(tx *store.Tx, seq int64) (client.Row, error) {
	entry, err := entryAt(tx, seq)
	return entry.Row, err
}

func entryOf(tx *store.Tx, seq int64, d *record.Directive) (client.Entry, error) {
	it := outbox.Load(tx, seq, tx.Now)
	entry := client.Entry{Row: newRow(d, it.Status, it.AppendedAt), NowMS: tx.Now, LastSeq: it.Last, Limits: client.Limits{
		MaxAttempts: it.MaxAttempts, CeilingMS: it.Ceiling, UsedMS: it.Used(tx.Now), SilenceMS: it.Silence,
		Budget: it.Budget, Spent: it.Spent(), NotBeforeMS: it.NotBefore,
	}}
	row := &entry.Row
	row.ExpiresAtMS, row.Attempts, row.LastError = it.ExpiresAt, it.Run.Attempt, orNull(it.LastError)
	row.AckedAtMS, row.WorkerProvenance.Status = orNull(it.AckedAt), it.Provenance()
	row.Attention = attentionOf(tx, &it)
	var err error
	if it.Run.Attempt > 0 {
		row.Run = new(client.Run)
		if *row.Run, row.Account, err = describeRun(tx, &it.Run); err != nil {
			return entry, err
		}
	}
	// The operator may have given an account since the run ended with one.
	if it.AccountSeq != 0 && (row.Account == nil || it.ByOperator) {
		row.Account, _, err = readOutcome(tx, it.AccountSeq)
	}
	row.Dropped = dropsOf(tx, row.Run, row.Account)
	return entry, err
}

// newRow returns the row of a directive that nothing has happened to.
func newRow(d *record.Directive, status client.Status, appendedAt int64) client.Row {
	order := &d.Order
	return client.Row{
		ID: order.ID, Tenant: order.Tenant, InResponseTo: order.InResponseTo, Status: status,
		Verdict: order.Verdict, Authority: order.Authority,
		CreatedAtMS: order.CreatedAtMS, AppendedAtMS: appendedAt, ExpiresAtMS: order.ExpiresAtMS,
		Envelope: d.Envelope, EnvelopeJSONCanonical: client.Quoted(d.Envelope), Signature: d.Signature,
		WorkerProvenance: client.Provenance{Status: new(outbox.Item).Provenance(), FabricationGuard: true},
	}
}

func describeRun(tx *store.Tx, run *outbox.Run) (out client.Run, account *record.Account, err error) {
	out = client.Run{
		Attempt: run.Attempt, Worker: tx.WorkerName(run.ClaimSeq, run.Worker), Hand: run.Hand,
		HandVouchedBy: run.Voucher(), OpenedAtMS: run.OpenedAt,
		LeaseUntilMS: run.Lease.Until, DurationMS: run.Used(tx.Now) - run.UsedBefore, Reason: run.Reason,
		Accepted: run.Accepted, Spent: run.Spent, Artifacts: run.Artifacts,
		ClaimHash: lineHash(tx, run.ClaimSeq), ClaimedBy: tx.Author(run.ClaimSeq), Metered: run.MeteredIn != "",
	}
	if run.Cause != "" {
		out.ClosedAtMS, out.Outcome, out.EndCause = new(run.ClosedAt), new(run.Cause.Outcome()), new(run.Cause)
	}
	if run.EndSeq != 0 {
		account, out.Gate, err = readOutcome(tx, run.EndSeq)
	}
	if out.Gate == nil && run.VerdictSeq != 0 && err == nil {
		var judged *record.Account
		judged, out.Gate, err = readOutcome(tx, run.VerdictSeq)
		account = cmp.Or(account, judged)
	}
	if run.OutputSeq != 0 && err == nil {
		var output *record.Output
		if output, err = read[*record.Output](tx, run.OutputSeq); err == nil {
			describeOutput(&out, output)
			account = cmp.Or(account, output.Work)
		}
	}
	out.Usage = run.UsageWith(out.Net)
	if run.GrantSeq != 0 && err == nil {
		var granted *record.Granted
		if granted, err = read[*record.Granted](tx, run.GrantSeq); err == nil {
			out.Grant = &granted.Grant
		}
	}
	return out, account, err
}

// lineHash also knows the lines of this round. That of its last line changes when it is sealed.
func lineHash(tx *store.Tx, seq int64) chain.Hash {
	if added := tx.Added(seq); added != nil {
		return added.Hash
	}
	return lineindex.Find(tx, seq).Hash
}

func describeOutput(out *client.Run, output *record.Output) {
	out.Output = &client.Output{Log: output.Log, Cut: output.Cut, Recovered: output.Recovered}
	out.Check, out.Peaks, out.Net = output.Check, output.Peaks, output.Net
	if output.Work != nil && len(output.Work.Artifacts) > 0 {
		output.Work.Artifacts = out.Artifacts // with those that the run had declared before
	}
}

// readOutcome returns the account and the gate's verdict that a record holds, if any.
func readOutcome(tx *store.Tx, seq int64) (*record.Account, *record.Verdict, error) {
	body, err := tx.Body(seq)
	switch body := body.(type) {
	case *record.Ack:
		return &body.Account, body.Gate, nil
	case *record.OperatorAck:
		return &body.Account, nil, nil
	case *record.Judged:
		return &body.Account, &body.Gate, nil
	case *record.Output:
		return body.Work, nil, nil
	case *record.Stop:
		return body.Account, body.Gate, nil
	}
	return nil, nil, err
}

func orNull[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
