package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/hands"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/settings"
)

func init() {
	handleWrite(client.Ack, Cost{Budget: Gated, Base: 2 * maxRow}, (*Local).ack, replayChange)
	handleWrite(client.OperatorAck, oneRow, (*Local).operatorAck, replayChange)
}

// A delivery is an account on its way through the gate.
type delivery struct {
	client.AckRequest
	batched bool
	hand    record.Hand // of the run that the handle is of
	attempt int64
	entry   client.Entry
	command string
	judged  bool
	verdict *record.Verdict
	refusal string // why the gate refused it, if it did
}

// ack delivers a run's account. If the gate has anything to check, that happens between two
// holdings of the lock.
func (l *Local) ack(ctx context.Context, req client.AckRequest) (client.Changed, error) {
	if err := outbox.CheckAccount(&req.Account); err != nil {
		return client.Changed{}, err
	}
	if err := l.checkTranscript(req.Transcript); err != nil {
		return client.Changed{}, err
	}
	d := &delivery{AckRequest: req, batched: l.store.batched != nil}
	changed, err := l.change(ctx, d.decide)
	if errors.Is(err, errUnjudged) {
		changed, err = l.judge(ctx, d)
	}
	if err != nil {
		return changed, err
	}
	if d.hand != record.Free {
		l.dropLiveLog(changed.Row.ID, d.attempt)
	}
	if d.refusal != "" && !changed.Repeated {
		return changed, gateRefusal(d.refusal, &changed.Row)
	}
	return changed, nil
}

func gateRefusal(reason string, row *client.Row) error {
	return fault.Errorf(fault.GateRefused, "%s; directive %s is %s", reason, row.ID, row.Status)
}

var errUnjudged = errors.New("the gate has yet to judge the account")

func (d *delivery) decide(tx *store.Tx) (outbox.Item, record.Body, error) {
	it, run, err := findRun(tx, d.Hold)
	if err != nil {
		return it, nil, err
	}
	if d.hand, d.attempt = run.Hand, run.Attempt; run.Cause == record.Delivered {
		return it, nil, checkSameAccount(tx, &it, d.Account.With(run.Artifacts))
	}
	if err := checkLive(&it, &run); err != nil {
		return it, nil, err
	}
	if d.Statement == nil && !d.judged {
		d.Account = d.Account.With(run.Artifacts)
	}
	d.command = settings.Get(tx, settings.GateCommand)
	if !d.judged && (d.command != "" || len(d.Account.Files()) > 0) {
		// What the rules would refuse anyway is not worth the gate's time.
		if err := d.checkRules(tx, it); err != nil {
			return it, nil, err
		}
		if d.batched {
			return it, nil, sendAlone("an ack that has files to check, or the gate's command to pass,")
		}
		d.entry, err = entryAt(tx, it.Seq)
		return it, nil, cmp.Or(err, errUnjudged)
	}
	if err := addOutput(tx, &it, &run, outputOf(d.Transcript)); err != nil {
		return it, nil, err
	}
	if d.refusal == "" {
		return it, &record.Ack{Ref: it.Ref(), Account: d.Account, Gate: d.verdict, Statement: d.Statement}, nil
	}
	stop := &record.Stop{Ref: it.Ref(), Cause: record.GateRefused, Reason: d.refusal, Gate: d.verdict, DelayMS: backoff(tx, &run)}
	if d.verdict != nil {
		stop.Account = &d.Account
	}
	return it, stop, nil
}

// checkRules tries the delivery on a copy of its item, as it will be once its output is recorded.
func (d *delivery) checkRules(tx *store.Tx, it outbox.Item) error {
	if output := outputOf(d.Transcript); isNews(&it.Run, output) {
		output.Attempt = it.Run.Attempt
		if err := hands.TakeOutput(tx, &it, &it.Run, &output); err != nil {
			return err
		}
	}
	ack := &record.Ack{Account: d.Account, Statement: d.Statement}
	return cmp.Or(outbox.CheckAck(ack), it.MayDeliver(tx, &d.Account, d.Statement), it.Run.PassedCheck())
}

// checkSameAccount refuses to call an ack a repeat if the directive was acked with another account.
func checkSameAccount(tx *store.Tx, it *outbox.Item, account record.Account) error {
	first, _, err := readOutcome(tx, it.AccountSeq)
	if err == nil && !first.Equal(&account) {
		return fault.Errorf(fault.NotActionable, "directive %s is acked already, with another account; this one was not taken", it.ID).
			WithHint("`irin outbox result` prints the report that stands.")
	}
	return err
}

// judge puts an account through the gate, and closes the run with what came of that.
func (l *Local) judge(ctx context.Context, d *delivery) (client.Changed, error) {
	if err := l.checkFiles(d); err != nil {
		return client.Changed{}, err
	}
	if d.command == "" || d.refusal != "" {
		d.judged = true
		return l.change(ctx, d.decide)
	}
	release, err := l.acquireGate(ctx, d)
	if err != nil {
		return client.Changed{}, err
	}
	defer release()
	// While this ack waited, another may have closed the run.
	if changed, err := l.change(ctx, d.decide); !errors.Is(err, errUnjudged) {
		return changed, err
	}
	if err := l.renewForGate(d.Hold); err != nil {
		return client.Changed{}, err
	}
	d.entry.Row.Account = &d.Account
	if d.verdict, err = l.runGate(d.command, &d.entry.Row); err != nil {
		return client.Changed{}, err
	}
	if d.judged = true; !d.verdict.Passed {
		d.refusal = "the gate refused the account (" + d.verdict.Ending + ")"
	}
	// A worker must not be able to drop a verdict by hanging up.
	changed, err := l.change(context.WithoutCancel(ctx), d.decide)
	if err != nil || changed.Repeated {
		err = errors.Join(err, l.recordVerdict(d))
	}
	return changed, err
}

// checkFiles sets the refusal if a file that the run has declared is no longer sound.
func (l *Local) checkFiles(d *delivery) error {
	for _, file := range d.Account.Files() {
		// The caller can mend a file that it names only now, and so keeps its run.
		declared := slices.ContainsFunc(d.entry.Row.Run.Artifacts, func(a record.Artifact) bool { return a.File == file })
		if !declared {
			if err := l.checkUploaded(file); err != nil {
				return err
			}
		}
		err := l.orDropped(file, l.evidence().Check(file))
		// A run is delivered without what the operator has dropped, unless a gate would have to judge that.
		dropped := fault.Is(err, fault.Dropped)
		if declared && dropped && d.command == "" {
			continue
		}
		if declared && (dropped || fault.Is(err, fault.BadEvidence)) {
			d.refusal = fmt.Sprintf("the gate refused the account: %v", err)
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// recordVerdict keeps a verdict that closed no run. It is the store's own record, and so is written
// even if the caller's token has been revoked.
func (l *Local) recordVerdict(d *delivery) error {
	return l.store.Store.Update(func(tx *store.Tx) error {
		it := outbox.Load(tx, outbox.Find(tx, d.entry.Row.ID), tx.Now)
		return tx.AddOwn(&record.Judged{Ref: it.Ref(), Account: d.Account, Attempt: d.entry.Row.Attempts, Gate: *d.verdict})
	})
}

// operatorAck closes a directive on the operator's word.
func (l *Local) operatorAck(ctx context.Context, req client.OperatorAckRequest) (client.Changed, error) {
	if err := l.checkAccount(&req.Account); err != nil {
		return client.Changed{}, err
	}
	return l.change(ctx, func(tx *store.Tx) (outbox.Item, record.Body, error) {
		it, err := find(tx, req.Target)
		switch {
		case err != nil || it.Status != client.Acked:
			return it, &record.OperatorAck{Ref: it.Ref(), Account: req.Account}, err
		case req.Account.Equal(new(record.Account)):
			return it, nil, nil
		}
		return it, nil, checkSameAccount(tx, &it, req.Account)
	})
}

// checkAccount refuses a malformed account, and one whose files are not in evidence.
func (l *Local) checkAccount(account *record.Account) error {
	if err := outbox.CheckAccount(account); err != nil {
		return err
	}
	return l.checkEvidence(account.Files()...)
}
